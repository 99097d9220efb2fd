"""The recordings on which word times are scored, built from the data folder."""

import subprocess
import wave
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from recordings import Recording, TimedWord, load_set
from scipy.signal import butter, fftconvolve, sosfiltfilt

from wordclock.storage import replacing

RATE = 16_000
NOISE_BELOW_SPEECH_DB = 10
REVERBERATION = 0.5  # seconds in which a room's echo falls by 60 dB
ECHO_BELOW_SPEECH_DB = 3
TELEPHONE_BAND = 300, 3400  # Hz

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class Passage:
    samples: Samples
    paragraphs: list[tuple[str, list[TimedWord]]]  # each speaker's text, and its words on the joined clock
    language: str | None


def read_samples(path: Path) -> Samples:
    """Decode to 16 kHz mono without wordclock's own reader, so that its faults cannot hide."""
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(str(path)) as media:
        frames = [part for frame in (*media.decode(audio=0), None) for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames], dtype=np.float32)


def joined(folder: str, pattern: str, data: Path) -> Passage:
    """Join the recordings end to end, since lone short sentences would hide errors at pauses."""
    recordings = load_set(data / folder, pattern)
    pieces: list[Samples] = []
    paragraphs = []
    for _, sentences in groupby(recordings, key=lambda recording: recording.speaker):
        lines, words = [], []
        for sentence in sentences:
            offset = sum(map(len, pieces)) / RATE
            lines.append(sentence.text)
            for word in sentence.words:
                words.append(
                    TimedWord(word=word["word"], start=word["start"] + offset, end=word["end"] + offset)
                )
            pieces.append(read_samples(sentence.path))
        paragraphs.append(("\n".join(lines), words))
    return Passage(np.concatenate(pieces), paragraphs, recordings[0].language)


timit = partial(joined, "timit", "*")


def noisy_timit(noise_name: str, data: Path) -> Passage:
    """Mix TIMIT with looped noise, whose level is set against the words alone, not the pauses."""
    clean = timit(data)
    words = [word for _, words in clean.paragraphs for word in words]
    speech = np.concatenate([clean.samples[round(w["start"] * RATE) : round(w["end"] * RATE)] for w in words])
    [source] = load_set(data / "non-speech", f"{noise_name}.*")
    noise = np.resize(read_samples(source.path), len(clean.samples))
    gain = speech.std() / noise.std() * 10 ** (-NOISE_BELOW_SPEECH_DB / 20)
    return replace(clean, samples=clean.samples + gain * noise)


def telephone_timit(codec: str, data: Path) -> Passage:
    """Send TIMIT through a telephone's band, 300 to 3,400 Hz, and a codec. Neither delays it."""
    clean = timit(data)
    band = sosfiltfilt(butter(4, TELEPHONE_BAND, "bandpass", fs=RATE, output="sos"), clean.samples)
    raw, coded = f"-f f32le -ar {RATE} -ac 1", f"-f {'gsm' if codec == 'libgsm' else 'mulaw'} -ar 8000"
    sound = (band * 0.5 / np.abs(band).max()).astype(np.float32).tobytes()
    for step in f"{raw} -i - -c:a {codec} {coded}", f"{coded} -i - {raw}":
        sound = subprocess.check_output(f"ffmpeg -v error {step} -".split(), input=sound)
    return replace(clean, samples=np.frombuffer(sound, np.float32))


def echoing_timit(data: Path) -> Passage:
    """Add a room's echo, which begins 5 ms after the direct sound."""
    clean, times = timit(data), np.arange(round(1.5 * REVERBERATION * RATE)) / RATE
    echo = (
        np.random.default_rng(0).normal(size=len(times)) * 1000 ** (-times / REVERBERATION) * (times > 0.005)
    )
    echo *= 10 ** (-ECHO_BELOW_SPEECH_DB / 20) / np.linalg.norm(echo)
    return replace(clean, samples=clean.samples + fftconvolve(clean.samples, echo)[: len(clean.samples)])


def edited_timit(data: Path) -> Passage:
    """Return TIMIT with a script that lacks the third speaker and has a paragraph that nobody says."""
    passage = timit(data)
    unspoken = " ".join(load_set(data / "talks")[0].text.split()[:80])
    kept = passage.paragraphs[:2] + passage.paragraphs[3:]
    return replace(passage, paragraphs=[*kept[:-2], (unspoken, []), *kept[-2:]])


CASES: dict[str, Callable[[Path], Passage]] = {
    "timit": timit,
    "ljspeech": partial(joined, "ljspeech", "*"),
    "timit-jazz": partial(noisy_timit, "music_jazz"),
    "timit-cafe": partial(noisy_timit, "noise_coffee-shop"),
    "timit-g711": partial(telephone_timit, "pcm_mulaw"),
    "timit-gsm": partial(telephone_timit, "libgsm"),
    "timit-room": echoing_timit,
    "timit-edited": edited_timit,
    "mandarin": partial(joined, "languages/zh", "thchs_*"),
    "song": partial(joined, "song", "*"),
    **{name: partial(joined, "singing", f"{name}.*") for name in ("de-bonne-humeur", "miedo", "seculaire")},
}


def write_wav(path: Path, samples: Samples) -> None:
    scale = 32767 / max(1.0, float(np.abs(samples).max()))
    with replacing(path) as scratch, wave.open(str(scratch), "wb") as file:
        file.setparams((1, 2, RATE, len(samples), "NONE", ""))
        file.writeframes((samples * scale).round().astype("<i2").tobytes())


def build_case(name: str, data: Path, work: Path) -> Recording:
    return written_case(name, CASES[name](data), work)


def written_case(name: str, passage: Passage, work: Path) -> Recording:
    """Write the case as a WAV file. The result's `text` is the script and its `words` are the truth."""
    path = work / "cases" / f"{name}.wav"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wav(path, passage.samples)
    text = "\n\n".join(text for text, _ in passage.paragraphs)
    words = [word for _, words in passage.paragraphs for word in words]
    return Recording(path, text, passage.language, None, len(passage.samples) / RATE, words)
