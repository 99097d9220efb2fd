"""What each step of a search chose, and the texts that are read back from it.

A step only writes to the log. The host picks the best text afterwards, which saves a GPU many small kernels.
"""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Array, Floats, Ints


@dataclass
class Hypothesis:
    tokens: list[int]  # timestamps too, but not the end token
    logprobs: list[float]
    total: float  # the log probability of it all, the end token included
    ended: bool  # False if it ran into the limit or a loop


class SearchLog(NamedTuple):
    """Each array is (windows, group, steps)."""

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


def best_texts(
    log: SearchLog, totals: Floats, count: int, wanted: int, alpha: float | None
) -> list[Hypothesis]:
    """Return the best of each window's first `wanted` texts to end, or else its best row after `count` steps.

    Texts that end in the same step as the last of those compete too. `alpha` is the length penalty.
    """
    (windows, group, limit), endings = log.endings.shape, log.endings.swapaxes(1, 2)
    ends, steps = endings > -inf, np.arange(limit)[:, None]
    ends[:, 1:] &= ends.sum(axis=2, keepdims=True).cumsum(axis=1)[:, :-1] < wanted
    ranks = endings / (np.maximum(steps, 1) if alpha is None else ((5 + steps) / 6) ** alpha)
    lengths, rows = np.divmod(np.where(ends, ranks, -inf).reshape(windows, -1).argmax(axis=1), group)
    ended = ends.any(axis=(1, 2))
    best = np.where(ended, endings[np.arange(windows), lengths, rows], totals.max(axis=1))
    lengths, rows = np.where(ended, lengths, count), np.where(ended, rows, totals.argmax(axis=1))
    texts = zip(*traced(log, rows, lengths), lengths.tolist(), best.tolist(), ended.tolist(), strict=True)
    return [
        Hypothesis(tokens[:length], logprobs[:length], *rest) for tokens, logprobs, length, *rest in texts
    ]


def traced(log: SearchLog, rows: Ints, lengths: Ints) -> tuple[list[list[int]], list[list[float]]]:
    """Return the tokens that each window's row held after so many steps, and their log probabilities.

    Beyond its length, a text holds anything.
    """
    path = np.repeat(rows[:, None], lengths.max(), axis=1)
    if log.parents.shape[1] > 1:  # a lone row is its own parent
        for own, parents, length in zip(path, log.parents.tolist(), lengths.tolist(), strict=True):
            for step in range(length - 1, 0, -1):
                own[step - 1] = parents[own[step]][step]
    places = np.arange(len(path))[:, None], path, np.arange(path.shape[1])
    return log.tokens[places].tolist(), log.logprobs[places].tolist()
