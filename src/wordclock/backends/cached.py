"""Functions that Numba compiles once on a machine, and that run without the GIL."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


@cache
def folder_checksum(folder: Path) -> int:
    return crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


class Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that compiling needs, SciPy too, which is a third of a short job.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        from filelock import FileLock

        # Two processes that save different versions at once would take the same file.
        with suppress(OSError), FileLock(Path(self.cache_path, "kernels.lock")):
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba notices a change in the function's own file, but not in those of the functions it calls.
        folder = Path(self._py_func.__code__.co_filename).parent
        return super()._index_key(signature, codegen), folder_checksum(folder)


def cached(function: Callable[..., Any], **options: Any) -> Any:
    compiled: Any = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # no folder can be written, so it is compiled on every run
        compiled._cache = Cache(function)
    return compiled
