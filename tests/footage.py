"""Recordings in which every frame shows its number and every moment has its own sound, with transcripts."""

import hashlib
import json

import av
import numpy as np
from recordings import ffmpeg
from scipy.signal import butter, correlate, sosfilt
from speech import RATE, write_wav

from wordclock.media import open_audio
from wordclock.media.picture import picture_of

BITS, BAR = 16, 4
NUMBERED = f"format=gray,geq=lum=255*mod(floor(N/pow(2\\,floor(X/{BAR})))\\,2),format=yuv420p"


def record(folder, name, encoding="", seconds=8, rate="25", size="64x32", filters="", words=None):
    """A recording with its JSON. Without `rate` it has no picture. Every third word is struck out."""
    noise = np.random.default_rng(0).normal(0, 0.3, seconds * RATE)
    write_wav(folder / "noise.wav", sosfilt(butter(4, 1500, fs=RATE, output="sos"), noise))
    picture = f"-f lavfi -i color=s={size}:r={rate}:d={seconds},{NUMBERED}{filters}" if rate else ""
    path = ffmpeg(folder, f"{picture} -i noise.wav {encoding} {name}")
    save_transcript(path, words or even_words(seconds), seconds)
    return path


def even_words(seconds):
    """Words of uneven lengths, some of which touch, as (text, start, end, fields)."""
    rng, words, time = np.random.default_rng(1), [], 0.2
    while (end := round(time + rng.uniform(0.15, 0.3), 3)) < seconds - 0.2:
        words.append((f"w{len(words)}", time, end, {"struck": True} if len(words) % 3 == 1 else {}))
        time = round(end + rng.choice([0, 0, 0.03, 0.2]), 3)
    return words


def save_transcript(recording, words, seconds, language="en", space=" ", **more):
    listed = [
        {"word": space + text, "start": start, "end": end, "probability": 0.9, **dict(*fields)}
        for text, start, end, *fields in words
    ]
    segments = [
        {
            "start": own[0]["start"],
            "end": own[-1]["end"],
            "text": "".join(w["word"] for w in own),
            "words": own,
        }
        for own in (listed[first : first + 12] for first in range(0, len(listed), 12))
    ]
    with recording.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    provenance = {"audio_sha256": sha256, "task": "transcribe", "options": {"verbatim": True}}
    content = {"format_version": 1, "language": language, "duration": seconds, "segments": segments}
    recording.with_suffix(".json").write_text(json.dumps(content | {"provenance": provenance} | more))


def words_of(transcript):
    return [word for segment in transcript["segments"] for word in segment["words"]]


def sound_of(path, track=None):
    return np.hstack(list(open_audio(path, track).blocks()))


def frames_of(path):
    """The time of each frame on the transcript's clock, and the number that it shows."""
    origin, frames = open_audio(path).origin(), []
    with av.open(f"file:{path}") as container:
        for frame in container.decode(picture_of(container)):
            bars = frame.to_ndarray(format="gray")[8, BAR // 2 :: BAR][:BITS] > 128
            frames.append((frame.time - origin, bars @ 2 ** np.arange(BITS)))
    times, numbers = np.array(frames).T
    return np.sort(times), numbers.astype(int)


def lateness(before, after, old, new):
    """Seconds by which the sound of a word in `after` comes later than its `new` times say."""
    part = before[round((old["start"] + 0.02) * RATE) : round((old["end"] - 0.02) * RATE)]
    reach, first = RATE // 10, round((new["start"] + 0.02) * RATE)
    around = np.pad(after, 2 * reach)[first + reach : first + 3 * reach + len(part)]
    return (np.argmax(correlate(around, part, "valid")) - reach) / RATE


def errors(source, result, has_picture=True):
    """For each kept word, how far its sound and its picture are from where the new transcript puts it."""
    old = {word["word"]: word for word in words_of(json.loads(source.with_suffix(".json").read_text()))}
    pairs = [(old[word["word"]], word) for word in words_of(result.transcript)]
    before, after = sound_of(source), sound_of(result.media)
    shifts = [(a["start"] + a["end"] - b["start"] - b["end"]) / 2 for a, b in pairs]
    sound = np.array([lateness(before, after, *pair) for pair in pairs])
    if not has_picture:
        return sound, sound
    (old_times, old_numbers), (times, numbers) = frames_of(source), frames_of(result.media)
    shown_at, picture = dict(zip(old_numbers, old_times, strict=True)), []
    for (_, word), shift in zip(pairs, shifts, strict=True):
        inside = (times > word["start"] + 0.03) & (times < word["end"] - 0.03)
        picture += [t + shift - shown_at[n] for t, n in zip(times[inside], numbers[inside], strict=True)]
    return sound, np.array(picture)
