"""Moves the teacher's borders onto what a phonetician would mark in the spectrogram.

A recogniser's phone models include their neighbours' transitions, so its borders lean one way or the other
for each pair of phones, and a net trained on them would learn the lean.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import stft

from training.recordings import Phone
from wordclock.backends.base import Floats
from wordclock.media.mel import FFT_SIZE, mel_filters
from wordclock.timing.forced.phones import SONORANTS, VOWELS
from wordclock.transcript import SAMPLE_RATE

RATE = 400  # frames a second
REACH = 0.03  # the furthest that a border between two phones moves
AUDIBLE = 15  # decibels above the pause
FADED = 21  # decibels under the word's peak, where only the room or the breath is left
STOPS = {"p", "t", "k", "b", "d", "ɡ", "tʃ", "dʒ", "ts", "tɕ"}
HISSES = {"s", "z", "ʃ", "ʒ", "f", "θ", "tʃ", "dʒ", "ts", "ɕ"}
SHORTEST_HIATUS, SHORTEST_PAUSE, CLOSURE, CLICK = 0.02, 0.09, 0.05, 0.015  # seconds


class Dip(NamedTuple):
    decibels: float  # under the quieter side
    edge: float  # the share of its depth at which it begins
    bands: int  # from the lowest
    frames: int  # to smooth over


HISS_DIP, GLOTTAL_DIP = Dip(14, 0.5, 24, 1), Dip(7, 0.3, 2, 8)


def sharpen(samples: Floats, phones: list[Phone], share: float = 1.0) -> list[Phone]:
    """Move each border between phones this share of the way to its landmark, and the others all the way."""
    levels = _levels(samples.astype(np.float32))
    phones = _with_pauses(levels, phones)
    starts, ends = [phone.start for phone in phones], [phone.end for phone in phones]
    for index, phone in enumerate(phones):
        if index and phones[index - 1].end == phone.start:
            border = phone.start + share * (_border(levels, phones[index - 1], phone) - phone.start)
            ends[index - 1], starts[index] = _hiatus(levels, phones[index - 1], phone) or (border, border)
        else:
            starts[index] = _onset(levels, phone, phones[index - 1].end if index else 0)
        if index + 1 == len(phones) or phones[index + 1].start > phone.end:
            limit = phones[index + 1].start if index + 1 < len(phones) else len(samples) / SAMPLE_RATE
            ends[index] = _offset(levels, phone, limit)
    return [
        phone._replace(start=start, end=max(end, start + 1 / RATE))
        for phone, start, end in zip(phones, starts, ends, strict=True)
    ]


def _with_pauses(levels: Floats, phones: list[Phone]) -> list[Phone]:
    """Part the words between which the teacher stretched a consonant over a pause."""
    parted, loudness = list(phones), levels.mean(axis=1)
    for index, (left, right) in enumerate(pairwise(phones)):
        if left.word == right.word or left.end != right.start:
            continue
        both = _frames(left.start, right.end)
        around = loudness[_frames(left.start - 0.2, right.end + 0.2)]
        quiet = np.flatnonzero(loudness[both] < min(around.max() - FADED, around.min() + AUDIBLE / 2))
        runs = np.split(quiet, np.flatnonzero(np.diff(quiet) > CLICK * RATE) + 1)
        run, closures = max(runs, key=len), (left.name in STOPS) + (right.name in STOPS)
        if len(run) > (SHORTEST_PAUSE + closures * CLOSURE) * RATE:
            start, end = (both.start + run[[0, -1]]) / RATE
            parted[index] = parted[index]._replace(end=max(start + 0.02, parted[index].start + 0.03))
            parted[index + 1] = right._replace(start=min(end - 0.01, right.end - 0.03))
    return parted


def _levels(samples: Floats) -> Floats:
    """Return (frames, bands) in decibels, from 12 ms of sound each, floored 55 dB under the loud parts."""
    size, hop = 192, SAMPLE_RATE // RATE
    bright = np.append(0, samples[1:] - 0.95 * samples[:-1])
    power = np.abs(stft(bright, nperseg=size, noverlap=size - hop, nfft=FFT_SIZE)[2].T) ** 2 @ mel_filters(24)
    power = uniform_filter1d(power, 3, axis=0).clip(min=0)
    return 10 * np.log10(power + np.percentile(power, 99) * 10**-5.5)


def _frames(start: float, end: float) -> slice:
    first = max(round(start * RATE), 0)
    return slice(first, max(round(end * RATE), first + 1))


def _part(phone: Phone, start: float, end: float) -> slice:
    length = phone.end - phone.start
    return _frames(phone.start + start * length, phone.start + end * length)


def _border(levels: Floats, left: Phone, right: Phone) -> float:
    """Find where the spectrum stops being nearer to the left phone's core than to the right one's."""
    if left.name == right.name:  # one long sound, which they share
        return (left.start + right.end) / 2
    core = _part(left, 0.55, 0.85) if left.name in STOPS else _part(left, 0.35, 0.7)
    before = levels[core].mean(axis=0)
    after = levels[_part(right, 0.2, 0.5) if right.name in STOPS else _part(right, 0.3, 0.65)].mean(axis=0)
    span = _frames(
        max(left.end - REACH, (left.start + left.end) / 2 + 0.005),
        min(left.end + REACH, (right.start + right.end) / 2 - 0.005),
    )
    lean = np.linalg.norm(levels[span] - before, axis=1) - np.linalg.norm(levels[span] - after, axis=1)
    return (span.start + np.append(0, np.cumsum(lean)).argmin() - 0.5) / RATE


def _hiatus(levels: Floats, left: Phone, right: Phone) -> tuple[float, float] | None:
    """Find a silence between two words that is too short for the teacher to take for a pause.

    One follows a hiss when the voice is late to start, and a glottal stop parts two vowels.
    """
    if left.word == right.word:
        return None
    if left.name in HISSES and right.name in SONORANTS:
        dip = HISS_DIP
    elif left.name in (*VOWELS, "ɹ") and right.name in VOWELS:
        dip = GLOTTAL_DIP
    else:
        return None
    both = _frames(left.start, right.end)
    power = (10 ** (levels[both, : dip.bands] / 10)).sum(axis=1)
    loudness = 10 * np.log10(uniform_filter1d(power, dip.frames) + 1e-20)
    sides = np.minimum(np.maximum.accumulate(loudness), np.maximum.accumulate(loudness[::-1])[::-1])
    depths = sides - loudness
    deepest = depths.argmax()
    if depths[deepest] < dip.decibels or abs((both.start + deepest) / RATE - left.end) > 2 * REACH:
        return None
    outside = np.flatnonzero(depths < dip.edge * depths[deepest])
    first, stop = both.start + outside[outside < deepest][-1] + 1, both.start + outside[outside > deepest][0]
    start, end = max(first / RATE, left.start + 0.02), min(stop / RATE, right.end - 0.02)
    return (start, end) if end - start >= SHORTEST_HIATUS else None


def _loudness(levels: Floats, pause: slice) -> Floats:
    """Return the decibels above the pause, in the louder third of the bands."""
    above = levels - np.median(levels[pause], axis=0)
    return np.sort(above, axis=1)[:, -8:].mean(axis=1)


def _onset(levels: Floats, phone: Phone, limit: float) -> float:
    """Find a word's start. That of a stop is its burst, since its closure sounds like the pause."""
    loudness = _loudness(levels, _frames(max(limit, phone.start - 0.2), phone.start))
    span = _frames(max(phone.start - REACH, (limit + phone.start) / 2), phone.end - 0.01)
    threshold = min(AUDIBLE, loudness[span].max() / 2)
    return (span.start + np.append(0, np.cumsum(loudness[span] - threshold)).argmin()) / RATE


def _offset(levels: Floats, phone: Phone, limit: float) -> float:
    loudness = _loudness(levels, _frames(phone.end, min(limit, phone.end + 0.2)))
    span = _frames(phone.start + 0.02, min(phone.end + REACH, (limit + phone.end) / 2))
    threshold = min(
        max(AUDIBLE, loudness[_frames(phone.start - 0.2, phone.end)].max() - FADED), loudness[span].max() / 2
    )
    excess = loudness[span] - threshold
    if phone.name in STOPS:  # its release belongs to it, however long the closure
        excess = np.maximum(excess, -0.3)
    return (span.start + np.append(0, np.cumsum(excess)).argmax()) / RATE
