"""Empty arrays for the kernels. They begin a cache line, so that no vector straddles two."""

import mmap
import weakref
from collections import defaultdict
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.cpu.pointwise import allocating_kernel

CACHE_LINE = 64
SMALL = 2**17  # bytes, of an array that is not worth the microseconds of lining it up
HUGE_PAGE = 2**21  # bytes; Linux lines a mapping up with them if its size is a multiple
MAPPED = 2**20  # bytes, from which an array gets pages of its own
RECYCLED = range(2**18, 2**25 + 1)  # bytes; a window's layers need no more

_spare = defaultdict[int, list[NDArray[np.uint8]]](list)


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Allocate an array. A large one is mapped, since in the heap it would leave a hole that stays."""
    if (size := prod(shape) * np.dtype(dtype).itemsize) >= MAPPED:
        try:
            pages = mmap.mmap(-1, size + -size % HUGE_PAGE, access=mmap.ACCESS_COPY)
        except OSError as error:
            raise MemoryError(str(error)) from error
        with suppress(AttributeError, OSError):  # only Linux has them
            pages.madvise(mmap.MADV_HUGEPAGE)
        return np.ndarray(shape, dtype, pages)
    room = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % CACHE_LINE)


def recycled(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Allocate a short-lived array from a pool, which spares the system clearing its pages each time."""
    if (size := prod(shape) * np.dtype(dtype).itemsize) not in RECYCLED:
        return aligned(shape, dtype) if size > SMALL else np.empty(shape, dtype)
    capacity = 1 << (size - 1).bit_length()
    try:
        room = _spare[capacity].pop()
    except IndexError:
        room = aligned((capacity,), np.uint8)
    lease = np.frombuffer(room.data, dtype, prod(shape))  # the base of every view that is made of it
    weakref.finalize(lease, _spare[capacity].append, room)
    return lease.reshape(shape)


@allocating_kernel
def lined_up(size: int) -> NDArray[np.uint8]:
    """Allocate aligned bytes inside a kernel."""
    room = np.empty(size + CACHE_LINE, np.uint8)
    return room[-np.intp(room.ctypes.data) % CACHE_LINE :][:size]
