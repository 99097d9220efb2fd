"""The stretches of a file that FFmpeg is given to read."""

import io
import os
import re
from itertools import pairwise

CHUNK = 1 << 20
# The header of an Ogg page that begins a stream: version 0, the first-page flag, position 0.
FIRST_PAGE = re.compile(b"OggS\x00\x02\x00{8}")
FIRST_PAGE_SIZE = 256  # at most; the tracks of one link have their first pages side by side


class ByteRange:
    """Bytes `start` to `stop` as a file of their own."""

    def __init__(self, file: io.RawIOBase, start: int = 0, stop: int | None = None) -> None:
        self._file, self._start, self.name = file, start, getattr(file, "name", "")
        self._size = (file.seek(0, os.SEEK_END) if stop is None else stop) - start
        self.seek(0, os.SEEK_SET)

    def read(self, size: int) -> bytes:
        data = self._file.read(max(min(size, self._size - self._position), 0)) or b""
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int) -> int:
        position = offset + (
            self._position if whence == os.SEEK_CUR else self._size * (whence == os.SEEK_END)
        )
        if position < 0:  # damaged files ask for this, and FFmpeg copes with -1 but not with an exception
            return -1
        self._file.seek(self._start + min(position, self._size))
        self._position: int = position
        return position


def ogg_links(file: io.RawIOBase) -> list[tuple[int, int | None]]:
    """Return the byte range of each stream in a chained Ogg file. FFmpeg stops where the rate changes."""
    pages, position, tail = [], 0, b""
    while chunk := file.read(CHUNK):
        pages += [position - len(tail) + found.start() for found in FIRST_PAGE.finditer(tail + chunk)]
        position, tail = position + len(chunk), chunk[-13:]  # one byte less than the pattern
    starts = [page for before, page in pairwise(pages) if page - before > FIRST_PAGE_SIZE]
    return list(zip([0, *starts], [*starts, None], strict=True))
