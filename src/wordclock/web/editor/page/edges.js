// Moving a word's edge on the waveform, with the pointer or the arrow keys.

const EDGE_STEP = 0.01, LONG_EDGE_STEP = 0.05; // seconds
const LEAST_DRAG = 2; // pixels

let heldSide = "start";
let drag = null;

function holdEdge(word, side) {
  if (!word) return;
  heldSide = side;
  select(spanOfWord(word.element).start);
  jump(word);
  drawBoxes();
}

function openEdges() {
  const [word] = timedWords(selectedWords());
  player.pause();
  wave.focus();
  holdEdge(word ?? heldWord(), "start");
}

function stepEdge(forward) {
  const word = heldWord();
  if (word && (heldSide === "start") === forward) return holdEdge(word, forward ? "end" : "start");
  const said = words.filter(({ element }) => element.localName === "span");
  holdEdge(step(said, forward), forward ? "start" : "end");
}

/** Moves the held edge to the time that `where` gives for its present one. */
function moveEdge(where, alone) {
  whenSaved(async () => {
    const word = heldWord(), side = heldSide, time = where(word?.[side]);
    if (!word) return;
    const { first: place } = numbersOf([word.element]);
    await change({ name: "edge", place, side, time, alone });
    drawBoxes();
  });
}

/** Presses that come while the last one is being saved are sent as one. */
function nudge(seconds, alone = false) {
  const last = waiting.length > 1 && waiting.at(-1).nudged, nudged = { seconds };
  if (last) return void (last.seconds += seconds);
  moveEdge((time) => time + nudged.seconds, alone);
  waiting.at(-1).nudged = nudged;
}

on("boxes", () => {
  const word = heldWord();
  $(`#wave-words .held [data-side=${heldSide}]`)?.classList.add("moving");
  wave.ariaValueNow = word?.[heldSide] ?? 0;
  wave.ariaValueText = word ? `The ${heldSide} of ${word.element.textContent} is at ${word[heldSide].toFixed(3)} s` : "";
});

const timeUnder = (event) => viewStart + (event.clientX - wave.getBoundingClientRect().left) / secondWidth;

wave.addEventListener("pointerdown", (event) => {
  const { side } = event.target.dataset, { word } = event.target.closest("#wave-words > div") ?? {}, time = timeUnder(event);
  if (event.button) return;
  if (!side || !word.element.isConnected) {
    goToTime(time);
    return caretToPlayer();
  }
  const start = viewStart;
  player.pause();
  wave.setPointerCapture(event.pointerId);
  holdEdge(word, side);
  moveView(start); // the jump may have turned the page, under the pointer
  drag = { word, from: event.clientX, grip: word[side] - time, hasMoved: false };
});

wave.addEventListener("pointermove", (event) => {
  if (!drag || !(drag.hasMoved ||= Math.abs(event.clientX - drag.from) >= LEAST_DRAG)) return;
  const moved = { ...drag.word, [heldSide]: timeUnder(event) + drag.grip }, box = $("#wave-words .held");
  if (box) placeBox(box, moved.start, Math.max(moved.start, moved.end));
  describe(moved);
});

wave.addEventListener("pointerup", (event) => {
  const time = drag?.hasMoved && timeUnder(event) + drag.grip;
  if (drag?.hasMoved) moveEdge(() => time, event.altKey);
  drag = null;
});
wave.addEventListener("pointercancel", () => drawBoxes((drag = null)));

keyTables.unshift([(target) => target === wave, {
  arrowleft: () => nudge(-EDGE_STEP),
  arrowright: () => nudge(EDGE_STEP),
  "shift+arrowleft": () => nudge(-LONG_EDGE_STEP),
  "shift+arrowright": () => nudge(LONG_EDGE_STEP),
  "alt+arrowleft": () => nudge(-EDGE_STEP, true),
  "alt+arrowright": () => nudge(EDGE_STEP, true),
  arrowdown: () => whenSaved(() => stepEdge(true)),
  arrowup: () => whenSaved(() => stepEdge(false)),
  enter: () => whenSaved(() => hear(heldWord())),
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
}]);
