"""The bytes of a recording, which can be read any number of times and hold no file open in between."""

import hashlib
import io
import os
import shutil
import stat
import sys
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from wordclock.errors import InputError
from wordclock.storage import cached_fact, sampled_hash

KEPT_IN_MEMORY = 1 << 22
HASHED_AT_ONCE = 1 << 23  # bytes; after each part, the thread has to wait for the GIL
WORTH_REMEMBERING = 1 << 24  # bytes, which take 10 ms to hash
SETTLED = 2.0  # seconds, the coarsest step of a file's times; until then it could change unnoticed
LARGEST_SENT = 1 << 28  # bytes


def has_descriptor_paths() -> bool:
    """Return whether this user's other processes can open what this one has open, as on Linux."""
    with suppress(OSError):
        return sys.platform == "linux" and os.stat(f"/proc/{os.getpid()}/fd").st_uid == os.geteuid()
    return False


class Spooled(NamedTuple):
    """A temporary file that is handed over, and so need not be copied."""

    name: str
    file: IO[bytes]


class Source:
    """A file is read in place. Anything else is copied first: MP4 needs seeking and resuming a hash."""

    def __init__(self, origin: str | os.PathLike[str] | IO[bytes] | Spooled) -> None:
        self._path: Path | None = None
        self._sha256: str | None = None
        self._hashing = threading.Lock()
        try:
            if isinstance(origin, str | os.PathLike):
                self.name = os.fspath(origin)
                self._take_path(Path(origin))
            elif isinstance(origin, Spooled):
                self.name = origin.name
                self._keep(origin.file)
            else:
                name = getattr(origin, "name", None)
                self.name = name if isinstance(name, str) else "<stream>"
                self._copy(origin)
        except (OSError, ValueError) as error:
            raise self.failure(error) from error

    def _take_path(self, path: Path) -> None:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode):
            self._path = path.absolute()
        elif stat.S_ISFIFO(mode):
            with path.open("rb") as pipe:
                self._copy(pipe)
        else:
            raise self.failure("it is a folder" if stat.S_ISDIR(mode) else "it is neither a file nor a pipe")

    def _copy(self, stream: IO[bytes]) -> None:
        if isinstance(stream, io.TextIOBase):
            raise self.failure("it is open as text; open it with mode 'rb'")
        spool = tempfile.SpooledTemporaryFile(KEPT_IN_MEMORY)  # noqa: SIM115
        try:
            shutil.copyfileobj(stream, spool)
        finally:
            self._keep(spool)

    def _keep(self, spool: IO[bytes]) -> None:
        self._spool, self._lock = spool, threading.Lock()
        weakref.finalize(self, spool.close)
        spool.flush()
        self._size = spool.seek(0, os.SEEK_END)

    @property
    def is_portable(self) -> bool:
        """Whether another process can open the same file, or be sent its bytes in one piece."""
        if self._path:
            return self._path.resolve().is_file()
        return has_descriptor_paths() or self._size <= LARGEST_SENT

    def __getstate__(self) -> tuple[str, Path | bytes]:
        """Pickle the real path or the bytes: in another process, /dev/stdin would be another file."""
        if self._path:
            return self.name, self._path.resolve()
        if self._size > KEPT_IN_MEMORY and has_descriptor_paths():
            return self.name, Path(f"/proc/{os.getpid()}/fd/{self._spool.fileno()}")
        with self._lock:
            self._spool.seek(0)
            return self.name, self._spool.read()

    def __setstate__(self, state: tuple[str, Path | bytes]) -> None:
        (self.name, content), self._hashing = state, threading.Lock()
        self._path, self._sha256 = content if isinstance(content, Path) else None, None
        if isinstance(content, bytes):
            self._copy(io.BytesIO(content))

    def open(self) -> io.RawIOBase:
        try:
            return io.FileIO(str(self._path)) if self._path else _Cursor(self.name, self._spool, self._lock)
        except OSError as error:
            raise self.failure(error) from error

    def sha256(self) -> str:
        with self._hashing:
            if self._sha256 is None:
                try:
                    self._sha256 = self._remembered_hash(self._path) if self._path else self._hashed()
                except OSError as error:
                    raise self.failure(error) from error
        return self._sha256

    def _remembered_hash(self, path: Path) -> str:
        """Read a large file through only once, however many commands it is given to, unless it changes."""
        status = path.stat()
        is_fresh = time.time() - max(status.st_mtime, status.st_ctime) < SETTLED
        if is_fresh or status.st_size < WORTH_REMEMBERING or not status.st_nlink:  # an upload has no name
            return self._hashed()
        name = f"{sampled_hash(path)}-{status.st_ino:x}-{status.st_ctime_ns:x}"
        return str(cached_fact("hashes", name, self._hashed))

    def _hashed(self) -> str:
        digest, buffer = hashlib.sha256(), np.empty(HASHED_AT_ONCE, np.uint8).data
        with self.open() as file:
            while size := file.readinto(buffer):
                digest.update(buffer[:size])
        return digest.hexdigest()

    def failure(self, cause: str | Exception) -> InputError:
        return InputError(f"{self.name}: {getattr(cause, 'strerror', None) or cause}")


class _Cursor(io.RawIOBase):
    """One reader's place in a file that others read too."""

    def __init__(self, name: str, file: IO[bytes], lock: threading.Lock) -> None:
        self.name, self._file, self._lock, self._position = name, file, lock, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
