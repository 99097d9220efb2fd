"""Every use of Numba's private API. pyproject.toml admits only the versions that its tests have passed on."""

import ctypes
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from llvmlite import binding
from numba.core import caching, cgutils
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from wordclock.storage import is_intact, seal

__all__ = [
    "IS_ARM",
    "cache_folders",
    "cached",
    "call_compiled",
    "cgutils",
    "compiled_for",
    "cpu_features",
    "raise_in_kernel",
]

# Not `platform.machine`, which gives the CPU even where Windows emulates an x64 Python on it.
IS_ARM = binding.get_process_triple().startswith(("aarch64", "arm64"))


@cache
def cpu_features() -> set[str]:
    """Return the features that Numba compiles for: this CPU's, unless NUMBA_CPU_NAME says otherwise."""
    found = set(re.findall(r"\+([^,]+)", cpu_target.target_context.codegen().magic_tuple()[2]))
    return found | arm_features() if IS_ARM and not os.environ.get("NUMBA_CPU_NAME") else found


def arm_features() -> set[str]:
    """Return which of Arm's int8 instructions the CPU has. LLVM does not report them."""
    if sys.platform == "linux":
        capabilities = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))
        places = {"dotprod": (16, 20), "i8mm": (26, 13)}  # AT_HWCAP or AT_HWCAP2, and the bit
        return {name for name, (word, bit) in places.items() if capabilities(word) >> bit & 1}
    if sys.platform == "win32":  # PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE
        return {"dotprod"} if ctypes.windll.kernel32.IsProcessorFeaturePresent(43) else set()
    return {"dotprod"} if sys.platform == "darwin" else set()  # all of Apple's chips have it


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


class KernelFiles(caching.IndexDataCacheFile):
    """One function's compiled versions in one folder. What is damaged counts as missing."""

    def save(self, key: Any, data: Any) -> None:
        from filelock import FileLock

        Path(self._cache_path).mkdir(parents=True, exist_ok=True)
        # Two processes that save different versions at once would take the same file.
        with FileLock(Path(self._cache_path, "kernels.lock")):
            super().save(key, (key, self._source_stamp, data))

    def load(self, key: Any) -> Any:
        # The index is saved first, so after a full disk it can name a file that holds another version.
        found = super().load(key)
        return found[2] if found and found[:2] == (key, self._source_stamp) else None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):  # a damaged pickle can raise anything
            index = super()._load_index()
            return {
                key: name for key, name in index.items() if self._data_name(int(name.split(".")[-2])) == name
            }
        return {}

    def _save_data(self, name: str, data: Any) -> None:
        super()._save_data(name, data)
        seal(Path(self._data_path(name)))

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if is_intact(Path(self._data_path(name))) else None


class KernelFolders:
    """Loads from any of Numba's usual folders, and saves in the first that takes the file."""

    def __init__(self, files: list[KernelFiles]) -> None:
        self.files = files

    def load(self, key: Any) -> Any:
        return next(filter(None, (each.load(key) for each in self.files)), None)

    def save(self, key: Any, data: Any) -> None:
        for each in self.files:
            with suppress(OSError):
                return each.save(key, data)


class AnyFolder(caching.UserWideCacheLocator):
    def ensure_cache_path(self) -> None:
        """Numba would pass over a folder that cannot be written, however much it holds."""


class KernelFormat(caching.CompileResultCacheImpl):
    _locator_classes = [AnyFolder]

    def reduce(self, result: Any) -> Any:
        *rest, environments = super().reduce(result)
        return *rest, tuple(map(without_module, environments))

    def rebuild(self, context: Any, payload: Any) -> Any:
        """Load the machine code. Its bitcode is slow to parse, and needed only to compile a caller."""
        (name, kind, (code, bitcode)), described, *rest = payload
        defined = context.codegen()._engine._defined_symbols  # Numba would read them from the bitcode
        defined |= {described.llvm_func_name, described.llvm_cpython_wrapper_name}
        result = super().rebuild(context, ((name, kind, (code, no_bitcode())), described, *rest))
        result.library._get_module_for_linking = cache(partial(binding.parse_bitcode, bitcode))
        return result


def without_module(environment: Any) -> Any:
    """Keep what a called function needs at run time. Loading it would import its module, and that SciPy."""
    bare: Any = Environment({"__name__": __name__})
    bare.consts[:], bare.env_name = environment.consts, environment.env_name
    return bare


@cache
def no_bitcode() -> bytes:
    return binding.parse_assembly("").as_bitcode()


class Cache(caching.FunctionCache):
    _impl_class = KernelFormat

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        is_chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        first = caching.UserProvidedCacheLocator if is_chosen else caching.InTreeCacheLocator
        self.folders = [first(function, function.__code__.co_filename).get_cache_path(), self.cache_path]
        name, stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        self._cache_file: Any = KernelFolders([KernelFiles(folder, name, stamp) for folder in self.folders])

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that compiling needs, SciPy too, which is a third of a short job.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba notices a change in the function's own file, but not in those of the functions it calls.
        folder = Path(self._py_func.__code__.co_filename).parent
        return super()._index_key(signature, codegen), folder_checksum(folder), tuple(sorted(cpu_features()))


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function once on a machine. It runs without the GIL."""
    compiled: Any = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # its source is not in a file, so it is compiled on every run
        compiled._cache = Cache(function)
    return compiled


def cache_folders(function: Any) -> list[Path]:
    """Return the folders in which a `cached` function is looked for."""
    return [Path(folder) for folder in getattr(function._cache, "folders", ())]
