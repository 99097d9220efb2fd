"""Files in the cache that hold a model's weights as a device wants them."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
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
# Such as panels-32-vnni.v6: its kind, the machine that it is for, and the version of its format.
FILE_NAME = re.compile(r"([a-z]+)(?:-[\w-]+)?\.v(\d+)")
UNUSED = 30 * 86_400  # seconds, after which no other installed version is taken to want a file
Tensors = Iterator[tuple[str, NDArray[Any]]]


@cache
def announce() -> None:
    log.info("preparing the model for this machine; this happens once")


def mapped(path: Path) -> NDArray[np.uint8]:
    """Map a sealed file's content."""
    with suppress(OSError):
        _use_marker(path).touch()
        _remove_older_formats(path)
    # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
    return np.memmap(path, mode="c")[: -SEAL.size]


def _use_marker(path: Path) -> Path:
    """Not every system keeps access times, and touching the file itself would make a container copy it."""
    return path.with_name(f"{path.name}.used")


def _remove_older_formats(path: Path) -> None:
    """Delete what earlier versions prepared in its place, once they have not used it for long."""
    if not (own := FILE_NAME.fullmatch(path.name)):
        return
    for other in path.parent.iterdir():
        if (name := FILE_NAME.fullmatch(other.name)) and name[1] == own[1] and int(name[2]) < int(own[2]):
            statuses = [each.stat() for each in (other, _use_marker(other)) if each.exists()]
            if all(time.time() - max(each.st_atime, each.st_mtime) > UNUSED for each in statuses):
                other.unlink()  # a process that has it mapped keeps it, or on Windows this fails
                _use_marker(other).unlink(missing_ok=True)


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


def kept_tensors(path: Path | None, make: Callable[[], Tensors]) -> dict[str, NDArray[Any]]:
    """Return tensors that are slow to make, from a cached file if there can be one."""
    data = made_once(path, lambda scratch: write_tensors(make(), scratch)) if path else None
    return dict(make()) if data is None else map_tensors(data)


def write_tensors(tensors: Tensors, path: Path) -> None:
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
