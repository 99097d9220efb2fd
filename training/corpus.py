"""Every training recording end to end, as it is and through a poor codec, with one table of labels."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy.signal import resample_poly

from training.ipa import ARPABET
from training.recordings import Recording, read_sound, stretch
from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.phones import PAUSE
from wordclock.transcript import SAMPLE_RATE

CODECS = [
    (SAMPLE_RATE, {"format": "OGG", "subtype": "OPUS", "compression_level": 0.985}),
    (SAMPLE_RATE // 2, {"format": "WAV", "subtype": "GSM610"}),
    (SAMPLE_RATE // 2, {"format": "WAV", "subtype": "ULAW"}),
]


@dataclass
class Corpus:
    sounds: Floats  # (2, samples): clean and coded
    starts: NDArray[np.float64]  # in samples, of every phone and pause; each lasts until the next
    phones: Ints
    words: Ints  # a number of its own for each word; -1 in pauses


def assemble(recordings: list[Recording], data: Path, work: Path, random: np.random.Generator) -> Corpus:
    paths = {r.path: (work if r.speaker == "synthetic" else data) / r.path for r in recordings}
    recordings = [recordings[index] for index in random.permutation(len(recordings))]
    with ThreadPoolExecutor() as pool:
        sounds = dict(zip(paths, pool.map(read_sound, paths.values()), strict=True))
        clean = [_levelled(stretch(sounds[r.path], r.start, r.end), random) for r in recordings]
        coded = list(pool.map(_coded, clean, random.integers(len(CODECS), size=len(clean))))
    rows, offset = [(0.0, PAUSE, -1)], 0
    for recording, sound in zip(recordings, clean, strict=True):
        first_word = len(rows)
        for phone in recording.phones:
            start = offset + phone.start * SAMPLE_RATE
            if start < rows[-1][0] + 1:
                start = rows.pop()[0]
            rows.append((start, ARPABET.index(phone.name), first_word + phone.word))
            rows.append((max(offset + phone.end * SAMPLE_RATE, start + 1), PAUSE, -1))
        offset += len(sound)
    starts, phones, words = map(np.array, zip(*rows, (offset + 1e9, PAUSE, -1), strict=True))
    return Corpus(np.stack([np.concatenate(clean), np.concatenate(coded)]), starts, phones, words)


def _levelled(sound: Floats, random: np.random.Generator) -> Floats:
    """Scale the sound to about the common level, and now and then add digital silence after it."""
    silence = int(random.choice([0.02, 0.02, 0.3, 1.5]) * SAMPLE_RATE)
    return np.pad(sound * np.float32(0.04 * 2 ** random.uniform(-1, 1) / sound.std()), (0, silence))


def _coded(sound: Floats, codec: int) -> Floats:
    rate, settings = CODECS[codec]
    file = io.BytesIO()
    soundfile.write(file, resample_poly(sound, rate, SAMPLE_RATE).clip(-1, 1), rate, **settings)
    file.seek(0)
    return resample_poly(soundfile.read(file, dtype="float32")[0], SAMPLE_RATE, rate)[: len(sound)]
