"""Every use of Numba's private API. pyproject.toml admits only the versions that its tests have passed on."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

__all__ = ["cached", "call_compiled", "cgutils", "compiled_for", "cpu_features", "raise_in_kernel"]


def cpu_features() -> set[str]:
    """Return the features that Numba compiles for: this CPU's, unless NUMBA_CPU_NAME says otherwise."""
    return set(re.findall(r"\+([^,]+)", cpu_target.target_context.codegen().magic_tuple()[2]))


def compiled_for(function: Any, signature: Any) -> Any:
    """Compile a jitted function for one signature, so that generated code can call it."""
    return function.get_compile_result(signature)


def call_compiled(context: Any, builder: Any, function: Any, arguments: list[Any]) -> Any:
    """Generate a call of what `compiled_for` returned. The result is a bit that is set if it raised."""
    context.add_linking_libs([function.library])
    status, _ = context.call_internal_no_propagate(builder, function.fndesc, function.signature, arguments)
    return status.is_error


def raise_in_kernel(context: Any, builder: Any, kind: type[Exception], message: str) -> None:
    context.call_conv.return_user_exc(builder, kind, (message,))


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
    """Compile a function once on a machine. It runs without the GIL."""
    compiled: Any = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # no folder can be written, so it is compiled on every run
        compiled._cache = Cache(function)
    return compiled
