"""What each step of a search chose, and the texts that are read back from it.

A step only writes to the log. The host picks the best text afterwards, which saves a GPU many small kernels.
"""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Array, Floats


@dataclass
class Hypothesis:
    tokens: list[int]  # timestamps too, but not the end token
    logprobs: list[float]
    total: float  # the log probability of it all, the end token included
    ended: bool  # False if it ran into the limit or a loop


class SearchLog(NamedTuple):
    """Each array is (windows, group, steps), or (group, steps) for one window."""

    tokens: Array
    logprobs: Array
    parents: Array  # the row whose text the token goes on from
    endings: Array  # the total of the row's text, if that ended instead of taking a token; else -inf

    def of(self, windows: Array) -> "SearchLog":
        return SearchLog(*(each[windows] for each in self))


def empty_log(windows: int, group: int, steps: int) -> SearchLog:
    shape = windows, group, steps
    own_rows = np.broadcast_to(np.arange(group)[:, None], shape).copy()
    return SearchLog(
        np.zeros(shape, np.int64), np.zeros(shape, np.float32), own_rows, np.full(shape, -inf, np.float32)
    )


def best_text(log: SearchLog, totals: Floats, count: int, wanted: int, alpha: float | None) -> Hypothesis:
    """Return the best of a window's first `wanted` texts to end, or else the best row after `count` steps.

    Texts that end in the same step as the last of those compete too. `alpha` is the length penalty.
    """
    lengths, rows = np.nonzero(np.transpose(log.endings > -inf))
    if not len(lengths):
        row = int(totals.argmax())
        return Hypothesis(*traced(log, row, count), float(totals[row]), False)
    in_time = lengths <= lengths[:wanted][-1]
    lengths, rows = lengths[in_time], rows[in_time]
    ended = log.endings[rows, lengths]
    best = (ended / (np.maximum(lengths, 1) if alpha is None else ((5 + lengths) / 6) ** alpha)).argmax()
    return Hypothesis(*traced(log, int(rows[best]), int(lengths[best])), float(ended[best]), True)


def traced(log: SearchLog, row: int, length: int) -> tuple[list[int], list[float]]:
    """Return the tokens that a row held after `length` steps, and their log probabilities."""
    parents, rows = log.parents[:, :length].tolist(), [0] * length
    for step in reversed(range(length)):
        rows[step], row = row, parents[row][step]
    places = np.array(rows, np.int64), np.arange(length)
    return log.tokens[places].tolist(), log.logprobs[places].tolist()
