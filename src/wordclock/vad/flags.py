"""A yes or no for every frame."""

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Ints
from wordclock.backends.numba_internals import cached

Flags = NDArray[np.bool_]


@cached
def runs(flags: Flags) -> Ints:
    """Return the start and stop of every run of True: (runs, 2)."""
    edges, count = np.empty(len(flags) + 2, np.int64), 0
    for frame in range(len(flags)):
        edges[count] = frame
        count += flags[frame] != count % 2
    edges[count] = len(flags)
    return edges[: count + count % 2].copy().reshape(-1, 2)
