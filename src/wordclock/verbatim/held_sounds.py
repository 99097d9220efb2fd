"""Finding the sound of a filler: a neutral vowel or a hum that is held at one pitch, in any language."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordclock.backends.base import Floats
from wordclock.media.mel import FRAME_RATE, HOP, mel_filters
from wordclock.timing.forced.phones import PAUSE, PHONES
from wordclock.transcript import SAMPLE_RATE
from wordclock.vad.flags import Flags, runs

FRAME, FFT_SIZE = 640, 1024  # samples; a frame holds three periods of a low voice
PERIODS = slice(SAMPLE_RATE // 400, SAMPLE_RATE // 62)  # samples
NEUTRAL = [PHONES.index(phone) for phone in ("ʌ", "ɑ", "æ", "ɛ", "ɝ", "a", "aɪ", "e", "ø")]
NASAL = [PHONES.index(phone) for phone in ("m", "n", "ŋ")]


class Limits(NamedTuple):
    frames: int  # the fewest
    change: float  # the most, in its median frame; see `Voice`
    wander: float  # the most semitones by which its median frame is off its pitch
    share: float  # the least, of neutral vowels and nasals among the acoustic model's phones


# These were chosen on the development sets of benchmarks/fillers.py.
PERIODIC = 0.35  # autocorrelation, from which a frame is voiced
FAINTEST = 25  # decibels below the window's usual voice
STEADY, MOVING = 3.3, 5.0  # decibels of change: of a held sound, and of a frame that ends one
LONG = Limits(frames=23, change=STEADY, wander=1.6, share=0.55)
STILL = Limits(frames=15, change=2.4, wander=0.8, share=0.5)  # a word's own vowel can be like this too
MOST_HELD = 150  # frames
MOST_SILENT = 0.35  # the probability of no speech; a machine's drone is steady too


class Voice(NamedTuple):
    """For each frame of a window."""

    is_voiced: Flags
    pitch: Floats  # semitones
    change: Floats  # decibels by which the spectrum's shape changes in 60 ms


class HeldSound(NamedTuple):
    start: float
    end: float
    has_vowel: bool
    has_hum: bool  # at its end
    is_long: bool  # longer than the sounds of fluent words


@cache
def _taper() -> tuple[Floats, Floats]:
    """Return the frames' window, and what undoes most of its effect on an autocorrelation."""
    window = np.hanning(FRAME).astype(np.float32)
    own = np.correlate(window, window, "full")[FRAME - 1 :]
    return window, (own[0] / own[PERIODS]) ** 0.7


def voice_of(samples: Floats) -> Voice:
    window, correction = _taper()
    spectra = np.abs(
        np.fft.rfft(sliding_window_view(np.pad(samples, FRAME // 2), FRAME)[::HOP] * window, FFT_SIZE)
    )
    spectra[:, :4] = 0  # rumble
    low = spectra[:, : FFT_SIZE // 4]  # up to 4 kHz, which a telephone keeps too
    likeness = np.fft.irfft(low * np.sqrt(low), FFT_SIZE)  # the power of 1.5 evens out the harmonics
    likeness = likeness[:, PERIODS] * correction / (likeness[:, :1] + 1e-12)
    level, is_periodic = 10 * np.log10((low * low).sum(axis=1) + 1e-12), likeness.max(axis=1) > PERIODIC
    usual = np.percentile(level[is_periodic], 75) if is_periodic.any() else 0
    is_voiced = _smoothed(is_periodic & (level > usual - FAINTEST)) > 0.5
    return Voice(is_voiced, -12 * np.log2(likeness.argmax(axis=1) + PERIODS.start), _change(spectra))


def _smoothed(values: np.ndarray) -> Floats:
    """Return the mean of each frame and its two neighbours."""
    padded = np.concatenate([values[:1], values, values[-1:]], dtype=np.float32)
    return np.divide(padded[:-2] + padded[1:-1] + padded[2:], 3, dtype=np.float32)


def _change(spectra: Floats) -> Floats:
    bands = 10 * np.log10(spectra**2 @ mel_filters(20, FFT_SIZE)[:, :15] + 1e-12)
    bands = np.maximum(bands, bands.max(axis=1, keepdims=True) - 35)
    shapes = np.pad(_smoothed(bands - bands.mean(axis=1, keepdims=True)), ((3, 3), (0, 0)), "edge")
    return np.sqrt(((shapes[6:] - shapes[:-6]) ** 2).mean(axis=1))


def held_sounds(voice: Voice, halves: Floats) -> list[HeldSound]:
    """`halves` are the acoustic model's probabilities: (frames, classes)."""
    frames = min(len(halves), len(voice.pitch))
    phones = np.concatenate(
        [halves[:frames, : PAUSE + 1], halves[:frames, 1::2] + halves[:frames, 2::2]], axis=1
    )
    vowel, hum = (phones[:, kind].sum(axis=1) / (1.001 - phones[:, PAUSE]) for kind in (NEUTRAL, NASAL))
    found = []
    for first, stop in _steady_stretches(voice, hum, frames):
        own, late = slice(first, stop), slice((first + 2 * stop) // 3, stop)
        if stop - first > MOST_HELD or phones[own, PAUSE].mean() > MOST_SILENT:
            continue
        pitch, change, share = voice.pitch[own], np.median(voice.change[own]), (vowel + hum)[own].mean()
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


def _steady_stretches(voice: Voice, hum: Floats, frames: int) -> list[tuple[int, int]]:
    """Return the voiced stretches in which the mouth stays still, but for closing once, as in "um"."""
    stretches: list[tuple[int, int]] = []
    for first, stop in runs((voice.is_voiced & (voice.change < MOVING))[:frames]).tolist():
        start, end = stretches[-1] if stretches else (0, 0)
        closes = end > start and hum[start:end].mean() < 0.3 < hum[first:stop].mean()
        if closes and first - end <= 10 and voice.is_voiced[end:first].all():
            stretches[-1] = start, stop
        else:
            stretches.append((first, stop))
    return stretches
