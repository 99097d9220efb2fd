"use strict";
const $ = (selector) => document.querySelector(selector);
const player = $("#player"), main = $("main"), search = $("#search"), chooser = $("#chooser");
const NUDGE = 0.001; // a player may report a hair less than the time it was sent to
const SETTLING_FRAMES = 4;

const timed = (element) => ({ element, start: +element.dataset.start, end: +element.dataset.end });
const byTime = (selector) => [...main.querySelectorAll(selector)].map(timed).sort((a, b) => a.start - b.start);
const words = byTime("p [data-start]");
const segments = byTime("article:not(.warning)");
const doubts = byTime(".doubtful");
const warnings = byTime(".warning");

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

// Playing and following

let position = 0, current = [], heard = null;
let alone = null; // the word that is being played by itself
let ticking = 0, settling = 0; // requests for a frame

function isVisible(element) {
  const box = element.getBoundingClientRect(), view = main.getBoundingClientRect();
  return box.top >= view.top && box.bottom <= view.bottom;
}

function reveal(element) {
  if (!settling && isVisible(element)) return;
  cancelAnimationFrame(settling);
  keepInView(element, SETTLING_FRAMES);
}

/** Sections that come into view take their true height a frame or two later, which can move the target. */
function keepInView(element, frames) {
  if (!isVisible(element)) element.scrollIntoView({ block: "center" });
  settling = frames && requestAnimationFrame(() => keepInView(element, frames - 1));
}

function describe({ element, start, end }) {
  const sure = element.dataset.sure ? `, ${element.dataset.sure}% sure` : "";
  const label = element.textContent.slice(0, 40) || element.title;
  $("#status").textContent = `\u2068${label}\u2069: ${start.toFixed(3)} to ${end.toFixed(3)} s${sure}`;
}

function show(time, follow) {
  position = time;
  const begun = begunBy(words, time);
  // Speakers can overlap, so a few earlier words may still be sounding.
  const sounding = words.slice(Math.max(0, begun - 16), begun).filter((word) => word.end > time + NUDGE);
  if (sounding.length === current.length && sounding.every((word, index) => word === current[index])) return;
  // A reader who has scrolled away is left alone.
  follow ??= !heard || isVisible(heard.element);
  for (const word of current) word.element.classList.remove("current");
  for (const word of sounding) word.element.classList.add("current");
  current = sounding;
  if (!current.length) return;
  heard = current.at(-1);
  describe(heard);
  if (follow) reveal(heard.element);
}

function jump(item) {
  if (!item) return;
  alone = null;
  if (!player.error) player.currentTime = item.start;
  show(item.start, false);
  reveal(item.element);
}

const play = () => player.play().catch(() => {}); // a recording that cannot play shows the chooser

function hear(word) {
  if (!word) return;
  jump(word);
  alone = word;
  play();
}

/** Runs on each frame, and on the player's own events: a hidden or busy page gets no frames. */
function tick() {
  cancelAnimationFrame(ticking);
  const time = player.currentTime;
  if (alone && (time + NUDGE >= alone.end || player.ended)) {
    player.pause();
    jump(alone);
    return;
  }
  show(time);
  if (player.paused) alone = null;
  else ticking = requestAnimationFrame(tick);
}

const step = (items, forward) =>
  items[forward ? begunBy(items, position) : countWhile(items, (item) => item.start < position - slack()) - 1];
const slack = () => (player.paused ? NUDGE : 0.4); // while playing, "back" has to outrun the recording
const cycle = (items, forward) => jump(step(items, forward) ?? items.at(forward ? 0 : -1));

for (const name of ["play", "pause", "timeupdate"]) player.addEventListener(name, tick);
player.addEventListener("seeking", () => show(player.currentTime, true));
main.addEventListener("click", (event) => {
  const target = event.target.closest("[data-start]");
  if (target && getSelection().isCollapsed) jump(timed(target));
});
for (const [button, items] of [[$("#next-doubt"), doubts], [$("#next-warning"), warnings]]) {
  button.disabled = !items.length;
  button.addEventListener("click", () => cycle(items, true));
}

// Finding the recording

function showPlayer() {
  player.hidden = Boolean(player.error) || !player.src;
  chooser.hidden = !player.hidden;
  player.classList.toggle("picture", player.videoHeight > 0);
}
player.addEventListener("error", showPlayer);
player.addEventListener("loadedmetadata", showPlayer);
showPlayer();
chooser.addEventListener("change", ({ target }) => {
  if (!target.files.length) return;
  player.src = URL.createObjectURL(target.files[0]);
  player.currentTime = position;
  target.blur();
});

// Searching

/** Without case, accents or punctuation, so that a phrase is found as one would type it. */
const fold = (text) => text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f\p{P}]/gu, "").replace(/\s+/g, " ");
let index = null, matches = [], chosen = -1;

function buildIndex() {
  let length = 0;
  const entries = [...main.querySelectorAll("p span[data-start], p del")].map((element) => {
    const folded = fold(element.textContent), offset = length;
    const spaced = folded && element.previousSibling?.nodeType !== Node.ELEMENT_NODE;
    const text = spaced ? ` ${folded}` : folded;
    length += text.length;
    return { element, offset, text };
  });
  return { text: entries.map((entry) => entry.text).join(""), entries };
}

function find(query) {
  const { text, entries } = (index ??= buildIndex());
  const entryAt = (offset) => countWhile(entries, (entry) => entry.offset <= offset) - 1;
  const found = [];
  for (let at = query ? text.indexOf(query) : -1; at >= 0; at = text.indexOf(query, at + query.length)) {
    found.push(entries.slice(entryAt(at), entryAt(at + query.length - 1) + 1).map((entry) => entry.element));
  }
  return found;
}

function mark(elements, name, on) {
  for (const element of elements ?? []) element.classList.toggle(name, on);
}

function choose(forward) {
  if (!matches.length) return;
  mark(matches[chosen], "chosen", false);
  chosen = (forward ? chosen + 1 : Math.max(chosen, 0) - 1 + matches.length) % matches.length;
  mark(matches[chosen], "chosen", true);
  $("#found").textContent = `${chosen + 1} of ${matches.length}`;
  const first = matches[chosen][0];
  jump({ ...timed(first.closest("[data-start]")), element: first });
}

search.addEventListener("input", () => {
  mark(matches[chosen], "chosen", false);
  mark(matches.flat(), "match", false);
  matches = find(fold(search.value).trim());
  chosen = -1;
  mark(matches.flat(), "match", true);
  $("#found").textContent = search.value ? `${matches.length} found` : "";
  if (matches.length) reveal(matches[0][0]);
});

// The keyboard

function togglePlay() {
  alone = null;
  if (player.paused) play();
  else player.pause();
}

const KEYS = {
  " ": togglePlay,
  arrowright: () => jump(step(words, true)),
  arrowleft: () => jump(step(words, false)),
  arrowdown: () => jump(step(segments, true)),
  arrowup: () => jump(step(segments, false)),
  enter: () => hear(heard ?? words[0]),
  "/": () => search.select(),
  d: (event) => cycle(doubts, !event.shiftKey),
  w: (event) => cycle(warnings, !event.shiftKey),
};
const SEARCH_KEYS = { enter: (event) => choose(!event.shiftKey), escape: () => search.blur() };

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const pressesControl = event.target.matches("button, [type=file]") && (key === " " || key === "enter");
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || pressesControl) return;
  const action = (event.target === search ? SEARCH_KEYS : KEYS)[key];
  if (!action) return;
  // The player has keys of its own, which would act a second time.
  event.preventDefault();
  event.stopPropagation();
  action(event);
}, true);
