"""Order statistics for compiled code. Numba's own sort takes ten times as long, and seconds to compile."""

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.numba_internals import cached
from wordclock.vad.flags import Flags


@cached
def ranked(values: Floats, rank: int) -> np.float32:
    """Return what `np.sort(values)[rank]` does, or NaN if there are none."""
    left, count, pivot = values.copy(), len(values), np.float32(np.nan)
    while count:
        pivot, below, equal = left[count // 2], 0, 0
        for place in range(count):
            below += left[place] < pivot
            equal += left[place] == pivot
        if below <= rank < below + equal:
            break
        is_below, kept = rank < below, 0
        for place in range(count):
            left[kept] = value = left[place]
            kept += value < pivot if is_below else value > pivot
        rank, count = rank if is_below else rank - below - equal, kept
    return pivot


@cached
def without(values: Floats, flags: Flags) -> Floats:
    """Return `values[~flags]`."""
    kept, count = np.empty(len(values), np.float32), 0
    for place in range(len(values)):
        kept[count] = values[place]
        count += not flags[place]
    return kept[:count]
