"""The best way to wrap any run of pieces into lines."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from math import inf

from wordclock.subtitles.pieces import Piece
from wordclock.subtitles.styles import Style

BREAK_WEIGHT = 0.55  # a line break disturbs less than a new cue
EXTRA_LINE = 1.0
IMBALANCE = 22.0  # for each squared line width by which a line differs from the mean
LONE_WORD = 14.0

Wrapping = tuple[float, tuple[int, ...]]  # its cost, and the pieces that start the second and later lines


class Ruler:
    """Measures pieces[first:stop] in constant time: its width is right[stop] - left[first]."""

    def __init__(self, pieces: list[Piece], breaks: list[float], style: Style) -> None:
        self.style, self.breaks = style, breaks
        leads = [style.narrow if piece.lead else 0 for piece in pieces]
        widths = (lead + style.width(piece.text) for lead, piece in zip(leads, pieces, strict=True))
        self.right = list(accumulate(widths, initial=0.0))
        self.left = [edge + lead for edge, lead in zip(self.right, leads, strict=False)]
        # The first piece of the fullest line that ends at each stop. A word wider than a line gets its own.
        self.fullest = [
            max(0, min(bisect_left(self.left, edge - style.line_width), stop - 1))
            for stop, edge in enumerate(self.right)
        ]
        self.furthest = [bisect_right(self.fullest, start) - 1 for start in range(len(pieces))]

    def earliest_starts(self, stop: int) -> list[int]:
        """Return how far back from `stop` one line reaches, two lines, and so on up to a full cue."""
        starts = [self.fullest[stop]]
        while len(starts) < self.style.line_count and starts[-1] > 0:
            starts.append(self.fullest[starts[-1]])
        return starts

    def wrap(self, first: int, stop: int, earliest: list[int], budget: float) -> Wrapping:
        """Wrap the run into the fewest lines that hold it, or one more where that breaks better.

        When no wrapping costs less than `budget`, the cost returned may be infinite.
        """
        count = 1
        while earliest[count - 1] > first:
            count += 1
        if count == 1:
            return 0.0, ()
        best = self._wrap_into(count, first, stop, earliest, budget)
        if count < len(earliest) and count < stop - first and best[0] > LONE_WORD:
            return min(best, self._wrap_into(count + 1, first, stop, earliest, budget))
        return best

    def _wrap_into(self, count: int, first: int, stop: int, earliest: list[int], budget: float) -> Wrapping:
        mean = (self.right[stop] - self.left[first]) / count
        # The cheapest way to reach each piece after one line, after two, and so on to all but the last.
        reached: dict[int, Wrapping] = {first: (EXTRA_LINE * (count - 1), ())}
        for remaining in range(count - 1, 0, -1):
            previous, reached = reached, {}
            for start, (so_far, cuts) in previous.items():
                for end in range(max(start + 1, earliest[remaining - 1]), self.furthest[start] + 1):
                    cost = so_far + BREAK_WEIGHT * self.breaks[end]
                    if cost < budget and end <= stop - remaining:
                        cost += self._line_cost(start, end, mean)
                        if end not in reached or cost < reached[end][0]:
                            reached[end] = cost, (*cuts, end)
        best: Wrapping = inf, ()
        for start, (cost, cuts) in reached.items():
            if cost < best[0]:
                best = min(best, (cost + self._line_cost(start, stop, mean), cuts))
        return best

    def _line_cost(self, start: int, end: int, mean: float) -> float:
        fill = (self.right[end] - self.left[start]) / self.style.line_width
        cost = IMBALANCE * (fill - mean / self.style.line_width) ** 2
        return cost + LONE_WORD if fill <= 1 / 6 or (end - start == 1 and fill < 1 / 2) else cost
