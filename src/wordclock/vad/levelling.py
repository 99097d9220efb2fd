"""Evening out the level inside a window, so that a faint speaker is not lost beside a loud one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.mel import HOP
from wordclock.vad.flags import Flags, runs

# These only nominate stretches for the VAD. They are loose, but spare it the breaths of a single speaker.
FAINT_DB = 12.0  # below the loud speech; the recognisers cope with less by themselves
SHORTEST = 60  # frames; within speech, the level is back up sooner
TAIL = 25  # frames in which a loud word may still be fading
VOWEL = 15  # frames
RISE_DB = 8.0  # of vowels over their own background
VOICED_TILT_DB = -5.0  # of the treble band against the plain one; a breath has more


class FaintStretch(NamedTuple):
    first: int
    stop: int
    gain: float  # dB that would bring it up to the rest


def faint_stretches(levels: Floats, steady: Flags) -> list[FaintStretch]:
    """Return the stretches that stay far below the loud speech, yet rise and fall as a voice does."""
    plain, moving = levels[0], np.sort(levels[0][~steady])
    if not len(moving):
        return []
    loud, found = moving[len(moving) * 97 // 100], []
    below = runs(plain < loud - FAINT_DB)
    for first, stop in below[np.diff(below)[:, 0] >= SHORTEST].tolist():
        first += int(plain[first : first + TAIL].argmin()) if first else 0
        stop -= int(plain[stop - TAIL : stop][::-1].argmin()) if stop < len(plain) else 0
        own = np.sort(plain[first:stop])
        inner, treble = levels[:, first + TAIL * (first > 0) : stop - TAIL * (stop < len(plain))]
        vowels = np.sort(inner[treble - inner < VOICED_TILT_DB])
        if len(vowels) >= VOWEL and vowels[-VOWEL] > own[len(own) // 20] + RISE_DB:
            found.append(FaintStretch(first, stop, float(loud - own[-1 - len(own) // 100])))
    return found


def gain_curve(stretches: Sequence[FaintStretch], frames: int) -> Floats:
    """Return each frame's gain in dB."""
    curve = np.zeros(frames, np.float32)
    for first, stop, gain in stretches:
        curve[first:stop] = gain
    return curve


def turned_up(samples: Floats, stretches: Sequence[FaintStretch]) -> Floats:
    """Apply the stretches' gains. Each change of gain is spread over a frame."""
    gains, result = 10 ** (gain_curve(stretches, len(samples) // HOP) / 20), samples.copy()
    for first, stop, _ in stretches:
        result[first * HOP : stop * HOP if stop < len(gains) else None] *= gains[first]
    for frame in (np.flatnonzero(np.diff(gains)) + 1).tolist():
        own = slice(frame * HOP, (frame + 1) * HOP)
        result[own] = samples[own] * np.linspace(gains[frame - 1], gains[frame], HOP, dtype=np.float32)
    return result
