// Finding the recording, and checking that it is the transcript's.

const chooser = $("#chooser");
const LENGTH_SLACK = 1.5; // seconds by which a browser may misjudge a recording's length
const LARGEST_HASHED = 2 ** 28; // bytes, since the browser has to hold them all

let chosenFile = null;

function offerChooser(reason) {
  chooser.firstElementChild.textContent = `${reason} Choose it, or a copy:`;
  chooser.hidden = false;
}

function reportMissing() {
  if (player.readyState) {
    return tell("recording", `The browser stopped playing the sound. It says: ${player.error.message}`);
  }
  const name = recording.is_copy ? decodeURIComponent(recording.sound.split("/").at(-1)) : recording.name;
  if (chosenFile) offerChooser(`This browser cannot play ${chosenFile.name}. The page needs ${name || "the recording"}.`);
  else offerChooser(`${name || "The recording"} was not found, or this browser cannot play it.`);
}

async function isTranscribed(file) {
  if (!recording.sha256 || file.size > LARGEST_HASHED || !crypto.subtle) return null;
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("") === recording.sha256;
}

async function checkRecording() {
  const name = chosenFile?.name ?? recording.name, excess = player.duration - recording.duration;
  const isSame = chosenFile && (await isTranscribed(chosenFile));
  chooser.hidden = true;
  tell("recording", "");
  // Another tool's transcript may end with its last word, long before the recording does.
  if (!isSame && (excess < -LENGTH_SLACK || (recording.sha256 && excess > LENGTH_SLACK && excess < Infinity))) {
    const lengths = `lasts ${clock(player.duration)}, but ${chosenFile && recording.name ? recording.name : "the transcript's recording"}`;
    offerChooser(`This is not the right recording: ${name} ${lengths} lasts ${clock(recording.duration)}.`);
  } else if (isSame && recording.is_copy) {
    tell("recording", `Browsers do not play ${name} exactly, so a jump may miss its word. The copy of its sound is exact.`);
  } else if (isSame === false && !recording.sound.endsWith(encodeURIComponent(name))) {
    tell("recording", `${name} has the right length, but it is not the very file that was transcribed.`);
  }
}

player.addEventListener("error", reportMissing);
player.addEventListener("loadedmetadata", checkRecording);
if (player.error || !player.src) reportMissing();
else if (player.readyState) checkRecording();

chooser.addEventListener("change", ({ target }) => {
  if (!target.files.length) return;
  [chosenFile] = target.files;
  player.src = URL.createObjectURL(chosenFile);
  player.currentTime = position;
  main.focus({ preventScroll: true });
});
