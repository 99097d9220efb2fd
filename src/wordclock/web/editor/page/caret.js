// The caret and the selection, as places that outlast a paragraph's being drawn anew: { at, offset }.

const paragraphAt = (at) => paragraphOf(main.children[at]);
const textAt = (at) => about(main.children[at], "text", (article) => paragraphOf(article).textContent);
const placeAmong = (element) => Array.prototype.indexOf.call(element.parentNode.children, element);
const isSamePlace = (a, b) => a?.at === b?.at && a?.offset === b?.offset;
const isSameSpan = (a, b) => isSamePlace(a?.start, b?.start) && isSamePlace(a?.end, b?.end);
const isEmptySpan = ({ start, end }) => isSamePlace(start, end);
const PAGE_REACH = 40; // paragraphs, which fill any screen
const BEGINNING = { at: 0, offset: 0 };

let kept = { start: BEGINNING, end: BEGINNING }; // the selection, also while the keyboard is elsewhere

function placeOf(node, offset) {
  if (node === main) {
    return offset < main.children.length ? { at: offset, offset: 0 } : ending();
  }
  const article = (node.closest ? node : node.parentElement).closest("article");
  const paragraph = paragraphOf(article), range = new Range();
  range.selectNodeContents(paragraph);
  const side = range.comparePoint(node, offset);
  if (side <= 0) range.setEnd(...(side ? [paragraph, 0] : [node, offset]));
  return { at: placeAmong(article), offset: range.toString().length };
}

/** The node and offset of a place. Between a space and a word, it is in the word. */
function pointOf({ at, offset }) {
  let point = [paragraphAt(at), 0];
  for (const [node, start] of textNodes(point[0])) {
    if (start > offset || (start === offset && start && point[0].data.at(-1) !== " ")) break;
    point = [node, Math.min(offset - start, node.length)];
  }
  return point;
}

const spanOf = (range) => ({ start: placeOf(range.startContainer, range.startOffset), end: placeOf(range.endContainer, range.endOffset) });

function liveSelection() {
  const selection = getSelection();
  const isInText = document.activeElement === main && selection.rangeCount && main.children.length;
  return isInText && [selection.anchorNode, selection.focusNode].every((node) => main.contains(node)) ? spanOf(selection.getRangeAt(0)) : null;
}

function selected() {
  const within = ({ at, offset }) => ({ at: (at = Math.min(at, main.children.length - 1)), offset: Math.min(offset, textAt(at).length) });
  return liveSelection() ?? { start: within(kept.start), end: within(kept.end) };
}

function select(start, end = start) {
  kept = { start, end };
  if (document.activeElement === main) getSelection().setBaseAndExtent(...pointOf(start), ...pointOf(end));
}

function returnToText() {
  const { start, end } = selected();
  main.focus({ preventScroll: true });
  select(start, end);
}

/** The span of a word's element. If `isBare`, it leaves out the punctuation, which typing over it then keeps. */
function spanOfWord(element, isBare = false) {
  const start = placeOf(element, 0), text = element.textContent;
  const [, lead, core] = (isBare && text.match(/^([\p{P}\s]*)(.+?)[\p{P}\s]*$/u)) || ["", "", text];
  const from = start.offset + lead.length;
  return { start: { ...start, offset: from }, end: { ...start, offset: from + core.length } };
}

/** The elements of the selected words, or of the word that the caret touches. */
function selectedWords({ start, end } = selected()) {
  if (isSamePlace(start, end)) {
    const around = (shift) => wordsBetween(paragraphAt(start.at), start.offset + shift, start.offset + shift + 1)[0];
    return [around(0) ?? around(-1)].filter(Boolean);
  }
  return [...main.children].slice(start.at, end.at + 1).flatMap((article, step) => {
    return wordsBetween(paragraphOf(article), step ? 0 : start.offset, start.at + step < end.at ? Infinity : end.offset);
  });
}

const wordElements = (article) => about(article, "elements", () => [...article.querySelectorAll("p span, p del")]);
const allWordElements = () => [...main.children].flatMap(wordElements);

/** The numbers by which the server knows a run of words. */
function numbersOf(elements) {
  const all = allWordElements();
  return { first: all.indexOf(elements[0]), stop: all.indexOf(elements.at(-1)) + 1 };
}

function revealCaret() {
  const [node] = pointOf(selected().end), element = node.previousElementSibling ?? (node.closest ? node : node.parentElement);
  reveal(selectedWords().at(-1) ?? element);
}

/** A place counted in letters from the article at `first`, which spaces and paragraph breaks do not change. */
function asLetters({ at, offset }, first) {
  const texts = [...main.children].slice(first, at).map((_, step) => textAt(first + step));
  const before = textAt(at).slice(0, offset);
  return { count: (texts.join("") + before).replaceAll(" ", "").length, opensWord: !before || before.endsWith(" ") };
}

function fromLetters({ count, opensWord }, first, stop) {
  for (let at = first; at < stop; at++) {
    const text = textAt(at);
    for (let offset = 0; offset <= text.length; offset++) {
      const isLetter = offset < text.length && text[offset] !== " ";
      if (!count && (isLetter || !opensWord)) return { at, offset };
      if (isLetter) count--;
    }
  }
  return stop ? { at: stop - 1, offset: textAt(stop - 1).length } : BEGINNING;
}

const ending = () => ({ at: main.children.length - 1, offset: textAt(main.children.length - 1).length });

function goToEnd(place, extend) {
  if (extend) getSelection().extend(...pointOf(place));
  else getSelection().collapse(...pointOf(place));
  reveal(wordElements(main.children[place.at]).at(place.offset ? -1 : 0) ?? main.children[place.at]);
}

// A browser's own keys leap over paragraphs that it has not laid out. So those near the caret always are,
// and the keys that go further are handled here.
main.addEventListener("keydown", ({ key }) => {
  const { focusNode, focusOffset } = getSelection(), reach = key.startsWith("Page") ? PAGE_REACH : 1;
  if (!/^(Arrow|Page|Home|End)/.test(key) || !main.contains(focusNode) || !main.children.length) return;
  const { at } = placeOf(focusNode, focusOffset), near = [...main.children].slice(Math.max(0, at - reach), at + reach + 1);
  for (const article of main.querySelectorAll(":scope > .near")) article.classList.toggle("near", near.includes(article));
  for (const article of near) article.classList.add("near");
});
keyTables.push([(target) => target === main && main.children.length, {
  "ctrl+a": () => select(BEGINNING, ending()),
  ...Object.fromEntries(["ctrl+", "ctrl+shift+"].flatMap((held) => [
    [`${held}home`, ({ shiftKey }) => goToEnd(BEGINNING, shiftKey)],
    [`${held}end`, ({ shiftKey }) => goToEnd(ending(), shiftKey)],
    [`${held}arrowup`, ({ shiftKey, metaKey }) => metaKey && goToEnd(BEGINNING, shiftKey)],
    [`${held}arrowdown`, ({ shiftKey, metaKey }) => metaKey && goToEnd(ending(), shiftKey)],
  ])),
}]);

document.addEventListener("selectionchange", () => {
  const span = liveSelection();
  if (!span || isSameSpan(span, kept)) return;
  kept = span;
  announce("caret");
});
