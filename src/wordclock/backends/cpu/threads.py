"""The pool of threads that the kernels run on."""

import ctypes
import sys
import threading
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from wordclock.cpu_quota import within_quota

_own = threading.local()
_ONLY_CALLER = threading.RLock()


@cache
def load_tbb() -> None:
    """Load the `tbb` package's library, which pip puts where Numba does not look. Numba then prefers it.

    TBB lets two threads start kernels at once. It also steals work, where OpenMP would spin at every
    barrier for a thread that another program has pushed off its core.
    """
    for library in Path(sys.prefix, "lib/libtbb.so.12"), Path(sys.prefix, "Library/bin/tbb12.dll"):
        if library.exists():
            ctypes.CDLL(str(library))
            return
    from importlib import metadata  # slow to import, and needed only where pip was given another prefix

    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("tbb") or ():
            if file.name in ("libtbb.so.12", "tbb12.dll"):
                ctypes.CDLL(str(file.locate()))


def pool_lock() -> AbstractContextManager[Any]:
    """Return the lock that one backend must hold to run kernels.

    Numba's fallback pool aborts the process if two threads use it, so there all backends share one lock.
    """
    return _ONLY_CALLER if numba.threading_layer() == "workqueue" else threading.RLock()


def usable(count: int) -> int:
    """Limit a thread count to the cores, where 0 means all that the process may keep busy."""
    most: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(count, most) or within_quota(most)


def use_threads(count: int) -> None:
    """Set the thread count of the kernels that the calling thread starts."""
    if getattr(_own, "count", None) != count:
        numba.set_num_threads(usable(count))
        _own.count = count
