"""What is left of a recording after its cuts, and where each moment lands on the new timeline."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple


class Stretch(NamedTuple):
    """A part that is kept, in seconds of the recording."""

    start: float
    end: float
    shift: float  # the seconds that were removed before it


class EditList:
    def __init__(self, cuts: Iterable[tuple[float, float]], length: float) -> None:
        """`cuts` are in order and apart, within a recording of that length."""
        self.stretches: list[Stretch] = []
        self.duration = 0.0
        for (_, start), (end, _) in pairwise([(0.0, 0.0), *cuts, (length, length)]):
            if end > start:
                self.stretches.append(Stretch(start, end, start - self.duration))
                self.duration += end - start
        self.keeps_end = bool(self.stretches) and self.stretches[-1].end == length
        self._starts = [stretch.start for stretch in self.stretches]

    def stretch_at(self, time: float) -> Stretch:
        """Return the stretch that holds a time of the recording, or else the one before it."""
        return self.stretches[max(bisect_right(self._starts, time) - 1, 0)]

    def moved(self, time: float) -> float:
        """Return a time on the new timeline. One that was cut out lands on the join."""
        start, end, shift = self.stretch_at(time)
        return min(max(time, start), end) - shift

    def in_frames(self, rate: float, origin: float = 0.0) -> list[range]:
        """Return each stretch as the numbers of its frames, where frame 0 is shown at `origin`.

        Each join is rounded on the new timeline, so that errors of half a frame never add up.
        """
        ranges = []
        for start, end, shift in self.stretches:
            first, stop = (
                round(round((time - shift - origin) * rate, 6)) + round(shift * rate) for time in (start, end)
            )
            ranges.append(range(first, stop))
        return ranges
