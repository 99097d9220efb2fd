// Marking the words that are being said, and keeping them in view.

const SETTLING_FRAMES = 4;
const MOST_AT_ONCE = 16; // words back that may still be sounding, since speakers can overlap

let position = 0, current = [];
let followed = null; // the element that was last kept in view
let settling = 0; // a request for a frame

function isVisible(element) {
  const box = element.getBoundingClientRect(), view = main.getBoundingClientRect();
  return box.top >= view.top && box.bottom <= view.bottom;
}

function reveal(element) {
  if (!settling && isVisible(element)) return;
  cancelAnimationFrame(settling);
  keepInView(element, SETTLING_FRAMES);
}

/** Paragraphs that come into view take their true height a frame or two later, which can move the target. */
function keepInView(element, frames) {
  if (!isVisible(element)) element.scrollIntoView({ block: "center" });
  settling = frames && requestAnimationFrame(() => keepInView(element, frames - 1));
}

function describe({ element, start, end }) {
  const sure = element.dataset.sure ? `, ${element.dataset.sure}% sure` : "";
  const label = element.textContent.slice(0, 40) || element.title;
  $("#status").textContent = `\u2068${label}\u2069: ${start.toFixed(3)} to ${end.toFixed(3)} s${sure}`;
}

/** The word that is being said, or else the next one, or the last. */
const wordHere = () => current.at(-1) ?? words[begunBy(words, position)] ?? words.at(-1);

/** Marks the words at a time. Unless told whether to `follow`, it leaves alone a reader who has scrolled away. */
function show(time, follow) {
  position = time;
  const begun = begunBy(words, time);
  const sounding = words.slice(Math.max(0, begun - MOST_AT_ONCE), begun).filter((word) => word.end > time + NUDGE);
  if (sounding.length !== current.length || sounding.some((word, at) => word !== current[at])) {
    for (const word of current) word.element.classList.remove("current");
    for (const word of sounding) word.element.classList.add("current");
    current = sounding;
    if (current.length) {
      follow ??= !followed?.isConnected || isVisible(followed);
      followed = current.at(-1).element;
      describe(current.at(-1));
    }
  }
  if (follow && words.length) reveal((followed = wordHere().element));
  announce("position");
}
on("text", () => show(position, false));
