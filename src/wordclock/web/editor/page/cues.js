// The subtitles that the text makes, with what `wordclock check` finds in them.

const cuePanel = $("#cues"), cueList = $("#cue-list"), cueStyle = $("#cue-style");
const CUE_REST = 700; // ms after an edit, before the cues are laid out again

let allCues = [], listedCues = [], cueHere = -1;
let cueTimer = 0, cueRequests = 0;

const exactClock = (seconds) => `${clock(seconds)}.${seconds.toFixed(3).slice(-3)}`;

function cueRow({ start, end, lines, findings }) {
  const notes = findings.map(([severity, message]) => make("div", { className: `small is-${severity}` }, message));
  const times = make("div", { className: "small" }, `${exactClock(start)} to ${exactClock(end)}`);
  const text = make("div", { className: "lines", dir: "auto" }, lines.join("\n"));
  return make("div", { role: "option", onclick: (event) => goToCue(placeAmong(event.currentTarget)) }, times, text, ...notes);
}

function listCues() {
  const faulty = allCues.filter((cue) => cue.findings.length), rows = new DocumentFragment(), top = cueList.scrollTop;
  const cues = $("#faults-only").checked ? faulty : allCues;
  const { head, tail } = sharedEnds(listedCues, cues, (a, b) => JSON.stringify(a) === JSON.stringify(b));
  cueList.children[cueHere]?.removeAttribute("aria-selected");
  for (const row of [...cueList.children].slice(head, listedCues.length - tail)) row.remove();
  for (const cue of cues.slice(head, cues.length - tail)) rows.append(cueRow(cue));
  cueList.insertBefore(rows, cueList.children[head] ?? null);
  [listedCues, cueHere, cueList.scrollTop] = [cues, -1, top];
  $("#cue-count").textContent = faulty.length ? `Only the ${faulty.length} with findings` : "No findings";
  markCue();
}

async function loadCues() {
  const request = ++cueRequests, cues = await ask("cues", { style: cueStyle.value }).catch(({ message }) => toast(message));
  if (!cues || request !== cueRequests) return;
  allCues = cues;
  listCues();
}

function markCue(place) {
  if (cuePanel.hidden) return;
  place ??= listedCues[cueHere]?.start === listedCues[begunBy(listedCues, position) - 1]?.start ? cueHere : begunBy(listedCues, position) - 1;
  if (place === cueHere) return;
  cueList.children[cueHere]?.removeAttribute("aria-selected");
  const row = cueList.children[(cueHere = place)];
  row?.setAttribute("aria-selected", "true");
  row?.scrollIntoView({ block: "nearest" });
  cueList.ariaActiveDescendantElement = row ?? null;
}

function goToCue(place) {
  if (!listedCues[place]) return;
  goToTime(listedCues[place].start);
  markCue(place);
  if (wordHere()?.element.isConnected) select(spanOfWord(wordHere().element).start);
}

/** Opens the list and gives it the keyboard, or closes it if it has that already. */
function toggleCues(isShown = !cuePanel.contains(document.activeElement)) {
  cuePanel.hidden = !isShown;
  $("#open-cues").ariaExpanded = isShown;
  if (!isShown) return returnToText();
  cueList.focus();
  loadCues();
}

cueStyle.value = cueStyle.dataset.given;
cueStyle.addEventListener("change", loadCues);
$("#faults-only").addEventListener("change", listCues);
on("position", () => markCue());
on("saved", () => {
  clearTimeout(cueTimer);
  if (!cuePanel.hidden) cueTimer = setTimeout(loadCues, CUE_REST);
});

keyTables.unshift([(target) => target === cueList, {
  arrowdown: () => goToCue(cueHere + 1),
  arrowup: () => goToCue(cueHere - 1),
  enter: () => returnToText(),
}]);
