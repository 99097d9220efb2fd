"""Moves the teacher's borders onto what a phonetician would mark in the spectrogram.

A recogniser's phone models include their neighbours' transitions, so its borders lean one way or the other
for each pair of phones, and a net trained on them would learn the lean.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import stft

from training.recordings import Phone
from wordclock.backends.base import Floats
from wordclock.media.mel import FFT_SIZE, mel_filters
from wordclock.transcript import SAMPLE_RATE

RATE = 400  # frames a second
REACH = 0.03  # the furthest that a border between two phones moves
AUDIBLE = 12  # decibels above the pause
FADED = 25  # decibels under the word's peak, where only the room or the breath is left
STOPS = {"P", "T", "K", "B", "D", "G", "CH", "JH"}


def sharpen(samples: Floats, phones: list[Phone]) -> list[Phone]:
    levels = _levels(samples)
    starts, ends = [phone.start for phone in phones], [phone.end for phone in phones]
    for index, phone in enumerate(phones):
        if index and phones[index - 1].end == phone.start:
            ends[index - 1] = starts[index] = _border(levels, phones[index - 1], phone)
        else:
            starts[index] = _onset(levels, phone, phones[index - 1].end if index else 0)
        if index + 1 == len(phones) or phones[index + 1].start > phone.end:
            limit = phones[index + 1].start if index + 1 < len(phones) else len(samples) / SAMPLE_RATE
            ends[index] = _offset(levels, phone, limit)
    return [
        phone._replace(start=start, end=max(end, start + 1 / RATE))
        for phone, start, end in zip(phones, starts, ends, strict=True)
    ]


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
    core = _part(left, 0.55, 0.85) if left.name in STOPS else _part(left, 0.35, 0.7)
    before = levels[core].mean(axis=0)
    after = levels[_part(right, 0.2, 0.5) if right.name in STOPS else _part(right, 0.3, 0.65)].mean(axis=0)
    span = _frames(
        max(left.end - REACH, (left.start + left.end) / 2 + 0.005),
        min(left.end + REACH, (right.start + right.end) / 2 - 0.005),
    )
    lean = np.linalg.norm(levels[span] - before, axis=1) - np.linalg.norm(levels[span] - after, axis=1)
    return (span.start + np.append(0, np.cumsum(lean)).argmin() - 0.5) / RATE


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
