"""The pool of threads that the kernels run on."""

import ctypes
import threading
from importlib.util import find_spec
from pathlib import Path

import numba

_own = threading.local()


def share_openvino_pool() -> None:
    """Numba takes TBB if it is loaded, and OpenVINO ships it.

    One pool then serves both. It also steals work, where OpenMP would spin at every barrier for a thread
    that another program has pushed off its core.
    """
    spec = find_spec("openvino")
    for library in Path(spec.origin).parent.glob("libs/libtbb.so.12") if spec and spec.origin else ():
        ctypes.CDLL(str(library))


def usable(count: int) -> int:
    """0 is every core."""
    most: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(count or most, most)


def use_threads(count: int) -> None:
    """For kernels that the calling thread starts."""
    if getattr(_own, "count", None) != count:
        numba.set_num_threads(usable(count))
        _own.count = count
