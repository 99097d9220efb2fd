"""Join the kept stretches of a stream of samples, without a click and without a change of length."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.edit_list import EditList

CROSSFADE = 0.01  # seconds: a period of a low voice, and shorter than any consonant


class _Reader:
    """Reads ever later parts of (channels, samples) blocks. Past their end there is silence."""

    def __init__(self, blocks: Iterable[Floats], channels: int) -> None:
        self._blocks, self._block, self._first = iter(blocks), np.zeros((channels, 0), np.float32), 0

    def parts(self, start: int, stop: int) -> Iterator[Floats]:
        while start < stop:
            if (part := self._block[:, start - self._first : stop - self._first]).size:
                start += part.shape[1]
                yield part
            else:
                self._first += self._block.shape[1]
                following = next(self._blocks, None)
                silence = len(self._block), 1 << 16
                self._block = np.zeros(silence, np.float32) if following is None else following

    def faded(self, start: int, count: int, rising: bool) -> Floats:
        gains = np.sin(np.pi / 2 * (np.arange(count, dtype=np.float32) + 0.5) / max(count, 1)) ** 2
        samples = np.hstack([self._block[:, :0], *self.parts(start, start + count)])
        return samples * (gains if rising else gains[::-1])


def spliced(blocks: Iterable[Floats], edits: EditList, rate: int, channels: int) -> Iterator[Floats]:
    """Yield the kept samples. A crossfade is centred on each join, and an end that was cut is faded."""
    reader, reach = _Reader(blocks, channels), round(CROSSFADE * rate / 2)
    kept = edits.in_frames(rate)
    halves = [
        max(min(reach, len(before) // 2, len(after) // 2, (after.start - before.stop) // 2), 0)
        for before, after in pairwise(kept)
    ]
    opening = min(reach, len(kept[0]) // 2) if kept[0].start else 0
    closing = 0 if edits.keeps_end else min(reach, len(kept[-1]) // 2)
    yield reader.faded(kept[0].start, opening, rising=True)
    position = kept[0].start + opening
    for (before, after), half in zip(pairwise(kept), halves, strict=True):
        yield from reader.parts(position, before.stop - half)
        leaving = reader.faded(before.stop - half, 2 * half, rising=False)
        yield leaving + reader.faded(after.start - half, 2 * half, rising=True)
        position = after.start + half
    yield from reader.parts(position, kept[-1].stop - closing)
    yield reader.faded(kept[-1].stop - closing, closing, rising=False)
