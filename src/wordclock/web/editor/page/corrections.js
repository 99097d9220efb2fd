// Edits of one key: undoing, striking out, and saying that a word or a warning has been dealt with.

function changeSelected(name) {
  const elements = selectedWords();
  return elements.length ? change({ name, ...numbersOf(elements) }) : toast("Put the caret in a word first.");
}

const strike = () => whenSaved(() => changeSelected("strike"));

function accept() {
  whenSaved(async () => {
    if (aimed?.element.matches(".warning")) {
      const place = [...main.querySelectorAll(".warning")].indexOf(aimed.element);
      if (await change({ name: "dismiss", place })) nextWarning(true);
    } else if (await changeSelected("accept")) nextDoubt(true);
  });
}

/** Goes to the first word that differs from how it was, so that what was undone can be seen. */
function showChange(before) {
  const { head } = sharedEnds(before, saved, (a, b) => a.html === b.html);
  if (head === Math.max(before.length, saved.length)) return;
  const at = Math.min(head, saved.length - 1), wordsOf = ({ html }) => [...parsed(html).querySelectorAll("p span, p del")];
  const [old, now] = [before[at] ? wordsOf(before[at]) : [], wordsOf(saved[at])];
  const isRetyped = before[at]?.text !== saved[at].text, looks = (word) => (isRetyped ? word.textContent : word.outerHTML);
  const same = sharedEnds(old.map(looks), now.map(looks)).head, elements = wordElements(main.children[at]);
  const element = same === Math.max(old.length, now.length) ? elements[0] : elements[Math.min(same, elements.length - 1)];
  if (!element) return;
  select(spanOfWord(element).end);
  if (player.paused && element.dataset.start) jump(timed(element));
  else reveal(element);
}

function retrace(name) {
  whenSaved(async () => {
    const before = saved;
    if (await change({ name })) showChange(before);
  });
}
const undo = () => retrace("undo");
const redo = () => retrace("redo");

on("answer", (answer) => {
  $("#undo").disabled = !answer.can_undo;
  $("#redo").disabled = !answer.can_redo;
});
