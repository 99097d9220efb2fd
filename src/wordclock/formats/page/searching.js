// The search box: marking its matches, and going through them from the present place.

const search = $("#search");
const MOST_MARKED = 2000; // matches around the present place; a single letter has tens of thousands

let matches = [], chosen = -1, marked = [];
let isSearchExact = () => false;

const elementsOf = (match) => match.flatMap(({ article, from, to }) => wordsBetween(paragraphOf(article), from, to));

function itemOf(match) {
  const element = elementsOf(match)[0] ?? match[0].article;
  return { ...timed(element.closest("[data-start]")), element, match };
}

/** The first match that has not been played past, or the first of all. */
const matchHere = () => countWhile(matches, (match) => itemOf(match).end <= position + NUDGE) % matches.length;

function markMatches(around) {
  for (const element of marked) element.classList.remove("match", "chosen");
  const first = Math.max(0, around - MOST_MARKED / 2);
  marked = matches.slice(first, first + MOST_MARKED).flatMap(elementsOf);
  for (const element of marked) element.classList.add("match");
  for (const element of chosen < 0 ? [] : elementsOf(matches[chosen])) element.classList.add("chosen");
  const count = chosen < 0 ? `${matches.length} found` : `${chosen + 1} of ${matches.length}`;
  $("#found").textContent = search.value ? count : "";
  $("#next-match").disabled = $("#previous-match").disabled = !matches.length;
}

function findAgain() {
  matches = findAll(search.value, isSearchExact());
  chosen = -1;
  markMatches(matches.length && matchHere());
}

function chooseMatch(place) {
  chosen = (place + matches.length) % matches.length;
  markMatches(chosen);
  goTo(itemOf(matches[chosen]));
}

function nextMatch(forward) {
  if (!matches.length) return;
  const last = chosen >= 0 && itemOf(matches[chosen]);
  const isStillChosen = last && last.start <= position + NUDGE && position < last.end + OUTRUN;
  chooseMatch(isStillChosen ? chosen + (forward ? 1 : -1) : matchHere() - (forward ? 0 : 1));
}

search.addEventListener("input", () => {
  findAgain();
  if (matches.length) reveal(itemOf(matches[matchHere()]).element);
});
on("text", () => search.value && findAgain());
$("#next-match").addEventListener("click", () => nextMatch(true));
$("#previous-match").addEventListener("click", () => nextMatch(false));
