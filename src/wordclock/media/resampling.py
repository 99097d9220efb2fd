"""Decoded frames of any rate, format and layout to blocks of 16 kHz mono."""

import weakref
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from av import AudioFifo, AudioFrame, AudioResampler

from wordclock.backends.base import Floats
from wordclock.media.audio import BLOCK_SAMPLES, BLOCK_SECONDS
from wordclock.media.downmix import Downmix
from wordclock.media.pyav_internals import free_resampler
from wordclock.transcript import SAMPLE_RATE


def mono_blocks(items: Iterable[AudioFrame | float], channel: int | None) -> Iterator[Floats]:
    """Yield blocks made of frames, and of seconds to fill with silence or, if negative, to skip."""
    held: list[Floats] = []
    size = 0
    for piece in _pieces(_batches(items), channel):
        held.append(piece)
        size += len(piece)
        if size >= BLOCK_SAMPLES // 2:
            yield np.concatenate(held)
            held, size = [], 0
    if size:
        yield np.concatenate(held)


def _batches(items: Iterable[AudioFrame | float]) -> Iterator[AudioFrame | float]:
    """Join frames of one kind into long ones, so that the later steps cost nothing per packet."""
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
        if queue.samples >= BLOCK_SECONDS * item.rate and (batch := queue.read()):
            yield batch
    if batch := queue.read():
        yield batch


def _pieces(batches: Iterable[AudioFrame | float], channel: int | None) -> Iterator[Floats]:
    resampler, kind, owed = _Resampler(SAMPLE_RATE), None, 0.0
    mix: Callable[[Floats], Floats]
    for batch in batches:
        if isinstance(batch, float):
            owed += batch
            continue
        if kind != (batch.rate, batch.layout.name):
            kind = (batch.rate, batch.layout.name)
            mix = Downmix([each.name for each in batch.layout.channels], batch.rate)
        if resampler.rate != batch.rate:
            yield from resampler.finish()
            resampler = _Resampler(batch.rate)
        while (silent := min(round(owed * batch.rate), BLOCK_SECONDS * batch.rate)) > 0:
            owed -= silent / batch.rate
            yield from resampler.convert(np.zeros(silent, np.float32))
        skipped = min(-silent, batch.samples)
        owed += skipped / batch.rate
        if skipped < batch.samples:
            block = _floats(batch)[:, skipped:]
            yield from resampler.convert(mix(block) if channel is None else _one_channel(block, channel))
    yield from resampler.finish()


def _one_channel(block: Floats, channel: int) -> Floats:
    """Return the channel, or silence while a stream that changes its layout lacks the channel."""
    return block[channel] if channel < len(block) else np.zeros_like(block[0])


def _floats(frame: AudioFrame) -> Floats:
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


class _Resampler:
    """Converts mono at one rate to 16 kHz, with as many samples out as the time that went in."""

    def __init__(self, rate: int) -> None:
        self.rate, self._taken, self._given = rate, 0, 0
        self._filter = AudioResampler("flt", "mono", SAMPLE_RATE)
        weakref.finalize(self, free_resampler, self._filter).atexit = False  # a reader may be at work then

    def convert(self, samples: Floats) -> Iterator[Floats]:
        if self.rate == SAMPLE_RATE:
            yield samples
            return
        frame = AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate = self.rate
        self._taken += len(samples)
        for converted in self._filter.resample(frame):
            self._given += converted.samples
            yield converted.to_ndarray()[0].astype(np.float32, copy=False)

    def finish(self) -> Iterator[Floats]:
        missing = max(round(self._taken * SAMPLE_RATE / self.rate) - self._given, 0)
        tail = [frame.to_ndarray()[0] for frame in self._filter.resample(None)]
        yield np.concatenate([*tail, np.zeros(missing)], dtype=np.float32)[:missing]
