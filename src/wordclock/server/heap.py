"""Keeps a long-running process's memory level."""

import ctypes
import gc
import platform

M_ARENA_MAX = -8

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def use_one_heap() -> None:
    """Make all threads share one malloc arena, since each arena keeps the most that it ever held."""
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)


def return_free_memory() -> None:
    gc.collect()  # an error's traceback can keep arrays in a cycle
    if _glibc:
        _glibc.malloc_trim(0)
