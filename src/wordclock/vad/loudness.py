"""Cheap evidence from the level of the sound, every 10 ms: where nothing happens, and where speech pauses."""

from functools import cached_property, partial

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import FRAME_RATE, HOP
from wordclock.vad.flags import Flags, runs
from wordclock.vad.levelling import FaintStretch, faint_stretches, gain_curve

STILL_FRAMES = 60  # a sound that stays within STILL_DB for this long is steady
STILL_DB = 4.0
SILENT_DB = -90.0  # the last bit of 16
BACKGROUND_DB = 20.0
PAUSE_DB = 10.0  # the least that a pause lies below the speech
CLEAN_DB = 24.0
RUMBLE_TILT_DB = 22.0  # of the plain band over the treble one, for a sound below 200 Hz
SHORTEST_PAUSE = 12  # frames; the closure of a stop consonant is shorter


def frame_at(seconds: float) -> int:
    return round(seconds * FRAME_RATE) if seconds > 0 else 0


# These are compiled because on a GPU a window has a few milliseconds of Python in all, whatever the thread.
@partial(cached, fastmath=True)
def powers(samples: Floats) -> Floats:
    """Of the samples and of their differences, in each frame with its two neighbours: (2, frames)."""
    frames = len(samples) // HOP
    found = np.zeros((2, frames), np.float32)
    for frame in range(frames):
        own = samples[frame * HOP : frame * HOP + HOP + 1]
        plain = treble = np.float32(0)
        for i in range(HOP):
            plain += own[i] * own[i]
        for i in range(len(own) - 1):
            treble += (own[i + 1] - own[i]) * (own[i + 1] - own[i])
        for near in (max(frame - 1, 0), frame, min(frame + 1, frames - 1)):
            found[0, near] += plain / (3 * HOP)
            found[1, near] += treble / (3 * HOP)
    return found


@cached
def steady_frames(levels: Floats, width: int) -> Flags:
    """Those in any `width` frames in a row over which both levels stay within STILL_DB."""
    found = np.zeros(levels.shape[1], np.bool_)
    for first in range(len(found) - width + 1):
        steady = True
        for band in range(2):
            low = high = levels[band, first]
            frame = first
            while steady and frame < first + width:
                low, high = min(low, levels[band, frame]), max(high, levels[band, frame])
                steady, frame = high - low < STILL_DB, frame + 1
        for frame in range(first, first + width * steady):
            found[frame] = True
    return found


USUAL_LEVEL = -26.0  # dB; of speech as the networks met it in training
QUIET_LEVEL = -40.0


class Loudness:
    def __init__(self, levels: Floats) -> None:
        self.levels = levels  # (2, frames), in decibels: the sound as it is, and with its bass turned down
        self.frames = levels.shape[1]

    @classmethod
    def of(cls, samples: Floats) -> "Loudness":
        # One layout and flag, or Numba would compile the kernel for each.
        readable = np.ascontiguousarray(samples, np.float32).view()
        readable.flags.writeable = False
        return cls(10 * np.log10(powers(readable) + np.float32(1e-11)))

    def part(self, start: int, stop: int) -> "Loudness":
        return self if start == 0 and stop >= self.frames else Loudness(self.levels[:, start:stop])

    @cached_property
    def steady(self) -> Flags:
        return steady_frames(np.ascontiguousarray(self.levels), min(STILL_FRAMES, max(self.frames, 1)))

    @cached_property
    def silent(self) -> Flags:
        """Frames that hold next to no signal, so that nothing can lie beneath them."""
        return self.steady & (self.levels[0] < SILENT_DB)

    @cached_property
    def still(self) -> Flags:
        """Frames in silence, or in steady noise far below the loudest sound. Louder noise can hide speech."""
        return self.silent | (
            self.steady & (self.levels[0] < self.levels[0].max(initial=-200) - BACKGROUND_DB)
        )

    @cached_property
    def range(self) -> Floats:
        """The background's level and the speech's, in each band: (2, 2)."""
        moving = self.levels if self.steady.all() else self.levels.compress(~self.steady, axis=1)
        floor, speech = (
            np.sort(self.levels)[:, self.frames // 20],
            np.sort(moving)[:, moving.shape[1] * 9 // 10],
        )
        return np.array([np.maximum(floor, speech - 50), speech])

    @cached_property
    def faint_stretches(self) -> list[FaintStretch]:
        return faint_stretches(self.levels, self.steady)

    @cached_property
    def quiet(self) -> Flags:
        """Frames that are well below the speech. What may be a faint voice counts as if it were turned up."""
        floor, speech = self.range
        depth, levels = speech - floor, self.levels + gain_curve(self.faint_stretches, self.frames)
        # Steady noise can fill one band, such as rumble or hiss; that band then has no say.
        bands = depth > PAUSE_DB * 1.2
        below = levels[bands] < (speech - np.maximum(0.6 * depth, PAUSE_DB))[bands, None]
        return self.still | (below.all(axis=0) & bands.any())

    @cached_property
    def pauses(self) -> Ints:
        found = runs(self.quiet)
        return found[found[:, 1] - found[:, 0] >= SHORTEST_PAUSE]

    def audible(self, samples: Floats) -> Floats:
        """Return the samples, turned up if they are very quiet. No network works well so far down."""
        level = self.range[1, 0]
        return samples * np.float32(10 ** ((USUAL_LEVEL - level) / 20)) if level < QUIET_LEVEL else samples

    def without_rumble(self, samples: Floats) -> Floats:
        """Return the samples, less their deep bass if that drowns the rest. It hides speech from the VAD."""
        (floor, treble_floor), (speech, _) = self.range
        if floor - treble_floor < RUMBLE_TILT_DB or speech - floor >= CLEAN_DB:
            return samples
        return samples - np.convolve(samples, np.full(HOP + 1, 1 / (HOP + 1), np.float32), "same")

    @property
    def like_speech(self) -> bool:
        """Whether it has the deep pauses of a clean voice, which music and noise seldom have."""
        floor, speech = self.range
        return bool((speech - floor).max() >= CLEAN_DB)
