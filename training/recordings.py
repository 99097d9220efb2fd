"""Recordings with the time of every phone, and how they are kept on disk."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.signal import resample_poly

from wordclock.backends.base import Floats
from wordclock.transcript import SAMPLE_RATE


class Phone(NamedTuple):
    name: str  # one of `PHONES`
    word: int  # index into the recording's words
    start: float
    end: float


@dataclass
class Recording:
    path: str  # of the sound, from the data folder or the work folder
    speaker: str
    start: float  # of the stretch within the file; phone times count from here
    end: float
    words: list[str]
    phones: list[Phone]


def read_sound(path: Path) -> Floats:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_poly(samples.mean(axis=1), SAMPLE_RATE, rate).astype(np.float32)


def stretch(samples: Floats, start: float, end: float) -> Floats:
    return samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


def save_recordings(recordings: list[Recording], path: Path) -> None:
    path.write_text(json.dumps([vars(recording) for recording in recordings]))


def load_recordings(path: Path) -> list[Recording]:
    rows = json.loads(path.read_text())
    return [Recording(**{**row, "phones": [Phone(*phone) for phone in row["phones"]]}) for row in rows]
