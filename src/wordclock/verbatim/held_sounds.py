"""Finding the sound of a filler: a neutral vowel or a hum that is held at one pitch, in any language."""

from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.mel import FRAME_RATE
from wordclock.vad.flags import Flags, runs
from wordclock.verbatim.voice import Voice


class Limits(NamedTuple):
    frames: int  # the fewest
    change: float  # the most, in its median frame; see `Voice`
    wander: float  # the most semitones by which its median frame is off its pitch
    share: float  # the least, of neutral vowels and nasals among the acoustic model's phones


# These were chosen on the development sets of benchmarks/fillers.py.
STEADY, MOVING = 3.3, 5.0  # decibels of change: of a held sound, and of a frame that ends one
LONG = Limits(frames=23, change=STEADY, wander=1.6, share=0.55)
STILL = Limits(frames=15, change=2.4, wander=0.8, share=0.5)  # a word's own vowel can be like this too
MOST_HELD = 150  # frames
CLOSING_FRAMES = 10  # between the vowel and the hum of an "um"
MOST_SILENT = 0.35  # the probability of no speech; a machine's drone is steady too


class HeldSound(NamedTuple):
    start: float
    end: float
    has_vowel: bool
    has_hum: bool  # at its end
    is_long: bool  # longer than the sounds of fluent words


def held_sounds(voice: Voice) -> list[HeldSound]:
    (is_voiced, pitches), vowel, hum, found = _pitch_where_steady(voice), voice.vowel, voice.hum, []
    for first, stop in _steady_stretches(voice, is_voiced):
        own, late = slice(first, stop), slice((first + 2 * stop) // 3, stop)
        if not STILL.frames <= stop - first <= MOST_HELD or voice.silence[own].mean() > MOST_SILENT:
            continue
        pitch, change, share = pitches[own], np.median(voice.change[own]), (vowel + hum)[own].mean()
        wander = np.median(np.abs(pitch - np.median(pitch)))
        is_long, is_still = (
            stop - first >= kind.frames
            and change < kind.change
            and wander < kind.wander
            and share > kind.share
            for kind in (LONG, STILL)
        )
        if is_long or is_still:
            kinds = bool(vowel[own].mean() > 0.1), bool(hum[late].mean() > vowel[late].mean())
            found.append(HeldSound(first / FRAME_RATE, stop / FRAME_RATE, *kinds, bool(is_long)))
    return found


def _pitch_where_steady(voice: Voice) -> tuple[Flags, Floats]:
    """Return `Voice.pitch` for all frames, but measure it only where a held sound may be."""
    is_voiced, pitches = np.zeros(len(voice.change), bool), np.zeros_like(voice.change)
    spans = runs(voice.change < MOVING)
    is_likely = (voice.change < STEADY) & (voice.vowel + voice.hum > STILL.share) & (voice.silence < 0.5)
    counts = np.diff(np.append(0, np.cumsum(is_likely))[spans])[:, 0]
    wanted = np.zeros(len(is_voiced), bool)
    for first, stop in spans[counts >= STILL.frames // 2].tolist():
        wanted[max(first - CLOSING_FRAMES, 0) : stop + CLOSING_FRAMES + STILL.frames] = True
    if len(frames := np.flatnonzero(wanted)):
        is_voiced[frames], pitches[frames] = voice.pitch(frames)
    return is_voiced, pitches


def _steady_stretches(voice: Voice, is_voiced: Flags) -> list[tuple[int, int]]:
    """Return the voiced stretches in which the mouth stays still, but for closing once, as in "um"."""
    stretches: list[tuple[int, int]] = []
    for first, stop in runs(is_voiced & (voice.change < MOVING)).tolist():
        start, end = stretches[-1] if stretches else (0, 0)
        closes = end > start and first - end <= CLOSING_FRAMES and is_voiced[end:first].all()
        if closes and voice.hum[start:end].mean() < 0.3 < voice.hum[first:stop].mean():
            stretches[-1] = start, stop
        else:
            stretches.append((first, stop))
    return stretches
