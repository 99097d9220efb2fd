"""The cache folder, atomic writes, and cached files that show whether they are damaged."""

import hashlib
import json
import os
import secrets
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from wordclock.version import __version__

# After a cached file's content: its size, its CRC, and the modification time that the file was given.
SEAL = struct.Struct("<QIq")
ALWAYS_CHECKED = 1 << 23  # bytes; a larger file's CRC is checked only if its modification time has changed


def cache_folder(name: str, private: bool = True) -> Path:
    """Return a folder of the user's cache, made on first use. One that can hold transcripts is private."""
    try:
        root = os.environ.get("WORDCLOCK_CACHE") or Path(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "wordclock"
        )
    except RuntimeError as error:  # a container's user may have no home
        raise OSError(str(error)) from error
    folder = Path(root, name)
    folder.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    return folder


def scratch_in(folder: Path) -> Path:
    return folder / f".wordclock-{secrets.token_hex(8)}.part"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished without an error."""
    scratch = scratch_in(path.parent)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def sampled_hash(path: Path) -> str:
    """Tell media files apart by their size, time and beginning, since a film takes long to read."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        return hashlib.sha256(
            b"%d %d" % (status.st_size, status.st_mtime_ns) + file.read(1 << 20)
        ).hexdigest()


def seal(path: Path) -> None:
    """Append to a file what `is_intact` needs."""
    # In the past, so that any later write changes it; in even seconds, which every file system and tar keep.
    size, modified = path.stat().st_size, int(time.time()) // 2 * 2 - 2
    with path.open("r+b") as file:
        file.write(SEAL.pack(size, _checksum(file, size), modified))
    with suppress(OSError):  # then it is checked on every run
        os.utime(path, (modified, modified))


def is_intact(path: Path) -> bool:
    """Return whether a sealed file can be read, and is as it was written."""
    with suppress(OSError, struct.error), path.open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(status.st_size - SEAL.size, 0))
        size, checksum, modified = SEAL.unpack(file.read())
        if size != status.st_size - SEAL.size:
            return False
        return (size > ALWAYS_CHECKED and status.st_mtime == modified) or _checksum(file, size) == checksum
    return False


def _checksum(file: IO[bytes], size: int) -> int:
    file.seek(checksum := 0)
    for start in range(0, size, 1 << 20):
        checksum = zlib.crc32(file.read(min(size - start, 1 << 20)), checksum)
    return checksum


def read_cached(path: Path) -> bytes | None:
    """Return what `write_cached` saved, or None if it is missing or damaged."""
    with suppress(OSError):
        return path.read_bytes()[: -SEAL.size] if is_intact(path) else None
    return None


def write_cached(path: Path, content: bytes) -> None:
    """Save a file, if its folder can be written and has room."""
    with suppress(OSError), replacing(path) as scratch:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(content)
        seal(scratch)


def remembered(folder: Path | None, name: str, depends_on: str, find: Callable[[], Any]) -> Any:
    """Return what `find` gives, cached as JSON for this version and whatever else it `depends_on`."""
    if folder is None:
        return find()
    path = folder / f"{name}-{zlib.crc32(f'{__version__} {depends_on}'.encode()):08x}"
    if content := read_cached(path):
        return json.loads(content)
    found = find()
    write_cached(path, json.dumps(found).encode())
    return found


def cached_fact(kind: str, name: str, find: Callable[[], Any]) -> Any:
    """Return what `find` gives, remembered in a folder of the user's cache if there is one."""
    try:
        folder = cache_folder(kind)
    except OSError:
        return find()
    return remembered(folder, name, "", find)
