// The keyboard. Each table of keys applies where its test holds, and the first that has a key takes it.

const SKIP = 5; // seconds

const isField = (element) => element.isContentEditable || element.matches("select, input:not([type=range])");
let backToText = () => main.focus({ preventScroll: true });

const keyTables = [
  [(target) => target === search, {
    enter: () => nextMatch(true),
    "shift+enter": () => nextMatch(false),
    escape: () => backToText(),
  }],
  [(target) => target === seekBar, {
    arrowright: () => goToTime(position + SKIP),
    arrowleft: () => goToTime(position - SKIP),
  }],
  [(target) => !isField(target) && !target.closest("button, dialog"), {
    " ": () => togglePlay(),
    enter: () => hear(aimed ?? wordHere()),
  }],
  [(target) => !isField(target) && !target.closest("dialog"), {
    arrowright: () => goTo(step(words, true)),
    arrowleft: () => goTo(step(words, false)),
    arrowdown: () => goTo(step(sentences, true)),
    arrowup: () => goTo(step(sentences, false)),
    "shift+arrowright": () => goToTime(position + SKIP),
    "shift+arrowleft": () => goToTime(position - SKIP),
    "/": () => search.select(),
    d: () => cycle(doubts, true),
    "shift+d": () => cycle(doubts, false),
    w: () => cycle(warnings, true),
    "shift+w": () => cycle(warnings, false),
    ",": () => changeSpeed(-1),
    ".": () => changeSpeed(1),
  }],
];

/** Such as "ctrl+shift+z". Command counts as Control, and a letter of another alphabet as its key's Latin one. */
function chordOf({ key = "", code = "", ctrlKey, metaKey, altKey, shiftKey }) {
  const name = (/^[^\0-\x7f]$/.test(key) && code.startsWith("Key") ? code.slice(3) : key).toLowerCase();
  const isShifted = shiftKey && (name.length > 1 || /[a-z ]/.test(name)); // a sign may need Shift to be typed
  return `${ctrlKey || metaKey ? "ctrl+" : ""}${altKey ? "alt+" : ""}${isShifted ? "shift+" : ""}${name}`;
}

document.addEventListener("keydown", (event) => {
  const chord = chordOf(event);
  const table = !event.isComposing && keyTables.find(([applies, keys]) => chord in keys && applies(event.target));
  if (table && table[1][chord](event) !== false) event.preventDefault();
});

// A control that was clicked does not keep the keyboard, or Space would press it again.
$("header").addEventListener("click", ({ target, detail }) => {
  if (detail && target.matches("button, [type=range]") && !$("dialog[open]") && [target, document.body].includes(document.activeElement)) backToText();
});
backToText();
