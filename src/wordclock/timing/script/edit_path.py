"""The best way to read two texts side by side, when either may hold long passages that the other lacks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints
from wordclock.backends.numba_internals import cached

# A step of the path reads a unit of both texts or of one. While the texts are apart, steps are free.
BOTH, SCRIPT, RECOGNIZED, SCRIPT_APART, RECOGNIZED_APART = range(5)
SWITCH = 3  # in the trace only: the texts part or meet here
MISMATCH, OMISSION = 0.4, 0.5  # as shares of a unit's weight; a match earns all of it
EDGE_SHARE = 0.3  # a window may end anywhere in a script, though it is likelier to end with a sentence


class Side(NamedTuple):
    """One of the two texts."""

    codes: Ints  # of each unit, as are shapes and weights
    shapes: Ints
    weights: Floats
    tolls: Floats  # of each edge between units


@cached
def best_path(script: Side, recognized: Side, lows: Ints, highs: Ints) -> NDArray[np.uint8]:
    """Return the steps through both texts. After i script units, lows[i] to highs[i] others are read.

    Parting and meeting each cost the tolls of that place, or less at the ends of what is recognized.
    """
    codes, shapes, weights, tolls = script
    recognized_codes, recognized_shapes, recognized_weights, recognized_tolls = recognized
    rows, columns = len(codes), len(recognized_codes)
    trace = np.empty((highs - lows + 1).sum(), np.uint8)  # two bits for each of the two states
    together, apart = np.full(columns + 1, -np.inf), np.full(columns + 1, -np.inf)
    cell = 0
    for i in range(rows + 1):
        diagonal = together[lows[i] - 1] if i and lows[i] > lows[i - 1] else -np.inf
        left = left_apart = -np.inf
        for j in range(lows[i], highs[i] + 1):
            score, step = (0.0 if i == j == 0 else -np.inf), BOTH
            if i and j:
                same = codes[i - 1] == recognized_codes[j - 1]
                gain = 1.0 if same else _likeness(shapes[i - 1], recognized_shapes[j - 1])
                score = diagonal + gain * min(weights[i - 1], recognized_weights[j - 1])
            if i and together[j] - OMISSION * weights[i - 1] > score:
                score, step = together[j] - OMISSION * weights[i - 1], SCRIPT
            if j and left - OMISSION * recognized_weights[j - 1] > score:
                score, step = left - OMISSION * recognized_weights[j - 1], RECOGNIZED
            away, away_step = (apart[j], SCRIPT) if apart[j] >= left_apart else (left_apart, RECOGNIZED)
            toll = tolls[i] + recognized_tolls[j] if 0 < j < columns else EDGE_SHARE * tolls[i]
            if score - toll > away:
                away, away_step = score - toll, SWITCH
            elif away - toll > score:
                score, step = away - toll, SWITCH
            diagonal = together[j]
            left, left_apart = together[j], apart[j] = score, away
            trace[cell] = step | away_step << 2
            cell += 1
    return _walk_back(trace, lows, highs)


@cached
def _walk_back(trace: NDArray[np.uint8], lows: Ints, highs: Ints) -> NDArray[np.uint8]:
    i, j = len(lows) - 1, highs[-1]
    row_ends = np.cumsum(highs - lows + 1)
    steps, first, is_apart = np.empty(i + j, np.uint8), i + j, False
    while i or j:
        cell = trace[row_ends[i] - 1 - (highs[i] - j)]
        step = cell >> 2 if is_apart else cell & 3
        if step == SWITCH:
            is_apart = not is_apart
            continue
        first -= 1
        steps[first] = step + 2 * is_apart
        i -= step != RECOGNIZED
        j -= step != SCRIPT
    return steps[first:]


@cached
def _likeness(a: int, b: int) -> float:
    """Score two different units from -MISMATCH to near 1, by the pairs of letters that they share."""
    shared = _bit_count(a & b)
    if shared < 2:
        return -MISMATCH
    return min(0.9, 2 * shared / (_bit_count(a) + _bit_count(b)) * (1 + MISMATCH) - MISMATCH)


@cached
def _bit_count(value: int) -> int:
    count = 0
    while value:
        value &= value - 1
        count += 1
    return count
