"""The pool of threads that the kernels run on."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import numba

T = TypeVar("T")
R = TypeVar("R")


def share_openvino_pool() -> None:
    """Numba takes TBB if it is loaded, and OpenVINO ships it.

    One pool then serves both. It also steals work, where OpenMP would spin at every barrier for a thread
    that another program has pushed off its core.
    """
    spec = find_spec("openvino")
    for library in Path(spec.origin).parent.glob("libs/libtbb.so.12") if spec and spec.origin else ():
        ctypes.CDLL(str(library))


def use_threads(count: int) -> None:
    """For kernels that the calling thread starts. 0 is every core."""
    most = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    numba.set_num_threads(min(count or most, most))


def two_at_a_time(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """Each on half of the threads, so that no more than those wait for its steps in Python and NumPy."""
    use_threads(threads)
    if len(items) < 2 or numba.get_num_threads() < 2 or numba.threading_layer() != "tbb":
        return list(map(work, items))
    pool = ThreadPoolExecutor(2, "wordclock-stream", use_threads, ((numba.get_num_threads() + 1) // 2,))
    paired = len(items) // 2 * 2
    try:
        return [*pool.map(work, items[:paired]), *map(work, items[paired:])]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # an interrupt does not wait for a window
