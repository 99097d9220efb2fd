"""Stretches of a recording as mono samples, read in one pass."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import av
import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.downmix import Downmix
from wordclock.media.full_quality import full_quality_blocks
from wordclock.media.recording import Recording


def excerpts(recording: Recording, spans: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
    """Yield the samples of each span of seconds. The spans are in order of their starts."""
    blocks = _mono_blocks(recording, rate)
    held, offset = np.zeros(0, np.float32), 0
    with closing(blocks):
        for start, end in spans:
            first, stop = round(start * rate), round(end * rate)
            parts, reached = [held], offset + len(held)
            while reached < stop:
                parts.append(next(blocks))
                if reached <= first:
                    parts, offset = parts[-1:], reached
                reached += len(parts[-1])
            held, offset = np.concatenate(parts)[first - offset :], first
            yield held[: stop - first]


def _mono_blocks(recording: Recording, rate: int) -> Generator[Floats, None, None]:
    """Go on with silence after the end, which resampling can move by a sample."""
    mix = Downmix([channel.name for channel in av.AudioLayout(recording.layout).channels], rate)
    yield from map(mix, full_quality_blocks(recording, rate))
    while True:
        yield np.zeros(rate, np.float32)
