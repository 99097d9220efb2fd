"""Cheap evidence from the level of the sound, every 10 ms: where nothing happens, and where speech pauses."""

from functools import cached_property, partial

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import FRAME_RATE, HOP
from wordclock.vad.flags import Flags, runs
from wordclock.vad.levelling import faint_gains
from wordclock.vad.ranks import ranked, without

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
def steady_frames(levels: Floats) -> Flags:
    """Those in any STILL_FRAMES in a row over which both levels stay within STILL_DB."""
    frames = levels.shape[1]
    width, found, until = min(STILL_FRAMES, max(frames, 1)), np.zeros(frames, np.bool_), 0
    plain, treble = _spreads(levels[0], width), _spreads(levels[1], width)
    for frame in range(frames):
        if frame < len(plain) and plain[frame] < STILL_DB and treble[frame] < STILL_DB:
            until = frame + width
        found[frame] = frame < until
    return found


@cached
def _spreads(levels: Floats, width: int) -> Floats:
    """The highest less the lowest of every `width` frames in a row. Each round doubles the frames."""
    low, high, covered = levels, levels, 1
    while covered < width:
        step = min(covered, width - covered)
        low, high = np.minimum(low[:-step], low[step:]), np.maximum(high[:-step], high[step:])
        covered += step
    return high - low


@cached
def still_frames(plain: Floats, steady: Flags) -> tuple[Flags, Flags]:
    """Return the silent frames and the still ones."""
    silent, still = steady.copy(), steady.copy()
    background = ranked(plain, len(plain) - 1) - np.float32(BACKGROUND_DB)
    for frame in range(len(plain)):
        silent[frame] &= plain[frame] < SILENT_DB
        still[frame] &= silent[frame] | (plain[frame] < background)
    return silent, still


@cached
def level_range(levels: Floats, steady: Flags) -> Floats:
    found = np.empty((2, 2), np.float32)
    for band in range(2):
        moving = without(levels[band], steady)
        moving = moving if len(moving) else levels[band]
        found[1, band] = speech = ranked(moving, len(moving) * 9 // 10)
        found[0, band] = max(ranked(levels[band], len(steady) // 20), speech - np.float32(50))
    return found


@cached
def quiet_frames(levels: Floats, gains: Floats, still: Flags, bounds: Floats) -> Flags:
    below, has_band = np.ones(len(still), np.bool_), False
    for band in range(2):
        depth = bounds[1, band] - bounds[0, band]
        # Steady noise can fill one band, such as rumble or hiss; that band then has no say.
        if depth > PAUSE_DB * 1.2:
            has_band, most = True, bounds[1, band] - np.float32(max(0.6 * depth, PAUSE_DB))
            for frame in range(len(below)):
                below[frame] &= levels[band, frame] + gains[frame] < most
    return still | below if has_band else still


@cached
def analysed(levels: Floats) -> tuple[Flags, Flags, Floats, Floats, Flags]:
    """Work it all out in one call, since each call of NumPy would have to wait for the GIL."""
    steady = steady_frames(levels)
    (silent, still), bounds = still_frames(levels[0], steady), level_range(levels, steady)
    gains = faint_gains(levels, steady)
    return silent, still, bounds, gains, quiet_frames(levels, gains, still, bounds)


def readable(samples: Floats) -> Floats:
    """Return the samples with one layout and flag, or Numba would compile a kernel for each."""
    view = np.ascontiguousarray(samples, np.float32).view()
    view.flags.writeable = False
    return view


USUAL_LEVEL = -26.0  # dB; of speech as the networks met it in training
QUIET_LEVEL = -40.0


class Loudness:
    levels: Floats  # (2, frames), in decibels: the sound as it is, and with its bass turned down
    silent: Flags  # frames that hold next to no signal, so that nothing can lie beneath them
    still: Flags  # in silence, or in steady noise far below the loudest sound; louder noise can hide speech
    range: Floats  # the background's level and the speech's, in each band: (2, 2)
    faint_gains: Floats  # for each frame, the dB that would bring what may be a faint voice up to the rest
    quiet: Flags  # well below the speech, even with that gain

    def __init__(self, levels: Floats) -> None:
        self.levels, self.frames = np.ascontiguousarray(levels), levels.shape[1]
        self.silent, self.still, self.range, self.faint_gains, self.quiet = analysed(self.levels)

    @classmethod
    def of(cls, samples: Floats) -> "Loudness":
        return cls(10 * np.log10(powers(readable(samples)) + np.float32(1e-11)))

    def part(self, start: int, stop: int) -> "Loudness":
        return self if start == 0 and stop >= self.frames else Loudness(self.levels[:, start:stop])

    @cached_property
    def faint_stretches(self) -> list[tuple[int, int]]:
        return list(map(tuple, runs(self.faint_gains > 0).tolist()))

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
        (floor, treble_floor), (speech, _) = self.range.tolist()
        if floor - treble_floor < RUMBLE_TILT_DB or speech - floor >= CLEAN_DB:
            return samples
        return samples - np.convolve(samples, np.full(HOP + 1, 1 / (HOP + 1), np.float32), "same")

    @property
    def like_speech(self) -> bool:
        """Whether it has the deep pauses of a clean voice, which music and noise seldom have."""
        floor, speech = self.range
        return bool((speech - floor).max() >= CLEAN_DB)
