// Making the text on the page read as the saved paragraphs do, with the selection kept in its place.

/** How many items two lists share at their start, and then at their end. */
function sharedEnds(old, now, isSame = Object.is) {
  const most = Math.min(old.length, now.length);
  let head = 0, tail = 0;
  while (head < most && isSame(old[head], now[head])) head++;
  while (tail < most - head && isSame(old.at(~tail), now.at(~tail))) tail++;
  return { head, tail };
}

function parsed(html) {
  const article = make("template", { innerHTML: html }).content.firstChild;
  for (const label of article.querySelectorAll("time, .warning")) label.contentEditable = "false";
  return article;
}

/** A paragraph as the server sent it. Its element is made once to read it, and used once to show it. */
function savedParagraph(html) {
  const article = parsed(html);
  return { html, article, text: paragraphOf(article).textContent, speaker: speakerOf(article) };
}

const drawnFrom = (article) => known.get(article)?.html;

/** Notes that an article's text has changed. An empty paragraph needs a line to hold the caret. */
function touch(article) {
  const paragraph = paragraphOf(article);
  known.delete(article);
  paragraph.querySelector("br")?.remove();
  if (!paragraph.textContent) paragraph.append(make("br"));
}

/** Elements are used again where they can be, since a new one has no height until the next frame. */
function fill(article, paragraph) {
  const fresh = paragraph.article ?? parsed(paragraph.html);
  paragraph.article = null;
  for (const { name, value } of fresh.attributes) article.setAttribute(name, value);
  article.replaceChildren(...fresh.childNodes);
  touch(article);
  about(article, "html", () => paragraph.html);
}

/** Shows these paragraphs in the place of all articles but the first `head` and the last `tail`. */
function drawBetween(head, tail, paragraphs) {
  const articles = [...main.children], stop = articles.length - tail, span = articles.length ? selected() : kept;
  const isInside = ({ at }) => head <= at && at < stop;
  const letters = [span.start, span.end].map((place) => isInside(place) && asLetters(place, head));
  const old = articles.slice(head, stop), added = new DocumentFragment();
  paragraphs.forEach((paragraph, step) => {
    const article = old[step] ?? added.appendChild(make("article"));
    if (drawnFrom(article) !== paragraph.html) fill(article, paragraph);
  });
  for (const article of old.slice(paragraphs.length)) article.remove();
  main.insertBefore(added, articles[stop] ?? null);
  const shift = articles.length ? paragraphs.length - old.length : 0;
  const [start, end] = [span.start, span.end].map((place, side) => {
    if (letters[side]) return fromLetters(letters[side], head, head + paragraphs.length);
    return place.at < head ? place : { ...place, at: place.at + shift };
  });
  if (letters.some(Boolean) || !articles.length) select(start, end);
  else kept = { start, end };
  readText();
}

function draw(paragraphs) {
  const { head, tail } = sharedEnds([...main.children].map(drawnFrom), paragraphs.map((each) => each.html));
  if (head + tail === Math.max(main.children.length, paragraphs.length)) return;
  drawBetween(head, tail, paragraphs.slice(head, paragraphs.length - tail));
}

const TOAST_TIME = 5000; // ms
let toastTimer = 0;

function toast(message) {
  $("#toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), TOAST_TIME);
}
