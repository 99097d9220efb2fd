"""The median filter that steadies attention along time."""

import numpy as np
from numpy.typing import ArrayLike

from wordclock.backends.base import Array, Floats, Ints
from wordclock.backends.numba_internals import cached
from wordclock.errors import UsageError


def median_filter(x: ArrayLike, filter_width: int) -> Floats:
    """Along the last axis, with reflected edges. An axis too short to reflect is left as it is."""
    values = np.asarray(x)
    frames = values.shape[-1]
    if not values.size:
        return values
    rows = values.reshape(1, -1, frames)
    return median_filter_batch(rows, np.array([frames]), filter_width).reshape(values.shape)


def median_filter_batch(x: Array, frames: Ints, width: int) -> Array:
    """(windows, rows, frames) in and out. Window i is reflected at `frames[i]`, and is zero from there on."""
    if width < 1 or width % 2 == 0:
        raise UsageError(f"medfilt_width must be an odd number, not {width}")
    filtered = np.zeros(x.shape, x.dtype)
    _filter(np.ascontiguousarray(x), frames, width, filtered)
    return filtered


@cached
def _filter(x: Floats, frames: Ints, width: int, filtered: Floats) -> None:
    reach = width // 2
    shifted = np.empty((width, x.shape[2]), x.dtype)
    for window in range(x.shape[0]):
        length = frames[window]
        for row in range(x.shape[1]):
            result = x[window, row]
            if length > reach:
                for lane in range(width):
                    _shift(x[window, row, :length], lane - reach, shifted[lane])
                _sort_to_middle(shifted, length)
                result = shifted[reach]
            _shift(result[:length], 0, filtered[window, row])


@cached
def _shift(values: Floats, by: int, shifted: Floats) -> None:
    length = len(values)
    first, stop = max(0, -by), min(length, length - by)
    source, target = values[first + by : stop + by], shifted[first:stop]
    for frame in range(len(source)):
        target[frame] = source[frame]
    for frame in range(first):
        shifted[frame] = values[-(frame + by)]
    for frame in range(stop, length):
        shifted[frame] = values[2 * (length - 1) - (frame + by)]


@cached
def _sort_to_middle(lanes: Floats, length: int) -> None:
    """Half a bubble sort down every column at once: it has no branches, so it runs on vectors."""
    width = len(lanes)
    for done in range(width // 2 + 1):
        for lane in range(width - 1 - done):
            low, high = lanes[lane], lanes[lane + 1]
            for frame in range(length):
                a, b = low[frame], high[frame]
                low[frame], high[frame] = (a if a < b else b), (b if a < b else a)
