"""Every training recording end to end, as it is and through a poor codec, with one table of labels."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.signal import butter, resample_poly, sosfiltfilt

from training.recordings import Recording, read_sound, stretch
from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.phones import PAUSE, PHONES
from wordclock.transcript import SAMPLE_RATE

CODECS = [
    (SAMPLE_RATE, {"format": "OGG", "subtype": "OPUS", "compression_level": 0.985}),
    (SAMPLE_RATE // 2, {"format": "WAV", "subtype": "GSM610"}),
    (SAMPLE_RATE // 2, {"format": "WAV", "subtype": "ULAW"}),
]
Sounds = Mapping[tuple[str, float], NDArray[np.float16]]  # by path and start: (2, samples), clean and coded


@dataclass
class Corpus:
    sounds: NDArray[np.float16]  # (2, samples): clean and coded
    starts: NDArray[np.float64]  # in samples, of every phone and pause; each lasts until the next
    phones: Ints
    words: Ints  # a number of its own for each word; -1 in pauses
    spans: dict[str, tuple[int, int]]  # the samples of each kind of recording


def load_sounds(folder: Path, recordings: Sequence[Recording], seed: int) -> Sounds:
    """Load the recordings of one file, at about the common level."""
    random, whole, sounds = np.random.default_rng(seed), read_sound(folder / recordings[0].path), {}
    for recording in recordings:
        sound = stretch(whole, recording.start, recording.end)
        sound = sound * np.float32(0.04 * 2 ** random.uniform(-1, 1) / (sound.std() + 1e-9))
        sounds[recording.path, recording.start] = np.stack([sound, _coded(sound, random)]).astype(np.float16)
    return sounds


def assemble(kinds: Mapping[str, list[Recording]], sounds: Sounds, random: np.random.Generator) -> Corpus:
    rows, pieces, spans, offset = [(-1.0, PAUSE, -1)], [], {}, 0
    for kind, recordings in kinds.items():
        first = offset
        for recording in (recordings[index] for index in random.permutation(len(recordings))):
            _add_rows(rows, recording, offset)
            silence = np.zeros((2, int(random.choice([0.02, 0.02, 0.3, 1.5]) * SAMPLE_RATE)), np.float16)
            pieces += [sound := sounds[recording.path, recording.start], silence]
            offset += sound.shape[1] + silence.shape[1]
        spans[kind] = first, offset
    starts, phones, words = map(np.array, zip(*rows, (offset + 1e6, PAUSE, -1), strict=True))
    return Corpus(np.concatenate(pieces, axis=1), starts, phones, words, spans)


def _add_rows(rows: list[tuple[float, int, int]], recording: Recording, offset: int) -> None:
    first_word = len(rows)
    for phone in recording.phones:
        start = offset + phone.start * SAMPLE_RATE
        if start < rows[-1][0] + 1:
            start = rows.pop()[0]
        rows.append((start, PHONES.index(phone.name), first_word + phone.word))
        rows.append((max(offset + phone.end * SAMPLE_RATE, start + 1), PAUSE, -1))


def _coded(sound: Floats, random: np.random.Generator) -> Floats:
    rate, settings = CODECS[random.integers(len(CODECS))]
    sent, file = resample_poly(sound, rate, SAMPLE_RATE), io.BytesIO()
    if rate < SAMPLE_RATE and random.uniform() < 0.7:  # a telephone's band
        band = random.uniform(150, 350), random.uniform(3200, 3800)
        sent = sosfiltfilt(butter(4, band, "bandpass", fs=rate, output="sos"), sent)
    soundfile.write(file, sent.clip(-1, 1), rate, **settings)
    file.seek(0)
    received = resample_poly(soundfile.read(file, dtype="float32")[0], SAMPLE_RATE, rate)
    return np.pad(received, (0, len(sound)))[: len(sound)]
