// The picture. Where the sound comes from a copy, the recording itself plays beside it, muted and in step.

const picture = $("#picture");
const DRIFT = 0.2; // seconds that a playing picture may be off before it is sent after the sound
const CATCHING_UP = 0.1; // the share of its speed by which it makes up for less
const FRAME = 0.02;

let pictureStart = null; // its own time at the transcript's 0, which is not 0 in every browser

function showPicture(video) {
  video.hidden = !video.videoWidth || Boolean(video.error);
  if (!video.hidden || !recording.codec) return;
  const kind = recording.codec.toUpperCase();
  const why = video.error ? `was not found, or this browser cannot show its ${kind} picture` : `has a ${kind} picture, which this browser cannot show`;
  tell("picture", `${recording.name} ${why}. The sound plays without it.`);
}

function keepPictureInStep() {
  if (pictureStart === null || picture.hidden) return;
  if (player.paused) picture.pause();
  else if (picture.paused && !picture.ended) picture.play().catch(() => {});
  if (picture.seeking) return;
  const wanted = Math.min(pictureStart + player.currentTime, pictureStart + picture.duration);
  const lag = wanted - picture.currentTime, isOff = Math.abs(lag) > FRAME;
  if (Math.abs(lag) > (player.paused ? FRAME : DRIFT) && !(picture.ended && lag > 0)) picture.currentTime = wanted;
  else picture.playbackRate = player.playbackRate * (1 + (isOff ? Math.sign(lag) * CATCHING_UP : 0));
}

if (recording.picture) {
  picture.addEventListener("error", () => showPicture(picture));
  picture.addEventListener("loadeddata", () => {
    pictureStart ??= picture.currentTime;
    showPicture(picture);
    keepPictureInStep();
  });
  picture.addEventListener("seeked", () => player.paused && keepPictureInStep());
  for (const name of ["play", "pause", "seeking", "timeupdate"]) player.addEventListener(name, keepPictureInStep);
  picture.src = recording.picture;
} else {
  player.addEventListener("loadedmetadata", () => showPicture(player));
  if (player.readyState) showPicture(player);
}
