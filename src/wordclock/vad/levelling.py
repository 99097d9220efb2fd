"""Evening out the level inside a window, so that a faint speaker is not lost beside a loud one."""

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import HOP
from wordclock.vad.flags import Flags, runs
from wordclock.vad.ranks import ranked, without

# These only nominate stretches for the VAD. They are loose, but spare it the breaths of a single speaker.
FAINT_DB = 12.0  # below the loud speech; the recognisers cope with less by themselves
SHORTEST = 60  # frames; within speech, the level is back up sooner
TAIL = 25  # frames in which a loud word may still be fading
VOWEL = 15  # frames
RISE_DB = 8.0  # of vowels over their own background
VOICED_TILT_DB = -5.0  # of the treble band against the plain one; a breath has more


@cached
def faint_gains(levels: Floats, steady: Flags) -> Floats:
    """Return the gain in dB for each frame. It is 0 but in the stretches that stay far below the loud speech,
    yet rise and fall as a voice does."""
    plain, moving = levels[0], without(levels[0], steady)
    loud, gains = ranked(moving, len(moving) * 97 // 100), np.zeros(len(plain), np.float32)
    below = runs(plain < loud - np.float32(FAINT_DB))
    for run in range(len(below)):
        first, stop = below[run, 0], below[run, 1]
        if stop - first >= SHORTEST:
            first = _lowest(plain, first, 1) if first else first
            stop = _lowest(plain, stop - 1, -1) + 1 if stop < len(plain) else stop
            if _has_vowels(levels, first, stop):
                gains[first:stop] = loud - ranked(plain[first:stop], stop - first - 1 - (stop - first) // 100)
    return gains


@cached
def _lowest(levels: Floats, frame: int, step: int) -> int:
    """Return the quietest of TAIL frames, from this one on or back."""
    found = frame
    for other in range(frame, frame + step * TAIL, step):
        found = other if levels[other] < levels[found] else found
    return found


@cached
def _has_vowels(levels: Floats, first: int, stop: int) -> bool:
    plain, count = levels[0], 0
    least = ranked(plain[first:stop], (stop - first) // 20) + np.float32(RISE_DB)
    for frame in range(first + TAIL * (first > 0), stop - TAIL * (stop < len(plain))):
        count += levels[1, frame] - plain[frame] < VOICED_TILT_DB and plain[frame] > least
    return count >= VOWEL


@cached
def turned_up(samples: Floats, factors: Floats) -> Floats:
    """Multiply each frame by its factor. A change of factor is spread over a frame."""
    result, factor = np.empty(len(samples), np.float32), factors[0]
    for first in range(0, len(samples), HOP):
        before, factor = factor, factors[min(first // HOP, len(factors) - 1)]
        step = (factor - before) / np.float32(HOP - 1)
        own, out = samples[first : first + HOP], result[first : first + HOP]
        for place in range(len(own)):
            out[place] = own[place] * (before + step * np.float32(place) if place < HOP - 1 else factor)
    return result
