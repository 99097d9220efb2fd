// Talking to the server, one request at a time. Typing shows at once and is sent behind; other edits wait.

const TAB = crypto.randomUUID();
const POLL = 1000; // ms between two looks for changes from elsewhere, and between two tries to save
const NO_SERVER = "The editor's server does not answer. Keep this tab open and run wordclock edit again: it goes on from here.";

let version = "", saved = []; // the file's, as last heard of
let hasUnsent = false, isComposing = false;
let typingRun = 0; // typing with one number is one step to undo
let isBusy = false, hasFailed = false;
const waiting = []; // functions to run, in order, when all that came before them is saved
const unanswered = new Set(); // typing that was sent, and may have been saved

async function ask(name, request, options = {}) {
  const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request), ...options };
  const response = await fetch(name, init).catch(() => Promise.reject(new Error(NO_SERVER)));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const isSameParagraph = (a, b) => a[0] === b[0] && a[1] === b[1];
const savedRows = () => saved.filter((each) => each.text).map(({ text, speaker }) => [text, speaker]);
const rowOf = (article) => about(article, "row", () => [paragraphOf(article).textContent.replace(/ +/g, " ").trim(), speakerOf(article)]);
const typedRows = () => [...main.children].map(rowOf).filter(([text]) => text);

function difference(old, now) {
  const { head, tail } = sharedEnds(old, now, isSameParagraph);
  return { head, tail, paragraphs: now.slice(head, now.length - tail) };
}

/** Sends an edit, or none, and takes in what has changed. Returns whether the edit was made. */
async function exchange(edit) {
  const answer = await ask("edit", { tab: TAB, version, edit }), before = savedRows(), isFirst = !version;
  saved = [...saved.slice(0, answer.head), ...answer.articles.map(savedParagraph), ...saved.slice(saved.length - answer.tail)];
  version = answer.version;
  if (hasFailed) announce("return");
  hasFailed = false;
  announce("answer", answer);
  if (isFirst) draw(saved);
  else if ("author" in answer) takeOthersChanges(before, answer.author, edit);
  else if (answer.refusal) {
    hasUnsent = false;
    reportRefusal(answer.refusal);
    draw(saved);
  }
  unanswered.clear();
  if (answer.articles.length || answer.head + answer.tail < before.length) announce("saved");
  return !answer.refusal && !("author" in answer);
}

/** Draws what is saved, unless that would take away a space or an empty line that is being typed at. */
function drawSaved() {
  if (hasUnsent || isComposing || !saved.length) return;
  const isTypedAt = !drawnFrom(main.children[selected().end.at]);
  const isSame = main.children.length === saved.length && saved.every(({ text }, at) => text === textAt(at));
  if (isSame || !isTypedAt) draw(saved);
}

async function sendTyping() {
  const change = difference(savedRows(), typedRows());
  hasUnsent = false;
  unanswered.add(JSON.stringify(change));
  try {
    await exchange({ name: "type", ...change, run: typingRun });
  } catch (error) {
    hasUnsent = true;
    throw error;
  }
}

async function work(first) {
  if (isBusy) return;
  isBusy = true;
  try {
    if (first && !hasUnsent) await first();
    while (version && (waiting.length || (hasUnsent && !isComposing))) {
      showSaving();
      if (hasUnsent) await sendTyping();
      else await waiting[0]().finally(() => waiting.shift());
      drawSaved();
    }
    tell("saving", "");
  } catch (error) {
    hasFailed = true;
    // What was typed stays on the page, and is sent again. Other edits are dropped, and have to be asked for again.
    for (const job of waiting.splice(0)) job.ifUnsaved?.();
    if ($("#notice-saving span")?.textContent !== error.message) tell("saving", error.message);
  }
  isBusy = false;
  showSaving();
}

function showSaving() {
  const isPending = hasUnsent || waiting.length;
  $("#saved").textContent = hasFailed ? (isPending ? "Not saved" : "Offline") : isPending ? "Saving…" : "Saved";
  $("#saved").classList.toggle("failed", hasFailed);
}

/** Runs a function once everything is saved and drawn as it is saved. */
function whenSaved(job) {
  waiting.push(async () => {
    draw(saved);
    typingRun++;
    await job();
  });
  work();
}

/** Makes an edit from within `whenSaved`. */
async function change(edit) {
  const isMade = await exchange(edit);
  draw(saved);
  return isMade;
}

/** Runs a function that changes the text on the page: now, unless an edit that came before it is under way. */
function inTurn(typing) {
  const run = () => {
    typing();
    hasUnsent = true;
  };
  if (!waiting.length) run();
  else if (waiting.at(-1).keys && waiting.length > 1) waiting.at(-1).keys.push(run);
  else {
    const keys = [run], all = () => keys.splice(0).forEach((key) => key());
    waiting.push(Object.assign(async () => all(), { keys, ifUnsaved: all }));
  }
  work();
  showSaving();
}

const look = () => work(() => exchange());
setInterval(look, POLL);
addEventListener("focus", look);
addEventListener("beforeunload", (event) => (hasUnsent || waiting.length || unanswered.size) && event.preventDefault());
addEventListener("pagehide", () => ask("close", { tab: TAB }, { keepalive: true }).catch(() => {}));
on("caret", () => unanswered.size || drawSaved());
