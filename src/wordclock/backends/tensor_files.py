"""Files in the cache that hold a model's weights as a device wants them."""

import json
import logging
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.storage import SEAL, is_intact, replacing, seal

log = logging.getLogger("wordclock")
ALIGNMENT = 256  # bytes; whole cache lines, and what a GPU's libraries expect
INDEX_SIZE = np.dtype("<i8")
NOT_KEPT = "the model is prepared anew on every run, as it cannot be kept: %s"


@cache
def announce() -> None:
    log.info("preparing the model for this machine; this happens once")


def mapped(path: Path) -> NDArray[np.uint8]:
    """Map a sealed file's content."""
    # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
    return np.memmap(path, mode="c")[: -SEAL.size]


def made_once(path: Path, make: Callable[[Path], None]) -> NDArray[np.uint8] | None:
    """Map a cached file, after making it if it is missing or damaged. Return None if it cannot be kept.

    Of several jobs that want it at once, one makes it and the others wait.
    """
    try:
        if not is_intact(path):
            from filelock import FileLock

            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.parent / "lock"):
                if not is_intact(path):
                    _make(path, make)
        return mapped(path)
    except OSError as error:
        log.warning(NOT_KEPT, error)
        return None


def _make(path: Path, make: Callable[[Path], None]) -> None:
    if path.exists():
        log.info("%s is damaged, so it is prepared again", path)
    else:
        announce()
    for useless in path, *path.parent.glob(".*.part"):
        useless.unlink(missing_ok=True)
    with replacing(path) as scratch:
        make(scratch)
        seal(scratch)


def write_tensors(tensors: Iterator[tuple[str, NDArray[Any]]], path: Path) -> None:
    """The values, then their index, then its size. Unlike safetensors, this is written a tensor at a time."""
    index = {}
    with path.open("wb") as file:
        for name, values in tensors:
            file.write(bytes(-file.tell() % ALIGNMENT))
            index[name] = values.shape, values.dtype.str, file.tell()
            file.write(np.ascontiguousarray(values).data)
        file.write(np.array(file.write(json.dumps(index).encode()), INDEX_SIZE).tobytes())


def map_tensors(data: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    size = int(data[-8:].view(INDEX_SIZE)[0])
    index = json.loads(data[-8 - size : -8].tobytes())
    return {name: np.ndarray(shape, dtype, data, offset) for name, (shape, dtype, offset) in index.items()}
