"""Decoded frames of any rate, format and layout to blocks at 16 kHz."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil

import numpy as np
from av import AudioFifo, AudioFrame, AudioResampler

from wordclock.backends.base import Floats
from wordclock.media.audio import BLOCK_SECONDS
from wordclock.media.downmix import Downmix
from wordclock.media.pyav_internals import free_resampler
from wordclock.transcript import SAMPLE_RATE


def resampled_blocks(
    items: Iterable[AudioFrame | float], channels: int, seconds: float = BLOCK_SECONDS
) -> Iterator[Floats]:
    """Yield (channels, samples) of frames, and of seconds to fill with silence or, if negative, to skip.

    One channel is a mix of all. Blocks last about so many `seconds`.
    """
    held: list[Floats] = []
    size = 0
    for piece in _pieces(joined_frames(items, seconds), channels):
        held.append(piece)
        size += piece.shape[1]
        if size >= seconds * SAMPLE_RATE / 2:
            yield np.hstack(held)
            held, size = [], 0
    if size:
        yield np.hstack(held)


def joined_frames(items: Iterable[AudioFrame | float], seconds: float) -> Iterator[AudioFrame | float]:
    """Join frames of one kind into blocks of that length, so that later steps cost nothing per packet."""
    queue = AudioFifo()
    for item in items:
        if isinstance(item, float):
            if batch := queue.read():
                yield batch
            yield item
            continue
        item.pts = None
        try:
            queue.write(item)
        except ValueError:  # the rate, format or layout has changed
            if batch := queue.read():
                yield batch
            queue = AudioFifo()
            queue.write(item)
        while queue.samples >= (size := ceil(seconds * item.rate)) and (batch := queue.read(size)):
            yield batch
    if batch := queue.read():
        yield batch


def _pieces(batches: Iterable[AudioFrame | float], channels: int) -> Iterator[Floats]:
    resampler, kind, owed = Resampler(SAMPLE_RATE, channels), None, 0.0
    mix: Callable[[Floats], Floats]
    for batch in batches:
        if isinstance(batch, float):
            owed += batch
            continue
        if kind != (batch.rate, batch.layout.name):
            kind = (batch.rate, batch.layout.name)
            mix = Downmix([each.name for each in batch.layout.channels], batch.rate)
        if resampler.rate != batch.rate:
            yield resampler.finish()
            resampler = Resampler(batch.rate, channels)
        while (silent := min(round(owed * batch.rate), BLOCK_SECONDS * batch.rate)) > 0:
            owed -= silent / batch.rate
            yield resampler.convert(np.zeros((channels, silent), np.float32))
        skipped = min(-silent, batch.samples)
        owed += skipped / batch.rate
        if skipped < batch.samples:
            block = as_floats(batch)[:, skipped:]
            yield resampler.convert(mix(block)[None] if channels == 1 else _fitted(block, channels))
    yield resampler.finish()


def _fitted(block: Floats, channels: int) -> Floats:
    """Return that many channels, with silence for those that a stream lacks after a change of layout."""
    return np.pad(block[:channels], [(0, max(channels - len(block), 0)), (0, 0)])


def as_floats(frame: AudioFrame) -> Floats:
    """Return (channels, samples) with full scale at 1."""
    raw = frame.to_ndarray()
    if frame.format.is_packed:
        raw = raw.reshape(frame.samples, -1).T
    if raw.dtype.kind == "f":
        # Damage decodes to anything, and one NaN or burst would blank a whole window's spectrogram.
        # Lossy codecs are the planar ones; float PCM may rightly be far above full scale.
        loudest = 2 if frame.format.is_planar else 32768
        if not -loudest <= raw.min() <= raw.max() <= loudest:
            raw = np.nan_to_num(raw, posinf=0, neginf=0).clip(-loudest, loudest)
        return np.ascontiguousarray(raw, np.float32)
    half = 2.0 ** (8 * raw.itemsize - 1)
    block = np.multiply(raw, 1 / half, dtype=np.float32, order="C")
    return block - np.float32(1) if raw.dtype.kind == "u" else block


class Resampler:
    """Converts channels at one rate to 16 kHz, with as many samples out as the time that went in."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self._taken, self._given = rate, 0, 0
        self._filters = [AudioResampler("flt", "mono", SAMPLE_RATE) for _ in range(channels)]
        for each in self._filters:
            weakref.finalize(self, free_resampler, each).atexit = False  # a reader may be at work then

    def convert(self, block: Floats) -> Floats:
        if self.rate == SAMPLE_RATE:
            return block
        frames = [AudioFrame.from_ndarray(samples[None], "flt", "mono") for samples in block]
        for frame in frames:
            frame.rate = self.rate
        converted = self._filtered(frames)
        self._taken, self._given = self._taken + block.shape[1], self._given + converted.shape[1]
        return converted

    def finish(self) -> Floats:
        missing = max(round(self._taken * SAMPLE_RATE / self.rate) - self._given, 0)
        return np.pad(self._filtered([None] * len(self._filters)), [(0, 0), (0, missing)])[:, :missing]

    def _filtered(self, frames: Sequence[AudioFrame | None]) -> Floats:
        rows = [
            np.hstack([np.zeros((1, 0), np.float32), *(part.to_ndarray() for part in each.resample(frame))])
            for each, frame in zip(self._filters, frames, strict=True)
        ]
        return np.vstack(rows)
