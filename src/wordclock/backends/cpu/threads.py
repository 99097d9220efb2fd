"""The pool of threads that the kernels run on."""

import ctypes
from importlib.util import find_spec
from pathlib import Path

import numba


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
