// The text's words, sentences, doubts and warnings in the order of their times, and small shared tools.

const $ = (selector) => document.querySelector(selector);
const main = $("main");
const NUDGE = 0.001; // seconds; a player may report a hair less than the time it was sent to
const SENTENCE_END = /\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*$/u;

const announce = (name, detail) => document.dispatchEvent(new CustomEvent(name, { detail }));
const on = (name, listener) => document.addEventListener(name, (event) => listener(event.detail));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function clock(seconds) {
  const whole = Math.floor(seconds + NUDGE), two = (number) => String(number).padStart(2, "0");
  const rest = `${two(Math.floor(whole / 60) % 60)}:${two(whole % 60)}`;
  return whole < 3600 ? rest : `${Math.floor(whole / 3600)}:${rest}`;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Shows a message above the text, in the place of the last one on its subject. An empty one removes that. */
function tell(subject, message, ...buttons) {
  $(`#notice-${subject}`)?.remove();
  if (!message) return;
  const close = make("button", { type: "button", ariaLabel: "Close", onclick: () => tell(subject, "") }, "×");
  const parts = make("span", {}, message), actions = make("span", { className: "row" }, ...buttons, close);
  $("#notices").append(make("div", { id: `notice-${subject}` }, parts, actions));
}

/** How many of the first items pass a test that, once failed, stays failed. */
function countWhile(items, passes) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}
const begunBy = (items, time) => countWhile(items, (item) => item.start <= time + NUDGE);
const begunBefore = (items, time) => countWhile(items, (item) => item.start < time - NUDGE);

const paragraphOf = (article) => article.querySelector("p");
const speakerOf = (article) => article.querySelector("time b")?.textContent ?? "";
const timed = (element) => ({ element, start: +element.dataset.start, end: +element.dataset.end });

/** The text nodes of a paragraph, each with the offset at which it begins. */
function* textNodes(paragraph) {
  const walker = document.createTreeWalker(paragraph, NodeFilter.SHOW_TEXT);
  for (let offset = 0, node; (node = walker.nextNode()); offset += node.length) yield [node, offset];
}

/** The elements of the words that have any of the characters between two offsets. */
function wordsBetween(paragraph, from, to) {
  const touched = [...textNodes(paragraph)].filter(([node, offset]) => offset < to && from < offset + node.length);
  return touched.map(([node]) => node.parentElement).filter((element) => element !== paragraph);
}

// What has been worked out about each article, until it changes.
const known = new WeakMap();

function about(article, name, work) {
  if (!known.has(article)) known.set(article, {});
  return (known.get(article)[name] ??= work(article));
}

function itemsOf(article) {
  const words = [...article.querySelectorAll("p [data-start]")].map(timed);
  const said = words.filter((word) => word.element.localName === "span");
  return {
    words,
    sentences: said.filter((_, at) => !at || SENTENCE_END.test(said[at - 1].element.textContent)),
    doubts: said.filter((word) => word.element.classList.contains("doubtful")),
    warnings: [...article.querySelectorAll(".warning")].map(timed),
  };
}

let words, sentences, doubts, warnings;

function readText() {
  const all = [...main.children].map((article) => about(article, "items", itemsOf));
  const byTime = (kind) => all.flatMap((items) => items[kind]).sort((a, b) => a.start - b.start);
  [words, sentences, doubts, warnings] = ["words", "sentences", "doubts", "warnings"].map(byTime);
  Object.assign($("#next-doubt"), { textContent: counted(doubts.length, "doubtful word"), disabled: !doubts.length });
  Object.assign($("#next-warning"), { textContent: counted(warnings.length, "warning"), hidden: !warnings.length });
  announce("text");
}
readText();
