// Typing. The browser says what a key means, and the change is made here, so that the markup stays ours.

const NEW_STEP = 3000; // ms of rest, after which typing is a new step to undo
const CONTROLS = /[\0-\t\v-\x1f\x7f-\x9f\u2028\u2029\ufffc\ufffe\uffff]/g;

let typedUpTo = null, typedAt = 0;

function splice(at, from, to, text) {
  const paragraph = paragraphAt(at), [home, offset] = pointOf({ at, offset: from });
  const cuts = [...textNodes(paragraph)].map(([node, start]) => [node, Math.max(from - start, 0), Math.min(to - start, node.length)]);
  for (const [node, first, stop] of cuts) if (first < stop) node.deleteData(first, stop - first);
  if (home === paragraph) paragraph.prepend(text);
  else home.insertData(offset, text);
  for (const word of paragraph.querySelectorAll("span, del")) if (!word.textContent) word.remove();
  paragraph.normalize();
  touch(main.children[at]);
}

/** Returns the start of the new paragraph. */
function split({ at, offset }) {
  const article = main.children[at], paragraph = paragraphOf(article), rest = new Range();
  rest.selectNodeContents(paragraph);
  rest.setStart(...pointOf({ at, offset }));
  const next = article.cloneNode();
  next.append(article.querySelector("time").cloneNode(true), make("p", { dir: "auto" }, rest.extractContents()));
  article.after(next);
  [article, next].forEach(touch);
  splice(at, textAt(at).trimEnd().length, Infinity, "");
  splice(at + 1, 0, textAt(at + 1).length - textAt(at + 1).trimStart().length, "");
  return { at: at + 1, offset: 0 };
}

/** Removes a span, and joins the paragraphs at its ends. */
function remove({ start, end }) {
  if (start.at === end.at) return splice(start.at, start.offset, end.offset, "");
  const articles = [...main.children].slice(start.at, end.at + 1), [first, last] = [articles[0], articles.at(-1)];
  splice(end.at, 0, end.offset, "");
  splice(start.at, start.offset, Infinity, "");
  const [left, right] = [textAt(start.at), textAt(end.at)];
  if (!left && right) first.querySelector("time").replaceWith(last.querySelector("time"));
  const needsSpace = /\S$/.test(left) && /^\S/.test(right) && !UNSPACED.test(left.slice(-2) + right[0]);
  paragraphOf(first).append(needsSpace ? " " : "", ...paragraphOf(last).childNodes);
  for (const article of articles.slice(1)) article.remove();
  for (const line of first.querySelectorAll("br")) line.remove();
  touch(first);
}

/** Puts text, which may have several lines, in the place of a span. Returns the place after it. */
function replaceSpan(span, text) {
  const lines = text.toWellFormed().replace(/\s*[\r\n]\s*/g, "\n").replace(CONTROLS, " ").split("\n");
  const isWithin = span.start.at === span.end.at;
  if (!isWithin) remove(span);
  let place = span.start;
  lines.forEach((line, number) => {
    if (number) place = split(place);
    splice(place.at, place.offset, isWithin && !number ? span.end.offset : place.offset, line);
    place = { at: place.at, offset: place.offset + line.length };
  });
  return place;
}

/** What a key that deletes takes away: the selection, or else so much beside the caret. */
function deleted(inputType) {
  const span = selected(), { at, offset } = span.start, text = textAt(at), isForward = inputType.endsWith("Forward");
  if (!isEmptySpan(span)) return span;
  if (!isForward && !offset) return at ? { start: { at: at - 1, offset: textAt(at - 1).length }, end: span.end } : span;
  if (isForward && offset === text.length) return main.children[at + 1] ? { start: span.start, end: { at: at + 1, offset: 0 } } : span;
  const [before, after] = [text.slice(0, offset), text.slice(offset)];
  const characters = (part) => [...new Intl.Segmenter().segment(part)].map((each) => each.segment);
  const wordsOf = (part) => [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(part)];
  let size = (isForward ? characters(after.slice(0, 32))[0] : characters(before.slice(-32)).at(-1)).length;
  if (inputType.includes("Line")) size = (isForward ? after : before).length;
  if (inputType.includes("Word") && !isForward) size = offset - (wordsOf(before).findLast((each) => each.isWordLike)?.index ?? 0);
  if (inputType.includes("Word") && isForward) {
    const word = wordsOf(after).find((each) => each.isWordLike);
    size = word ? word.index + word.segment.length : after.length;
  }
  return isForward ? { start: span.start, end: { at, offset: offset + size } } : { start: { at, offset: offset - size }, end: span.end };
}

/** Types over the span that `where` gives, when its turn has come. */
function type(text, where = selected) {
  inTurn(() => {
    const now = selected(), goesOn = isEmptySpan(now) && isSamePlace(now.start, typedUpTo);
    if (!goesOn || performance.now() - typedAt > NEW_STEP || text.includes("\n")) typingRun++;
    select((typedUpTo = replaceSpan(where(), text)));
    typedAt = performance.now();
    revealCaret();
  });
}

main.addEventListener("beforeinput", (event) => {
  const { inputType } = event;
  if (isComposing || !event.cancelable || !saved.length) return saved.length || event.preventDefault();
  event.preventDefault();
  const text = event.data ?? event.dataTransfer?.getData("text/plain") ?? "";
  if (inputType.startsWith("history")) (inputType === "historyUndo" ? undo : redo)();
  else if (inputType === "insertParagraph" || inputType === "insertLineBreak") type("\n");
  else if (inputType === "insertReplacementText") type(text, () => spanOf(event.getTargetRanges()[0]));
  else if (/Drag|Drop/.test(inputType)) toast("Words stay in the order in which they were said.");
  else if (inputType.startsWith("delete")) type("", () => deleted(inputType));
  else if (inputType.startsWith("insert") && text) type(text);
});

// An input method writes into the page by itself, and cannot be stopped. So it gets one paragraph to write in.
main.addEventListener("compositionstart", () => {
  const span = selected();
  if (span.start.at !== span.end.at) select(replaceSpan(span, ""));
  isComposing = true;
});
main.addEventListener("input", () => {
  touch(main.children[selected().start.at]);
  hasUnsent = true;
  work();
});
main.addEventListener("compositionend", () => {
  isComposing = false;
  setTimeout(work); // Firefox writes the last of it after this event
});

for (const name of ["copy", "cut"]) {
  main.addEventListener(name, (event) => {
    const { start, end } = selected(), texts = [...main.children].slice(start.at, end.at + 1).map((_, step) => textAt(start.at + step));
    if (isSamePlace(start, end)) return;
    texts.push(texts.pop().slice(0, end.offset));
    event.clipboardData.setData("text/plain", texts.join("\n\n").slice(start.offset));
    event.preventDefault();
    if (name === "cut") type("");
  });
}

Object.assign(main, { contentEditable: "true", spellcheck: false, role: "textbox", ariaMultiLine: "true" });
main.replaceChildren();
