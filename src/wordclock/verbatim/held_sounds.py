"""Finding the sound of a filler: a neutral vowel or a hum that is held at one pitch, in any language."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.mel import FRAME_RATE
from wordclock.transcript import Span
from wordclock.vad.flags import Flags, runs
from wordclock.vad.loudness import frame_at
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
# A sound that no word accounts for is seldom anything else, so it may be less steady, as a creaky one is.
LONE = Limits(frames=20, change=4.7, wander=2.2, share=0.75)
MOST_HELD = 150  # frames
CLOSING_FRAMES = 10  # between the vowel and the hum of an "um"
LEAST_VOICED = 0.7  # of a lone sound's frames
MOST_SILENT = 0.35  # the probability of no speech; a machine's drone is steady too


class HeldSound(NamedTuple):
    start: float
    end: float
    has_vowel: bool
    has_hum: bool  # at its end
    is_long: bool  # longer than the sounds of fluent words


def held_sounds(voice: Voice) -> list[HeldSound]:
    (is_voiced, pitches), shares, found = _pitch_where_steady(voice), voice.vowel + voice.hum, []
    for first, stop in _steady_stretches(voice, is_voiced):
        own = slice(first, stop)
        is_long, is_still = (_is_within(kind, voice, own, pitches[own], shares) for kind in (LONG, STILL))
        if is_long or is_still:
            found.append(_held_sound(voice, own, is_long))
    return found


def with_lone_sounds(held: Sequence[HeldSound], voice: Voice, spans: Sequence[Span]) -> list[HeldSound]:
    """Add the untranscribed spans that hold only a filler's vowel and hum, where nothing was found."""
    new = [span for span in spans if not any(s.start < span["end"] and span["start"] < s.end for s in held)]
    return sorted([*held, *_lone_sounds(voice, new)])


def _lone_sounds(voice: Voice, spans: Sequence[Span]) -> Iterator[HeldSound]:
    shares = voice.vowel + voice.hum + voice.rounded
    for span in spans:
        frames = np.arange(frame_at(span["start"]), min(frame_at(span["end"]) + 1, len(shares)))
        if not LONE.frames <= len(frames) <= MOST_HELD:
            continue
        is_voiced, pitches = voice.pitch(frames)
        if len(voiced := frames[is_voiced]) and len(voiced) > LEAST_VOICED * np.ptp(voiced):
            own = slice(int(voiced[0]), int(voiced[-1]) + 1)
            if _is_within(LONE, voice, own, pitches[is_voiced], shares):
                yield _held_sound(voice, own, False)


def _is_within(limits: Limits, voice: Voice, own: slice, pitches: Floats, shares: Floats) -> bool:
    return bool(
        limits.frames <= own.stop - own.start <= MOST_HELD
        and voice.silence[own].mean() <= MOST_SILENT
        and shares[own].mean() > limits.share
        and np.median(voice.change[own]) < limits.change
        and np.median(np.abs(pitches - np.median(pitches))) < limits.wander
    )


def _held_sound(voice: Voice, own: slice, is_long: bool) -> HeldSound:
    late = slice((own.start + 2 * own.stop) // 3, own.stop)
    kinds = bool(voice.vowel[own].mean() > 0.1), bool(voice.hum[late].mean() > voice.vowel[late].mean())
    return HeldSound(own.start / FRAME_RATE, own.stop / FRAME_RATE, *kinds, is_long)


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
