// The waveform around the player's place, with a box for each word.

const wave = $("#wave"), canvas = $("#wave canvas");
const PEAK_RATE = 500, PEAK_SECONDS = 20; // as the server sends them
const KEPT_PEAKS = 30; // answers
const WAVE_MARGIN = 0.08; // of the view, at which the playhead turns the page
const PAUSED_PLACE = 0.4; // of the view, where a jump puts the playhead
const QUIETEST = 0.002; // the least peak that fills the height, so that silence looks flat
const LONGEST_WORD = 30; // seconds

const peaks = new Map();
let viewStart = 0, secondWidth = 260; // seconds; pixels
let heldElement = null; // of the word whose box is marked

const viewLength = () => wave.clientWidth / secondWidth;
const pixelsAt = (time) => (time - viewStart) * secondWidth;

function peaksOf(number) {
  if (!peaks.has(number)) {
    peaks.set(number, []);
    if (peaks.size > KEPT_PEAKS) peaks.delete(peaks.keys().next().value);
    fetch(`peaks/${number}`)
      .then((response) => (response.ok ? response.arrayBuffer() : []))
      .then((content) => drawPeaks(peaks.set(number, new Float32Array(content))), () => peaks.delete(number));
  }
  return peaks.get(number);
}

/** Scaled to the loudest moment in view, and by the square root, so that faint consonants can be seen. */
function drawPeaks() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  const pen = Object.assign(canvas, { width, height }).getContext("2d"), size = PEAK_RATE * PEAK_SECONDS;
  const peakAt = (x) => Math.floor((viewStart + x / devicePixelRatio / secondWidth) * PEAK_RATE);
  const levels = Array.from({ length: width }, (_, x) => {
    let at = peakAt(x), level = 0;
    do level = Math.max(level, peaksOf(Math.floor(at / size))[at % size] ?? 0);
    while (++at < peakAt(x + 1));
    return level;
  });
  const loudest = Math.max(QUIETEST, ...levels);
  pen.fillStyle = getComputedStyle(canvas).color;
  levels.forEach((level, x) => {
    const bar = Math.max(1, Math.sqrt(level / loudest) * height);
    pen.fillRect(x, (height - bar) / 2, 1, bar);
  });
}

function placeBox(box, start, end) {
  Object.assign(box.style, { left: `${pixelsAt(start)}px`, width: `${(end - start) * secondWidth}px` });
}

function wordBox(word) {
  const label = make("span", { dir: "auto", className: word.element.matches(".struck") ? "struck" : "" }, word.element.textContent);
  const box = make("div", { word, className: word.element === heldElement ? "held" : "" }, label);
  for (const side of ["start", "end"]) box.appendChild(make("i")).dataset.side = side;
  box.dataset.colour = word.element.closest("article").dataset.colour;
  placeBox(box, word.start, word.end);
  return box;
}

function drawBoxes() {
  const near = words.slice(begunBefore(words, viewStart - LONGEST_WORD), begunBy(words, viewStart + viewLength()));
  const shown = near.filter(({ element, end }) => end > viewStart && element.localName === "span" && element.isConnected);
  $("#wave-words").replaceChildren(...shown.map(wordBox));
  announce("boxes");
}

function moveView(start) {
  viewStart = Math.max(0, start);
  if (recording.sound) drawPeaks();
  drawBoxes();
  $("#playhead").style.left = `${pixelsAt(position)}px`;
}

function zoom(factor, around = position) {
  const left = pixelsAt(around);
  secondWidth = Math.min(Math.max(secondWidth * factor, 25), 3200);
  moveView(around - left / secondWidth);
}

/** The word that was jumped to, or else the one that is being said. */
const heldWord = () => [aimed, ...current].find((word) => word?.element.matches("span[data-start]") && word.element.isConnected);

function followOnWave() {
  const share = (position - viewStart) / viewLength(), held = heldWord()?.element ?? null, wasHeld = heldElement;
  heldElement = held;
  const isOut = share > 1 - WAVE_MARGIN || (share < WAVE_MARGIN && viewStart > 0);
  if (isOut) moveView(position - viewLength() * (player.paused ? PAUSED_PLACE : 2 * WAVE_MARGIN));
  else if (held !== wasHeld) drawBoxes();
  $("#playhead").style.left = `${pixelsAt(position)}px`;
}

on("position", followOnWave);
on("text", drawBoxes);
new ResizeObserver(() => moveView(position - viewLength() * PAUSED_PLACE)).observe(wave);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => moveView(viewStart));
wave.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (event.ctrlKey) zoom(2 ** (-Math.sign(event.deltaY) / 4), viewStart + event.clientX / secondWidth);
  else moveView(viewStart + (event.deltaX + event.deltaY) / secondWidth);
}, { passive: false });
