"""Live sound that has no container: raw PCM, G.711, and chunks of samples from a Python program."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import av
import numpy as np

from wordclock.backends.base import Floats
from wordclock.errors import UsageError
from wordclock.media.audio import checked_samples
from wordclock.media.resampling import Resampler

RATES = range(4000, 384_001)  # Hz


class PcmDecoder:
    """Turns pieces of mono `s16le`, `mulaw` or `alaw` into 16 kHz samples. A piece may end in a sample."""

    def __init__(self, rate: int, encoding: str = "s16le") -> None:
        self._resampler, self._encoding, self._rest = Resampler(checked_rate(rate), 1), encoding, b""

    def decode(self, data: bytes) -> Floats:
        if self._encoding == "s16le":
            data = self._rest + data
            values, self._rest = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        else:
            values = _companding_table(self._encoding)[np.frombuffer(data, np.uint8)]
        samples = values / np.float32(32768)
        return self._resampler.convert(samples[None])[0] if len(samples) else samples

    def finish(self) -> Floats:
        """Return the samples that the resampler still holds."""
        return self._resampler.finish()[0]


@cache
def _companding_table(encoding: str) -> np.ndarray:
    codec: Any = av.CodecContext.create(f"pcm_{encoding}", "r")
    codec.sample_rate, codec.layout = 8000, "mono"
    return codec.decode(av.Packet(bytes(range(256))))[0].to_ndarray()[0]


def checked_rate(rate: Any) -> int:
    if rate not in RATES:
        raise UsageError(f"the sample rate must be from {RATES[0]} to {RATES[-1]} Hz, not {rate!r}")
    return int(rate)


def pcm_blocks(pieces: Iterable[bytes], rate: int) -> Iterator[Floats]:
    decoder = PcmDecoder(rate)
    yield from map(decoder.decode, pieces)
    yield decoder.finish()


def sample_blocks(chunks: Iterable[Any], rate: int) -> Iterator[Floats]:
    """Yield float chunks at 16 kHz. They are copied, since a recorder may use its buffer again."""
    resampler = Resampler(rate, 1)
    for chunk in chunks:
        if len(samples := checked_samples(chunk)):
            yield resampler.convert(samples[None].copy())[0]
    yield resampler.finish()[0]
