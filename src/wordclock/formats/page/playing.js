// Playing, jumping and stepping, and the controls for them.

const player = $("#player"), seekBar = $("#seek");
const recording = JSON.parse(document.body.dataset.recording);
const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 2];
const OUTRUN = 0.4; // seconds by which a step back passes over what has just been played
const SHORTEST_WARNING = 2; // seconds that are played of one that has no length

let aimed = null; // the word or warning that was jumped to, until it has been played past
let stopAt = null; // the time at which to go back to it, if it is being heard by itself
let ticking = 0; // a request for a frame
let isPlayerFollowed = () => true;

function seek(time) {
  if (!player.error) player.currentTime = time;
}

function aim(item) {
  aimed?.element.classList.remove("aimed");
  item?.element.classList.add("aimed");
  aimed = item;
  stopAt = null;
}

function jump(item, isShown = true) {
  if (!item) return;
  aim(item);
  seek(item.start);
  show(item.start, false);
  describe(item);
  if (isShown) reveal((followed = item.element));
}

/** A jump that the user asked for by name, such as to the next match. */
function goTo(item) {
  jump(item);
  if (item) announce("arrival", item);
}

function goToTime(time, isShown = true) {
  aim(null);
  time = Math.min(Math.max(time, 0), +seekBar.max);
  seek(time);
  show(time, isShown);
}

const play = () => player.play().catch(() => {}); // a recording that cannot play shows the chooser

function togglePlay() {
  stopAt = null;
  if (!player.paused) return player.pause();
  play();
  show(position, true);
}

/** Plays a word or a warning by itself, with so many seconds around it. */
function hear(item, before = 0, after = 0) {
  if (!item) return;
  jump(item);
  if (before) seek(Math.max(0, item.start - before));
  stopAt = (item.end - item.start > 2 * NUDGE ? item.end : item.start + SHORTEST_WARNING) + after;
  play();
}

/** Runs on each frame, and on the player's own events: a hidden or busy page gets no frames. */
function tick() {
  cancelAnimationFrame(ticking);
  const time = player.currentTime;
  if (stopAt !== null && (time + NUDGE >= stopAt || player.ended)) {
    player.pause();
    return jump(aimed, false);
  }
  if (aimed && stopAt === null && !player.paused && time > aimed.end) aim(null);
  show(time, stopAt === null && !player.paused && isPlayerFollowed() ? undefined : false);
  if (player.paused) stopAt = null;
  else ticking = requestAnimationFrame(tick);
}

function step(items, forward) {
  const from = aimed?.start ?? position;
  if (!forward) return items[begunBefore(items, from - (player.paused || aimed ? 0 : OUTRUN)) - 1];
  const next = begunBefore(items, from), here = items.slice(next, begunBy(items, from));
  return items[next + 1 + here.findIndex((item) => item.element === aimed?.element)];
}
const cycle = (items, forward) => goTo(step(items, forward) ?? items.at(forward ? 0 : -1));

function changeSpeed(steps, wraps = false) {
  const place = SPEEDS.indexOf(player.playbackRate) + steps;
  player.defaultPlaybackRate = player.playbackRate = SPEEDS[wraps ? place % SPEEDS.length : place] ?? player.playbackRate;
}

function showTransport() {
  const length = Number.isFinite(player.duration) ? player.duration : recording.duration;
  const text = `${clock(position)} / ${clock(length)}`;
  if ($("#clock").textContent === text) return;
  $("#clock").textContent = seekBar.ariaValueText = text;
  Object.assign(seekBar, { max: length, value: position });
}

for (const name of ["play", "pause", "timeupdate"]) player.addEventListener(name, tick);
for (const name of ["play", "pause", "emptied"]) {
  player.addEventListener(name, () => ($("#play").ariaLabel = player.paused ? "Play" : "Pause"));
}
player.addEventListener("seeking", () => {
  const isOurs = stopAt !== null || Math.abs(player.currentTime - position) < OUTRUN;
  if (isOurs) return;
  aim(null); // such as by a media key
  show(player.currentTime, true);
});
player.addEventListener("ratechange", () => ($("#speed").textContent = `${player.playbackRate}×`));
player.addEventListener("durationchange", showTransport);
on("position", showTransport);
showTransport();

seekBar.addEventListener("input", () => goToTime(+seekBar.value));
$("#play").addEventListener("click", togglePlay);
$("#speed").addEventListener("click", () => changeSpeed(1, true));
$("#next-doubt").addEventListener("click", () => cycle(doubts, true));
$("#next-warning").addEventListener("click", () => cycle(warnings, true));
$("#side").addEventListener("click", ({ target }) => target.localName === "video" && togglePlay());
main.addEventListener("click", ({ target }) => {
  const element = target.closest("time") ? target.closest("article") : target.closest("p [data-start], .warning");
  if (element && getSelection().isCollapsed) jump(timed(element), false);
});
