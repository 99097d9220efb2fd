// The dialog that says who speaks: here, or wherever this speaker does.

const speakerDialog = $("#speaker-dialog"), speakerName = $("#speaker-name");

let speakerSpan = null; // the words that the dialog is about

function speakersWithColours() {
  return new Map([...main.children].map((article) => [speakerOf(article), article.dataset.colour]).filter(([name]) => name));
}

function speakerButton([name, colour], place) {
  const button = make("button", { type: "button", onclick: () => nameSpeaker("assign", name) }, make("bdi", {}, name));
  if (place < 9) button.prepend(make("kbd", {}, place + 1), " ");
  button.dataset.colour = colour;
  return button;
}

function openSpeakers() {
  const span = selected(), { at } = span.start, own = speakerOf(main.children[at]);
  speakerSpan = isEmptySpan(span) ? { start: { at, offset: 0 }, end: { at, offset: textAt(at).length } } : span;
  $("#speaker-title").textContent = `Who says ${isEmptySpan(span) ? "this paragraph" : "these words"}?`;
  $("#speaker-list").replaceChildren(...[...speakersWithColours()].map(speakerButton));
  $("#rename").hidden = !own;
  speakerName.value = "";
  labelRenaming();
  speakerDialog.showModal();
  speakerName.focus();
}

const typedName = () => speakerName.value.trim().replace(/\s+/g, " ");
const ownSpeaker = () => speakerOf(main.children[speakerSpan.start.at]);

function labelRenaming() {
  const isMerging = speakersWithColours().has(typedName()) && typedName() !== ownSpeaker();
  $("#rename span").textContent = isMerging ? `Merge ${ownSpeaker()} into ${typedName()}` : `Rename ${ownSpeaker()} everywhere`;
}

function nameSpeaker(how, name) {
  if (!name || (how === "rename" && !ownSpeaker())) return speakerName.focus();
  const old = ownSpeaker(), { start, end } = speakerSpan, letters = [start, end].map((place) => asLetters(place, 0));
  closeDialog(speakerDialog);
  whenSaved(() => {
    if (how === "rename") return change({ name: "rename", old, new: name });
    const [start, end] = letters.map((place) => fromLetters(place, 0, main.children.length));
    return change({ name: "assign", ...numbersOf(selectedWords({ start, end })), speaker: name });
  });
}

function closeDialog(dialog) {
  const { start, end } = selected();
  dialog.close();
  main.focus({ preventScroll: true });
  select(start, end);
}

speakerName.addEventListener("input", labelRenaming);
speakerDialog.addEventListener("submit", (event) => {
  event.preventDefault();
  nameSpeaker(event.submitter?.value ?? "assign", typedName());
});
main.addEventListener("click", ({ target }) => {
  if (!target.matches("time b")) return;
  select({ at: placeAmong(target.closest("article")), offset: 0 });
  openSpeakers();
});

/** A digit picks a listed speaker, unless a name is being typed. */
function pickSpeaker({ key }) {
  const name = [...speakersWithColours().keys()][key - 1];
  return !speakerName.value && Boolean(name) && nameSpeaker("assign", name);
}

keyTables.unshift([(target) => speakerDialog.contains(target), {
  "ctrl+enter": () => nameSpeaker("rename", typedName()),
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, pickSpeaker])),
}]);
