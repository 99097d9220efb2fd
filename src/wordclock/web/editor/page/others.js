// What happens elsewhere: other tabs, other programs, and what the server has to say of the recording.

/** Shows a file that was changed elsewhere. What has been typed here and is not yet saved stays, if it can. */
function takeOthersChanges(before, author, edit) {
  const who = author === "tab" ? "in another tab" : "by another program";
  const theirs = difference(before, savedRows()), mine = difference(before, typedRows());
  const isTyping = hasUnsent || edit?.name === "type";
  const isApart = mine.head >= before.length - theirs.tail || theirs.head >= before.length - mine.tail;
  const isOwn = unanswered.has(JSON.stringify(theirs)); // it was saved, and only the answer was lost
  typingRun++;
  hasUnsent = isTyping && (isOwn || isApart || theirs.head === Math.max(before.length, savedRows().length));
  if (!hasUnsent) draw(saved);
  else if (!isOwn) drawBesideTyping(theirs, mine, before.length);
  if (isOwn) return;
  if (isTyping && !hasUnsent) {
    const lost = mine.paragraphs.map(([text]) => text).join("\n");
    tell("lost", `This paragraph was changed ${who} while you typed, and that change was kept. Yours read:\n${lost}`);
  } else {
    const dropped = edit && !isTyping ? " Your last step was not made; please repeat it." : "";
    toast(`The transcript was changed ${who}, and is shown as it is now.${dropped}`);
  }
}

/** Typing that is refused is shown, so that it can be copied. */
function reportRefusal(reason) {
  const letters = (rows) => rows.map(([text]) => text).join("").replaceAll(" ", "");
  const typed = difference(savedRows(), typedRows()).paragraphs.map(([text]) => text).join("\n");
  if (letters(savedRows()) === letters(typedRows())) toast(reason);
  else tell("lost", `${reason} So this was not saved:\n${typed}`);
}

function drawBesideTyping(theirs, mine, count) {
  for (const article of [...main.children]) if (!rowOf(article)[0] && main.children.length > 1) article.remove();
  const shift = main.children.length - count, isBefore = theirs.head < mine.head || mine.head >= count - theirs.tail;
  const paragraphs = saved.slice(theirs.head, saved.length - theirs.tail);
  if (!paragraphs.length && theirs.head + theirs.tail === count) return;
  drawBetween(theirs.head + (isBefore ? 0 : shift), theirs.tail + (isBefore ? shift : 0), paragraphs);
}

const lastSaid = {};

/** Shows a standing message once, so that it stays away when it has been closed. */
function tellOnce(subject, message) {
  if (lastSaid[subject] !== message) tell(subject, (lastSaid[subject] = message));
}

on("answer", ({ tabs, fault, doubt, is_estimated }) => {
  tellOnce("tabs", tabs > 1 ? "This transcript is open in another tab too. Each shows the other's changes." : "");
  tellOnce("file", fault);
  tellOnce("doubt", doubt);
  if (is_estimated) toast("The new words were not timed by their sound, so their times are estimates.");
});
