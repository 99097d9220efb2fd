// Replacing what the search finds. It is typed over, as by hand.

const replacer = $("#replacer"), replacement = $("#replacement");

function showReplacer(isShown) {
  replacer.hidden = !isShown;
  $("#open-replace").ariaExpanded = isShown;
  findAgain();
}

function openSearch(withReplacer) {
  const { start, end } = selected();
  if (document.activeElement === main && start.at === end.at && start.offset < end.offset) {
    search.value = textAt(start.at).slice(start.offset, end.offset).trim();
  }
  showReplacer(withReplacer);
  search.focus();
  search.select();
}

function closeSearch() {
  search.value = "";
  showReplacer(false);
  returnToText();
}

/** The new text, with the capital of a match that a search in lower case has found. */
function replacementFor(match) {
  const [query, text, first] = [search.value, replacement.value, matchedText(match)[0]];
  const keepsCapital = query === query.toLowerCase() && text === text.toLowerCase() && first !== first.toLowerCase();
  return keepsCapital ? text.charAt(0).toUpperCase() + text.slice(1) : text;
}

/** A deleted word takes its comma with it, and passes on its capital. */
function deleteWords(at, from, to) {
  const text = textAt(at), hadCapital = /\p{Lu}/u.test(text[from]) && (!from || SENTENCE_END.test(text.slice(0, from).trimEnd()));
  const [rest, next = ""] = text.slice(to).match(/^[,，、]? *(\p{Ll})?/u);
  if (/^\p{Sentence_Terminal}/u.test(text.slice(to))) splice(at, text.slice(0, from).replace(/,? *$/, "").length, to, "");
  else splice(at, from, to + rest.length, hadCapital ? next.toUpperCase() : next);
}

/** From the last to the first, so that the places of the others hold. */
function replaceMatches(some) {
  const texts = some.map(replacementFor), places = new Map([...main.children].map((article, at) => [article, at]));
  some.map((match, number) => match.map((part, step) => ({ ...part, text: step ? "" : texts[number] })))
    .flat()
    .sort((a, b) => places.get(b.article) - places.get(a.article) || b.from - a.from)
    .forEach(({ article, from, to, text }) => {
      const at = places.get(article);
      if (text || !isSearchExact()) replaceSpan({ start: { at, offset: from }, end: { at, offset: to } }, text);
      else deleteWords(at, from, to);
    });
  hasUnsent = true;
}

function replaceAll() {
  whenSaved(async () => {
    if (!matches.length) return toast("Nothing was found to replace.");
    toast(`Replaced ${counted(matches.length, "place")}. Ctrl+Z takes it back.`);
    replaceMatches(matches);
  });
  whenSaved(() => {});
}

/** Replaces the match that is shown and goes to the next. If none is shown yet, it only shows one. */
function replaceOne() {
  let after = null;
  whenSaved(() => {
    if (chosen < 0) return nextMatch(true);
    const [{ article, from }] = matches[chosen];
    after = { at: placeAmong(article), offset: from + replacement.value.length };
    replaceMatches([matches[chosen]]);
  });
  whenSaved(() => {
    if (!after || !matches.length) return;
    chooseMatch(countWhile(matches, ([{ article, from }]) => (placeAmong(article) - after.at || from - after.offset) < 0));
  });
}

isSearchExact = () => !replacer.hidden && $("#exact").checked;
$("#exact").addEventListener("change", findAgain);
$("#replace-one").addEventListener("click", replaceOne);
$("#replace-all").addEventListener("click", replaceAll);

keyTables.unshift(
  [(target) => target === search && !replacer.hidden, { tab: () => replacement.select() }],
  [(target) => target === replacement, { enter: replaceOne, "shift+tab": () => search.select() }],
  [(target) => target === search || replacer.contains(target), { escape: closeSearch, "ctrl+enter": () => replacer.hidden || replaceAll() }],
);
