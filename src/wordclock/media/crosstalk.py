"""Takes out of one microphone's channel the voices that bleed in from the other microphones.

A path from another channel counts only if the two waveforms are coherent, so independent channels pass
unchanged. Its delay and gain predict the bleed in each cell of a spectrogram. Explained cells are turned
down, and stretches with nothing else in them are muted. The thresholds come from benchmarks/crosstalk.py.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordclock.backends.base import Floats

HOP = 256  # samples; a frame is two hops, 32 ms
WINDOW = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)).astype(np.float32)
# In samples. Paths are measured anew every 14 s. With its context, a chunk is 2^18 long, for a quick FFT.
CHUNK, CONTEXT = 896 * HOP, 64 * HOP
LONGEST_DELAY = 32 * HOP  # samples, either way: a telephone's echo, or tracks that are out of step
BAND_EDGES = (0, 10, 20, 40, 80, 140, HOP + 1)  # in bins of 31 Hz; a path has a gain for each band

LEAST_COHERENCE = 0.1  # the mean agreement of two channels' phases, from 0 to 1
LEAST_SIGNIFICANCE = 7.0  # that agreement, in standard deviations of unrelated channels'
ENOUGH_CELLS = 3000  # of a voice, about a second's worth, to say that it has no path
LEAST_SEPARATION = 2.0  # a ratio of powers, 3 dB; closer than that, a voice has no channel of its own
MARGIN = 8.0  # a ratio of powers, 9 dB, by which a cell must pass the predicted bleed and noise
# Echoes can add up on one harmonic, until its bleed is louder than its source. That is not yet a voice.
PEAK_MARGIN, PEAK_GAIN = 16.0, 2.0
DECAY = 0.8  # of power in a frame: the echo of a room with a reverberation time of 1 s
OWN_SHARE = 0.15  # of a frame's power, that must be unexplained for the channel's own voice to be in it
OWN_REACH, BLEED_REACH = 10, 20  # frames to each side that are kept with that voice, or muted with bleed
MASK_FLOOR = 0.2  # the gain of an explained cell
COPY_ERROR = 0.01  # of a frame's power; a channel that differs less from an earlier one is a copy of it

Copies = dict[int, np.ndarray]  # for each other channel, the frames in which it and this one are the same


class BleedPath(NamedTuple):
    delay: int  # frames
    gains: Floats  # of power, for each bin

    def predicted(self, source_power: Floats, margin: float, highest_gain: float) -> Floats:
        return np.roll(source_power * np.minimum(margin * self.gains, highest_gain), self.delay, axis=0)


class Spectrogram:
    def __init__(self, samples: Floats) -> None:
        self.samples = samples
        self.cells = np.fft.rfft(sliding_window_view(samples, 2 * HOP)[::HOP] * WINDOW)  # (frames, bins)
        self.power = self.cells.real**2 + self.cells.imag**2
        self.loudness = self.power[:, 3:].sum(axis=1)  # without hum and rumble

    @cached_property
    def noise(self) -> Floats:
        """The steady background's power in each bin."""
        means = self.power[: len(self.power) // 8 * 8].reshape(-1, 8, HOP + 1).mean(axis=1)
        means = means[means.any(axis=1)] if means.any() else means  # digital silence is no background
        return 1.6 * np.sort(means, axis=0)[len(means) // 10]  # noise's mean is 1.6 times its first decile

    @cached_property
    def phases(self) -> np.ndarray:
        """The whole chunk's spectrum, with every magnitude set to 1."""
        return _unit(np.fft.rfft(self.samples))


def without_crosstalk(blocks: Iterable[Floats], channel: int) -> Iterator[Floats]:
    """Yield one channel of 16 kHz (channels, samples) blocks, without the other channels' voices."""
    paths: dict[int, BleedPath] = {}
    for chunk, length in _chunks(blocks):
        channels = [Spectrogram(samples) for samples in chunk]
        copies = _copies(channels, channel)
        _update_paths(paths, channels, channel, copies)
        samples = _cleaned(channels, channel, paths, copies)[CONTEXT : CONTEXT + length]
        yield from np.array_split(samples, length // (CHUNK // 3) + 1)


def _chunks(blocks: Iterable[Floats]) -> Iterator[tuple[Floats, int]]:
    """Yield chunks of one size with context on both sides, and how many samples of each are real."""
    held, size = None, CHUNK + 2 * CONTEXT
    for block in blocks:
        held = np.pad(block, [(0, 0), (CONTEXT, 0)]) if held is None else np.hstack([held, block])
        while held.shape[1] >= size:
            yield held[:, :size], CHUNK
            held = held[:, CHUNK:]
    while held is not None and (left := held.shape[1] - CONTEXT) > 0:
        yield np.pad(held, [(0, 0), (0, size - held.shape[1])]), min(left, CHUNK)
        held = held[:, CHUNK:]


def _copies(channels: list[Spectrogram], channel: int) -> Copies:
    own = channels[channel]
    return {index: _where_copied(own, other) for index, other in enumerate(channels) if other is not own}


def _where_copied(one: Spectrogram, other: Spectrogram) -> np.ndarray:
    error = (np.abs(one.cells - other.cells) ** 2).sum(axis=1)
    power = (one.power + other.power).sum(axis=1) / 2
    return _sums(error, OWN_REACH) < COPY_ERROR * _sums(power, OWN_REACH)


def _update_paths(
    paths: dict[int, BleedPath], channels: list[Spectrogram], channel: int, copies: Copies
) -> None:
    """Measure the path from each other channel. One whose speaker says too little keeps its last path."""
    own = channels[channel]
    for index, source in enumerate(channels):
        if index == channel:
            continue
        rivals = [other.loudness for other in channels if other is not source and other is not own]
        is_loudest = source.loudness > np.max(rivals, axis=0, initial=0) if rivals else source.loudness > 0
        voiced = (source.power > 30 * source.noise) & (is_loudest & ~copies[index])[:, None]
        voiced &= source.power > 0.3 * source.power.mean(axis=0)
        if not voiced.any():
            continue
        fits = [(*_coherence(own, source, voiced, delay), delay) for delay in _likely_delays(own, source)]
        coherence, count, delay = max(fits)
        is_related = coherence > max(LEAST_COHERENCE, LEAST_SIGNIFICANCE / np.sqrt(count + 1))
        if is_related and (gains := _gains(own, source, voiced, delay)) is not None:
            paths[index] = BleedPath(delay, gains)
        elif count > ENOUGH_CELLS:
            paths.pop(index, None)


def _likely_delays(own: Spectrogram, source: Spectrogram) -> set[int]:
    """Return, in frames, the two highest peaks of the whitened cross-correlation: one for each direction."""
    correlation = np.abs(np.fft.irfft(own.phases * source.phases.conj()))
    peaks = np.roll(correlation, LONGEST_DELAY + HOP // 2)[: 2 * LONGEST_DELAY].reshape(-1, HOP).max(axis=1)
    return {int(peak) - LONGEST_DELAY // HOP for peak in np.argsort(peaks)[-2:]}


def _where_weaker(own: Spectrogram, source: Spectrogram, delay: int) -> np.ndarray:
    return source.loudness > np.roll(own.loudness, -delay)


def _coherence(own: Spectrogram, source: Spectrogram, voiced: np.ndarray, delay: int) -> tuple[float, int]:
    """Return how well the phases agree in the source's voiced cells, and the number of those cells."""
    frames, bins = np.nonzero(voiced & _where_weaker(own, source, delay)[:, None])
    turns = _unit(own.cells[(frames + delay) % len(voiced), bins] * source.cells[frames, bins].conj())
    sums = np.bincount(bins, turns.real, HOP + 1) + 1j * np.bincount(bins, turns.imag, HOP + 1)
    # The transform tries every delay within the frame.
    return float(np.abs(np.fft.fft(sums, 4 * HOP)).max()) / (len(bins) + 1), len(bins)


def _gains(own: Spectrogram, source: Spectrogram, voiced: np.ndarray, delay: int) -> Floats | None:
    """Return the usual ratio of powers in each bin, or None if the channels are about equally loud."""
    frames, bins = np.nonzero(voiced & _where_weaker(own, source, delay)[:, None])
    later = (frames + delay) % len(voiced)
    if np.median(own.loudness[later] / source.loudness[frames]) * LEAST_SEPARATION > 1:
        return None
    ratios = own.power[later, bins] / source.power[frames, bins]
    gains = np.full(HOP + 1, np.median(ratios), np.float32)
    for low, high in zip(BAND_EDGES, BAND_EDGES[1:], strict=False):
        if len(band := ratios[(low <= bins) & (bins < high)]) >= 30:
            gains[low:high] = np.median(band)
    return gains


def _cleaned(
    channels: list[Spectrogram], channel: int, paths: dict[int, BleedPath], copies: Copies
) -> Floats:
    own = channels[channel]
    sources = [(channels[index], path, copies[index]) for index, path in paths.items()]
    gains = _mask(own, sources) if sources else None
    for earlier in range(channel):
        if (is_copy := copies[earlier]).any():
            gains = ~is_copy[:, None] * (np.float32(1) if gains is None else gains)
    if gains is None:
        return own.samples
    frames = np.fft.irfft(own.cells * gains) * WINDOW
    return np.concatenate([frames[:1, :HOP], frames[1:, :HOP] + frames[:-1, HOP:]], dtype=np.float32).ravel()


def _mask(own: Spectrogram, sources: list[tuple[Spectrogram, BleedPath, np.ndarray]]) -> Floats:
    """Return the gain of each cell: (frames, bins)."""
    bleed, most_bleed = np.zeros((2, *own.power.shape), np.float32)
    held = _held(own.loudness)
    for source, path, is_copy in sources:
        # Only a louder channel that is no copy can explain this one, so no sound is ever taken from both.
        lead = _held(source.loudness) - np.roll(held, -path.delay)
        can_explain = (_sums(lead, OWN_REACH) > 0) & ~is_copy
        power = _held(source.power) * can_explain[:, None]
        bleed += path.predicted(power, MARGIN, 1)
        most_bleed += path.predicted(power, PEAK_MARGIN, PEAK_GAIN)
    unexplained = own.power > most_bleed + MARGIN * own.noise
    voice = _sums((own.power * unexplained)[:, 3:].sum(axis=1), 2)
    has_voice = voice > OWN_SHARE * _sums(own.loudness, 2)
    has_bleed = bleed[:, 3:].sum(axis=1) > own.noise[3:].sum()
    is_kept = (_sums(has_voice, OWN_REACH) > 0) | (_sums(has_bleed, BLEED_REACH) == 0)
    return np.where(own.power > bleed, np.float32(1), np.float32(MASK_FLOOR)) * is_kept[:, None]


def _held(power: np.ndarray) -> Floats:
    """Return each frame's power or, if that is more, the next one's or the echo of earlier ones."""
    held = np.maximum(power, np.roll(power, -1, axis=0))
    for step in (1, 2, 4, 8, 16):
        np.maximum(held[step:], held[:-step] * DECAY**step, out=held[step:])
    return held


def _sums(values: np.ndarray, reach: int) -> np.ndarray:
    """Return the sum around each frame, over `reach` frames to each side."""
    return np.convolve(values, np.ones(2 * reach + 1), "same")


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(values) + np.float32(1e-30))
