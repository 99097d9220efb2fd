// The editor's keys and buttons, and its start.

// Each has its keys, what it does, its button if it has one, and its description.
const COMMANDS = [
  ["Ctrl+D", () => nextDoubt(true), null, "Select and hear the next doubtful word; with Shift, the one before"],
  ["Ctrl+Shift+D", () => nextDoubt(false)],
  ["Ctrl+G", () => nextWarning(true), null, "Go to the next warning and hear it; with Shift, the one before"],
  ["Ctrl+Shift+G", () => nextWarning(false)],
  ["Ctrl+Enter", accept, null, "The word is right, or the warning is dealt with; go to the next"],
  ["Ctrl+F", () => openSearch(false), null, "Find"],
  ["Ctrl+H", () => openSearch(true), null, "Replace: Enter replaces one, and Ctrl+Enter all"],
  ["Ctrl+J", openSpeakers, "#open-speaker", "Say who speaks; rename or merge speakers"],
  ["Ctrl+K", strike, "#strike", "Strike words out for wordclock cut, or take that back"],
  ["Ctrl+B", openEdges, null, "Move the word's edges on the waveform; with Alt, its neighbour stays"],
  ["Ctrl+U", () => toggleCues(), null, "Show the subtitles and their findings"],
  ["Ctrl+E", openExport, "#open-export", "Export"],
  ["Ctrl+,", () => changeSpeed(-1), null, "Play slower"],
  ["Ctrl+.", () => changeSpeed(1), null, "Play faster"],
  ["Ctrl+Z", undo, "#undo", "Undo; with Shift, redo"],
  ["Ctrl+Shift+Z", redo, "#redo"],
  ["Ctrl+Y", redo],
  ["Ctrl+S", () => whenSaved(() => toast("Saved, as every change is."))],
  ["Ctrl+/", () => $("#help-dialog").showModal(), "#open-help"],
];
const TEXT_KEYS = [
  ["Tab", playOrPause, null, "Play from the caret, or pause and bring the caret to the word"],
  ["Shift+Tab", hearSelection, null, "Hear the word, or the selection"],
  ["Enter", null, null, "Split the paragraph; Backspace at its start joins it again"],
  ["Escape", () => $("#play").focus(), null, "Leave the text for the buttons, or come back"],
];

const tableOf = (commands) => Object.fromEntries(commands.filter(([, run]) => run).map(([keys, run]) => [keys.toLowerCase(), run]));
const isReady = (target) => saved.length && !target.closest("dialog");

keyTables.push(
  [(target) => isReady(target) && target === main, tableOf(TEXT_KEYS)],
  [isReady, { ...tableOf(COMMANDS), escape: returnToText }],
);
keyTables.unshift([(target) => target.closest("dialog"), { escape: ({ target }) => closeDialog(target.closest("dialog")) }]);

for (const [keys, run, button, description] of [...TEXT_KEYS, ...COMMANDS]) {
  const caps = keys.split("+").map((key) => make("kbd", {}, key));
  if (description) $("#help-dialog dl").append(make("dt", {}, ...caps), make("dd", {}, description));
  if (button) $(button).addEventListener("click", () => saved.length && run());
}
$("#open-replace").addEventListener("click", () => (replacer.hidden ? openSearch(true) : closeSearch()));
$("#open-cues").addEventListener("click", () => toggleCues(cuePanel.hidden));
$("#help-dialog").addEventListener("close", returnToText);

$("#finder").before($("#saved"), $("#tools"));
$("#top").after(replacer);
$("#side").append(cuePanel);
$("#hints").replaceChildren(...$("#editor-hints").children);
backToText = returnToText;
look();
