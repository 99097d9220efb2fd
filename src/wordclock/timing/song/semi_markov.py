"""The best path through all of a song's words, by a Viterbi search that knows how long things last.

A plain Viterbi search pays the same for every frame of a state. Here each sound and each pause has a prior
on its whole length, so a line is neither crammed into a breath nor torn apart for nothing. Times are steps.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints
from wordclock.backends.numba_internals import cached

NEVER = -1e12
REACH = 5  # usual lengths of a sound, past which its cost grows by a straight line
LONGEST_WORD = 1500  # steps


class Scores(NamedTuple):
    """What a word gains within its band."""

    stays: Floats  # (sounds, steps)
    borders: Floats  # (sounds + 1, steps + 1): for each sound's start, and for the word's end


class Entry(NamedTuple):
    """A word as the search sees it."""

    band: range  # the steps that it may take
    lengths: Floats  # (sounds, 2): each one's usual length, and the weight of its log-normal prior
    skip_cost: float = np.inf  # of leaving it out
    as_first: float = 0.0  # more, if it is the first of a run that is left out
    as_last: float = 0.0


class Pauses(NamedTuple):
    """A pause is of whichever kind suits it best. Their straight lines together make a concave cost."""

    stays: Floats  # (kinds, steps)
    opening: Floats  # (steps + 1): the gain for beginning one
    costs: Floats  # (words + 1, kinds, 2): for the whole of a pause before each word, and for each step


def best_borders(
    entries: Sequence[Entry], scores_of: Callable[[int, range], Scores], pauses: Pauses
) -> list[Ints | None]:
    """Return the borders of each word's sounds, or None if it is left out."""
    done, skipping = np.full((2, len(pauses.opening)), NEVER)  # the best totals up to each step
    done[0], trail = 0, []
    for index, (band, lengths, each, first, last) in enumerate(entries):
        own = slice(band.start, band.stop + 1)
        ready, since = _after_pause(done, pauses.stays, pauses.opening, pauses.costs[index])
        opens = ready - first > skipping
        skipping = np.maximum(skipping, ready - first) - each
        sung, done = _through(ready[own], *scores_of(index, band), lengths)[-1], skipping - last
        is_sung = sung >= done[own]
        done[own] = np.maximum(done[own], sung)
        trail.append(_Trail(ready[own].astype(np.float32), since[own].copy(), is_sung, opens[own].copy()))
    step = _after_pause(done, pauses.stays, pauses.opening, pauses.costs[-1])[1][-1]
    return _traced_back(entries, scores_of, trail, step)


class _Trail(NamedTuple):
    """For each step of a word's band. A word that may be left out has the whole song for its band."""

    ready: Floats  # the best total with which it can start there
    since: Ints  # where the pause before it then began
    is_sung: np.ndarray  # on the best path that is past it there
    opens: np.ndarray  # whether it is the first of a run, if it is left out


def _traced_back(
    entries: Sequence[Entry], scores_of: Callable[[int, range], Scores], trail: list[_Trail], step: int
) -> list[Ints | None]:
    borders: list[Ints | None] = [None] * len(entries)
    is_in_run = False
    for index in reversed(range(len(entries))):
        (band, lengths, *_), (ready, since, is_sung, opens) = entries[index], trail[index]
        at = step - band.start
        if is_in_run or not is_sung[at]:
            is_in_run = not opens[at]
        else:  # keeping every sound's totals would take gigabytes, so they are worked out again
            first = max(at - LONGEST_WORD, 0)
            scores = scores_of(index, band[first:at])
            totals = _through(ready[first : at + 1].astype(float), *scores, lengths)
            own = first + _sound_borders(totals, scores.stays, lengths)
            borders[index], at = band.start + own, own[0]
        step = step if is_in_run else since[at]
    return borders


@cached
def _after_pause(done: Floats, stays: Floats, opening: Floats, costs: Floats) -> tuple[Floats, np.ndarray]:
    """Return each step's best total after a pause or none, and where that pause began."""
    ready, since = done.copy(), np.arange(len(done)).astype(np.int32)
    for kind in range(len(stays)):
        total, first = NEVER, 0
        for step in range(len(done) - 1):
            if done[step] + opening[step] - costs[kind, 0] > total:
                total, first = done[step] + opening[step] - costs[kind, 0], step
            total += stays[kind, step] - costs[kind, 1]
            if total > ready[step + 1]:
                ready[step + 1], since[step + 1] = total, first
    return ready, since


@cached
def _length_gains(usual: float, weight: float) -> Floats:
    """Return the prior of one step, of two, and so on. Beyond the last, it falls as it does there."""
    return -weight * np.log(np.arange(1, int(REACH * usual) + 3) / usual) ** 2


def _through(ready: Floats, stays: Floats, borders: Floats, lengths: Floats) -> Floats:
    """Return the best totals at the start of each sound and at the word's end: (sounds + 1, steps + 1)."""
    totals = np.full(borders.shape, NEVER)
    totals[0] = ready + borders[0]
    for sound in range(len(stays)):
        gains, reached = _length_gains(lengths[sound, 0], lengths[sound, 1]), _running_sum(stays[sound])
        starts, ends = totals[sound] - reached, totals[sound + 1]
        for length in range(1, min(len(gains), len(ends))):
            later, gain = ends[length:], gains[length - 1]
            for step in range(len(later)):
                later[step] = max(later[step], starts[step] + gain)
        held = NEVER
        for step in range(len(gains), len(ends)):
            held = max(held + gains[-1] - gains[-2], starts[step - len(gains)] + gains[-1])
            ends[step] = max(ends[step], held)
        ends += reached + borders[sound + 1]
    return totals


_through = cached(_through, fastmath=True)  # or the maximum is not vectorised


@cached
def _sound_borders(totals: Floats, stays: Floats, lengths: Floats) -> Ints:
    """Trace back a word that ends at the last step."""
    borders = np.full(len(totals), stays.shape[1])
    for sound in range(len(stays) - 1, -1, -1):
        gains, best, stayed = _length_gains(lengths[sound, 0], lengths[sound, 1]), -np.inf, 0.0
        for length in range(1, borders[sound + 1] + 1):
            start, beyond = borders[sound + 1] - length, max(length - len(gains), 0)
            stayed += stays[sound, start]
            prior = gains[length - beyond - 1] + beyond * (gains[-1] - gains[-2])
            if totals[sound, start] + stayed + prior > best:
                best, borders[sound] = totals[sound, start] + stayed + prior, start
    return borders


@cached
def _running_sum(values: Floats) -> NDArray[np.float64]:
    sums = np.zeros(len(values) + 1)
    for index, value in enumerate(values):
        sums[index + 1] = sums[index] + value
    return sums
