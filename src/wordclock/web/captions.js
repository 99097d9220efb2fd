// Sends the microphone to /v1/realtime, and shows the words that come back.
const TRANSCRIPTION = "conversation.item.input_audio_transcription";
const PARAGRAPH_PAUSE_MS = 1200;
const WORTH_REPORTING = 2; // seconds of lag
const $ = (id) => document.getElementById(id);

const paragraphs = new Map(); // by item
const partial = Object.assign(document.createElement("span"), { className: "partial", ariaHidden: "true" });
let stop = null; // ends the session that is running

function say(text, failed = false) {
  if ($("status").textContent !== text) $("status").textContent = text;
  $("status").classList.toggle("failed", failed);
}

function paragraph(item) {
  if (!paragraphs.has(item)) {
    paragraphs.set(item, $("captions").appendChild(Object.assign(document.createElement("p"), { dir: "auto" })));
  }
  return paragraphs.get(item);
}

function show(event) {
  const view = $("captions");
  const isFollowing = view.scrollHeight - view.scrollTop - view.clientHeight < 80;
  if (event.type === `${TRANSCRIPTION}.delta`) {
    partial.remove();
    paragraph(event.item_id).append(event.delta);
    $("save").disabled = false;
  } else if (event.words.length) {
    partial.textContent = event.words.map((word) => word.word).join("");
    paragraph(event.item_id).append(partial);
  } else {
    partial.remove();
  }
  if (isFollowing) view.scrollTop = view.scrollHeight;
  if (stop) say(event.lag >= WORTH_REPORTING ? `${Math.round(event.lag)} s behind` : "Listening");
}

function base64(samples) {
  return btoa(String.fromCharCode(...new Uint8Array(samples.buffer)));
}

function decibels(samples) {
  return 20 * Math.log10(samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 1) / 32768);
}

async function checkKey(key) {
  const answer = await fetch("v1/models", { headers: key ? { Authorization: `Bearer ${key}` } : {} });
  if (answer.status !== 401) return;
  $("key-label").hidden = false;
  $("key").focus();
  throw new Error(key ? "That is not this server's key." : "This server needs its API key.");
}

async function openMicrophone() {
  if (!navigator.mediaDevices) throw new Error("A browser offers the microphone only on localhost or over HTTPS.");
  // Noise suppression is made for ears, and takes away sounds that the model needs.
  const stream = await navigator.mediaDevices.getUserMedia({
    audio: { echoCancellation: false, noiseSuppression: false },
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("microphone.js");
  const node = new AudioWorkletNode(context, "microphone", { channelCount: 1, channelCountMode: "explicit" });
  context.createMediaStreamSource(stream).connect(node).connect(context.destination);
  const [track] = stream.getAudioTracks();
  const close = () => {
    track.stop();
    node.port.onmessage = null;
    if (context.state !== "closed") context.close();
    $("level").value = $("level").min;
  };
  return { port: node.port, rate: context.sampleRate, track, close };
}

function settings(rate) {
  const input = {
    format: { type: "audio/pcm", rate },
    transcription: { language: $("language").value.trim() || null },
    turn_detection: { type: "server_vad", silence_duration_ms: PARAGRAPH_PAUSE_MS },
  };
  return { type: "transcription", audio: { input }, include: ["item.input_audio_transcription.partial"] };
}

// Resolves when the session has ended, after its last words.
function caption(microphone, key) {
  const url = new URL("v1/realtime?intent=transcription", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  // A browser cannot set a WebSocket's headers, so the key goes where OpenAI's clients put it.
  const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  const socket = new WebSocket(url, ["realtime", ...(key ? [`openai-insecure-api-key.${escaped}`] : [])]);
  const send = (event) => socket.send(JSON.stringify(event));
  let sent = 0; // samples

  function begin() {
    microphone.port.onmessage = ({ data }) => {
      send({ type: "input_audio_buffer.append", audio: base64(data) });
      sent += data.length;
      $("level").value = decibels(data);
    };
    stop = microphone.track.onended = () => {
      stop = null;
      microphone.close();
      $("start").disabled = true;
      send({ type: "input_audio_buffer.commit" });
    };
    Object.assign($("start"), { textContent: "Stop", disabled: false });
    say("Listening");
  }

  return new Promise((resolve, reject) => {
    socket.onopen = () => send({ type: "session.update", session: settings(microphone.rate) });
    socket.onclose = () => reject(new Error(sent ? "The connection was lost." : "The server is full, or refused."));
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (event.type === "session.updated") begin();
      else if (event.error?.code === "input_audio_buffer_commit_empty") resolve();
      else if (event.error) reject(new Error(event.error.message));
      else if (event.type === `${TRANSCRIPTION}.completed`) event.ends_buffer && resolve();
      else if (event.words) show(event);
    };
  }).finally(() => socket.close());
}

$("controls").onsubmit = async (event) => {
  event.preventDefault();
  if (stop) return stop();
  let microphone;
  $("start").disabled = $("language").disabled = true;
  try {
    await checkKey($("key").value);
    microphone = await openMicrophone();
    await caption(microphone, $("key").value);
    say("Stopped");
  } catch (error) {
    say(error.name === "NotAllowedError" ? "The microphone was not allowed." : error.message, true);
  } finally {
    stop = null;
    microphone?.close();
    partial.remove();
    $("language").disabled = false;
    Object.assign($("start"), { textContent: "Start", disabled: false });
  }
};

$("save").onclick = () => {
  const finalText = (p) => [...p.childNodes].map((node) => (node === partial ? "" : node.textContent)).join("");
  const lines = [...paragraphs.values()].map(finalText).filter(Boolean);
  const href = URL.createObjectURL(new Blob([`${lines.join("\n")}\n`], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: "captions.txt" }).click();
  URL.revokeObjectURL(href);
};
