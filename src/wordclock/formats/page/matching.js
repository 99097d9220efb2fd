// Where a phrase stands in the text. A match is a list of parts: { article, from, to }.

// Accents, and the vowel marks of Hebrew and Arabic, which people leave out as they type. Then what is no letter.
const UNTYPED = /[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\p{P}\p{Cf}\s]/gu;
const SAME_LETTERS = { "ٱ": "ا", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه", "ς": "σ", "ß": "ss", "ı": "i" };
const LETTER = /[\p{L}\p{M}\p{N}]/u;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]/u;

const folds = new Map();

function fold(character) {
  if (!folds.has(character)) {
    const bare = character.normalize("NFKD").toLowerCase().replace(UNTYPED, "");
    folds.set(character, [...bare].map((letter) => SAME_LETTERS[letter] ?? letter).join(""));
  }
  return folds.get(character);
}

/** A text's letters alone, and for each of them the offset in the text that it comes from. */
function lettersOf(text) {
  let letters = "", offset = 0;
  const offsets = [];
  for (const character of text) {
    for (letters += fold(character); offsets.length < letters.length; ) offsets.push(offset);
    offset += character.length;
  }
  return { text, letters, offsets };
}
const indexed = (article) => about(article, "letters", () => lettersOf(paragraphOf(article).textContent));

function partOf(article, first, stop) {
  const { text, offsets } = indexed(article);
  let to = offsets[stop - 1] + String.fromCodePoint(text.codePointAt(offsets[stop - 1])).length;
  while (/\p{M}/u.test(text[to] ?? "") && !fold(text[to])) to++;
  return { article, from: offsets[first], to };
}

/** Yields the matches of some letters in articles that are read as one text. */
function* matchesIn(articles, wanted) {
  let length = 0;
  const stops = articles.map((article) => (length += indexed(article).letters.length));
  const letters = articles.map((article) => indexed(article).letters).join("");
  for (let at = letters.indexOf(wanted); at >= 0; at = letters.indexOf(wanted, at + 1)) {
    const parts = [], end = at + wanted.length;
    for (let place = countWhile(stops, (stop) => stop <= at), from = at; from < end; from = stops[place++]) {
      const start = stops[place - 1] ?? 0, to = Math.min(end, stops[place]);
      if (from < to) parts.push(partOf(articles[place], from - start, to - start));
    }
    yield parts;
  }
}

const matchedText = (match) => match.map(({ article, from, to }) => indexed(article).text.slice(from, to)).join(" ");
const isInsideWord = (text, at) => [text[at - 1], text[at]].every((each) => LETTER.test(each ?? "") && !UNSPACED.test(each));

function isWhole(match) {
  const [first, last] = [match[0], match.at(-1)];
  return !isInsideWord(indexed(first.article).text, first.from) && !isInsideWord(indexed(last.article).text, last.to);
}

/** So "MS 13" finds "MS-13" and "word clock" finds "wordclock", but "now" does not find "no way". */
function isNear(match, query) {
  const spaces = (text) => text.trim().split(/\s+/).map((word) => lettersOf(word).letters).filter(Boolean).join(" ");
  const text = matchedText(match);
  return !`${query}${text}`.includes(" ") || isWhole(match) || spaces(text) === spaces(query);
}

/** The match with the marks at the query's ends, if it is whole words in that spelling. Lower case matches any. */
function exactly(match, query) {
  const plain = (text) => (query === query.toLowerCase() ? text.toLowerCase() : text).normalize().replaceAll("’", "'");
  const { offsets } = lettersOf(query), wide = match.map((part) => ({ ...part }));
  wide[0].from = Math.max(0, wide[0].from - offsets[0]);
  wide.at(-1).to += query.slice(offsets.at(-1)).replace(/^.\p{M}*/u, "").length;
  const isCut = /^['’](t|d|m|ll|re|ve)\b/.test(indexed(wide.at(-1).article).text.slice(wide.at(-1).to));
  return plain(matchedText(wide)) === plain(query) && isWhole(wide) && !isCut ? wide : null;
}

/** All matches in reading order, also those that go on under another speaker's interruption. */
function findAll(query, isExact) {
  query = query.trim().replace(/\s+/g, " ");
  const articles = [...main.children], wanted = lettersOf(query).letters;
  if (!wanted) return [];
  const places = new Map(articles.map((article, place) => [article, place]));
  const voices = Map.groupBy(articles, (article) => about(article, "speaker", speakerOf));
  const skips = (match) => places.get(match.at(-1).article) - places.get(match[0].article) >= match.length;
  const interrupted = voices.size > 1 ? [...voices.values()].flatMap((own) => [...matchesIn(own, wanted)].filter(skips)) : [];
  const found = [...matchesIn(articles, wanted), ...interrupted]
    .map((match) => (isExact ? exactly(match, query) : isNear(match, query) && match))
    .filter(Boolean)
    .sort(([a], [b]) => places.get(a.article) - places.get(b.article) || a.from - b.from);
  let last = null;
  return found.filter((match) => !(last?.article === match[0].article && match[0].from < last.to) && (last = match.at(-1)));
}
