"""Cheap evidence from the level of the sound, every 10 ms: where nothing happens, and where speech pauses."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints
from wordclock.media.mel import FRAME_RATE, HOP

Flags = NDArray[np.bool_]

STILL_FRAMES = 60  # a sound that stays within STILL_DB for this long is not speech
STILL_DB = 4.0
PAUSE_DB = 10.0  # the least that a pause lies below the speech
CLEAN_DB = 24.0
SHORTEST_PAUSE = 12  # frames; the closure of a stop consonant is shorter


def runs(flags: Flags) -> Ints:
    """The start and stop of every run of True: (runs, 2)."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def frame_at(seconds: float) -> int:
    return max(round(seconds * FRAME_RATE), 0)


def decibels(samples: Floats) -> Floats:
    """Of each frame with its two neighbours."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    power = np.einsum("ij,ij->i", frames, frames) / HOP
    power = np.concatenate([power[:1], power, power[-1:]])
    return 10 * np.log10((power[:-2] + power[1:-1] + power[2:]) / 3 + 1e-11)


def running(extreme: np.ufunc, values: Floats, width: int) -> Floats:
    """The largest or smallest of every `width` values in a row, by doubling."""
    covered = 1
    while covered < width:
        shift = min(covered, width - covered)
        values, covered = extreme(values[:-shift], values[shift:]), covered + shift
    return values


class Loudness:
    def __init__(self, levels: Floats) -> None:
        self.levels = levels  # (2, frames), in decibels: the sound as it is, and with its bass turned down
        self.frames = levels.shape[1]

    @classmethod
    def of(cls, samples: Floats) -> "Loudness":
        return cls(np.stack([decibels(samples), decibels(np.ediff1d(samples, to_end=samples[:1] * 0))]))

    def part(self, start: int, stop: int) -> "Loudness":
        return Loudness(self.levels[:, start:stop])

    @cached_property
    def still(self) -> Flags:
        """Frames in silence or in steady noise, however loud."""
        width = min(STILL_FRAMES, self.frames)
        if not width:
            return np.zeros(0, bool)
        levels = self.levels.T
        steady = (running(np.maximum, levels, width) - running(np.minimum, levels, width) < STILL_DB).all(
            axis=1
        )
        return running(np.maximum, np.pad(steady, width - 1), width).astype(bool)

    @cached_property
    def range(self) -> Floats:
        """The background's level and the speech's, in each band: (2, 2)."""
        moving = self.levels if self.still.all() else self.levels[:, ~self.still]
        floor, speech = (
            np.sort(self.levels)[:, self.frames // 20],
            np.sort(moving)[:, moving.shape[1] * 9 // 10],
        )
        return np.stack([np.maximum(floor, speech - 50), speech])

    @cached_property
    def quiet(self) -> Flags:
        """Frames that are well below the speech."""
        floor, speech = self.range
        depth = speech - floor
        # Steady noise can fill one band, such as rumble or hiss; that band then has no say.
        bands = depth > PAUSE_DB * 1.2
        below = self.levels[bands] < (speech - np.maximum(0.6 * depth, PAUSE_DB))[bands, None]
        return self.still | (below.all(axis=0) & bands.any())

    @cached_property
    def pauses(self) -> Ints:
        found = runs(self.quiet)
        return found[found[:, 1] - found[:, 0] >= SHORTEST_PAUSE]

    @property
    def like_speech(self) -> bool:
        """Whether it has the deep pauses of a clean voice, which music and noise seldom have."""
        floor, speech = self.range
        return bool((speech - floor).max() >= CLEAN_DB)
