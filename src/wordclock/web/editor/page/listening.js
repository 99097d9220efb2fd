// How the caret and the player follow each other.

const LEAD_IN = 1.0, LEAD_OUT = 0.5; // seconds that are played around a doubtful word
const TYPING_REST = 2000; // ms after a key, in which the text does not scroll away from the caret

let hasCaretMoved = false; // since playing began

const timedWords = (elements) => elements.filter((element) => element.dataset.start).map(timed);

function caretToPlayer() {
  const word = current.at(-1) ?? words[Math.max(0, begunBy(words, position) - 1)];
  if (word?.element.isConnected) select(spanOfWord(word.element)[current.length ? "start" : "end"]);
}

/** On a pause the caret comes to the word that was heard, unless its user is at work elsewhere. */
function playOrPause() {
  const wasListening = !player.paused && stopAt === null;
  if (stopAt !== null) {
    stopAt = null;
    return;
  }
  togglePlay();
  if (wasListening && !hasCaretMoved) caretToPlayer();
}

function hearSelection() {
  const said = timedWords(selectedWords());
  if (aimed?.element.matches(".warning")) hear(aimed);
  else if (said.length) hear({ ...said[0], end: Math.max(said[0].end, said.at(-1).end) });
}

function nextDoubt(forward) {
  if (!doubts.length) return toast("No doubtful word is left.");
  cycle(doubts, forward);
  hear(aimed, LEAD_IN, LEAD_OUT);
}

function nextWarning(forward) {
  if (!warnings.length) return toast("There are no warnings.");
  cycle(warnings, forward);
  hear(aimed);
}

on("arrival", ({ element, match, start }) => {
  if (match) {
    const [first, last] = [match[0], match.at(-1)], isJoined = placeAmong(last.article) - placeAmong(first.article) < match.length;
    const end = isJoined ? last : first;
    select({ at: placeAmong(first.article), offset: first.from }, { at: placeAmong(end.article), offset: end.to });
  } else if (element.matches(".warning")) {
    // Where words that are missing would be typed.
    const before = words[begunBefore(words, start) - 1];
    select(before?.element.isConnected ? spanOfWord(before.element).end : BEGINNING);
  } else if (element.isConnected) {
    const span = spanOfWord(element, true);
    select(span.start, span.end);
  }
});

on("caret", () => {
  hasCaretMoved = true;
  const [word] = timedWords(selectedWords().slice(0, 1));
  if (!word || word.element === aimed?.element || (!player.paused && stopAt === null)) return;
  player.pause();
  jump(word, false);
});

// A word that has been drawn anew is another element, and may have other times.
on("text", () => {
  if (!aimed || aimed.element.isConnected) return;
  const [word] = timedWords(selectedWords().slice(0, 1)), until = stopAt;
  if (word && player.paused) return jump(word, false);
  aim(word ?? null);
  stopAt = word ? until : null;
});

// A player that lost the server does not try again by itself.
on("return", () => {
  if (!player.error) return;
  const time = position;
  player.load();
  goToTime(time, false);
});

player.addEventListener("play", () => (hasCaretMoved = false));
main.addEventListener("beforeinput", () => (hasCaretMoved = true));
main.addEventListener("click", () => (hasCaretMoved = false));
seekBar.addEventListener("input", caretToPlayer);
isPlayerFollowed = () => performance.now() - typedAt > TYPING_REST || !typedAt;
