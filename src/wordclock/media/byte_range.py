"""A file's bytes by position, and the stretches of it that FFmpeg is given to read."""

import io
import os
import re
from typing import NamedTuple

SEARCHED_AT_ONCE = 1 << 17  # bytes
LONGEST_SIGNATURE = 64  # bytes


class Signature(NamedTuple):
    """How a format's files begin: with fixed bytes, and then with what a regular expression matches."""

    magic: bytes
    rest: bytes = b""

    @property
    def pattern(self) -> re.Pattern[bytes]:
        return re.compile(re.escape(self.magic) + self.rest, re.DOTALL)


class FileBytes:
    def __init__(self, file: io.RawIOBase) -> None:
        self._file, self.size, self.name = file, file.seek(0, os.SEEK_END), getattr(file, "name", "")

    def read(self, start: int, count: int) -> bytes:
        """Return `count` bytes from `start`, or as many as the file has."""
        if start >= self.size or count <= 0:
            return b""
        self._file.seek(start)
        return self._file.read(min(count, self.size - start)) or b""

    def find(self, signature: Signature, start: int) -> int:
        """Return the first position of a signature from `start` on, or the file's size if there is none."""
        for offset in range(start, self.size, SEARCHED_AT_ONCE):
            chunk = self.read(offset, SEARCHED_AT_ONCE + LONGEST_SIGNATURE)
            # The plain search is several times faster, and nearly always enough.
            if signature.magic in chunk and (found := signature.pattern.search(chunk)):
                return offset + found.start()
        return self.size


class FilePart(NamedTuple):
    """One recording in a file: bytes `start` to `stop`, after a corrected `header` if it has one."""

    start: int
    stop: int
    is_cut: bool | None = None  # whether it ends early; None if its structure does not tell
    header: bytes = b""
    stated_size: int = 0  # of the samples, in bytes, if a header gives one that can be believed


class ByteRange:
    """A part as a file of its own."""

    def __init__(self, file: FileBytes, part: FilePart) -> None:
        self._file, self._header, self.name = file, part.header, file.name
        self._offset = part.start - len(part.header)
        self._size, self._position = part.stop - self._offset, 0

    def read(self, size: int) -> bytes:
        size = min(size, self._size - self._position)
        data = self._header[self._position : self._position + max(size, 0)]
        data += self._file.read(self._offset + self._position + len(data), size - len(data))
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_CUR: self._position, os.SEEK_END: self._size}.get(whence, 0)
        if position < 0:  # damaged files ask for this, and FFmpeg copes with -1 but not with an exception
            return -1
        self._position = position
        return position
