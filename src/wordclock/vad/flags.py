"""A yes or no for every frame."""

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Ints

Flags = NDArray[np.bool_]


def runs(flags: Flags) -> Ints:
    """Return the start and stop of every run of True: (runs, 2)."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2)
