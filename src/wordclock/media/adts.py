"""The frames of a bare AAC file.

FFmpeg takes any twelve set bits in a damaged stretch for a header, and drops up to 8 KB of good sound with
it. Here a header out of step counts only if the next one confirms it.
"""

import re
from collections.abc import Iterator

import av

from wordclock.media.byte_range import ByteRange

HEADER = re.compile(rb"\xff(?=[\xf0\xf1\xf8\xf9].{5})", re.DOTALL)
HEADER_SIZE, LONGEST_FRAME = 7, 1 << 13
LOOKAHEAD = 2 * LONGEST_FRAME + HEADER_SIZE  # a stretch to search, and a frame and a header beyond it
CHUNK = 1 << 18


def adts_packets(file: ByteRange) -> Iterator[av.Packet]:
    """Yield the rest of the file as packets. Bytes between frames come as packets marked corrupt."""
    data, start = b"", 0
    while True:
        if len(data) - start < LOOKAHEAD:
            data, start = data[start:] + file.read(CHUNK), 0
        if start == len(data):
            return
        size = _frame_size(data, start)
        stop = start + size if _is_confirmed(data, start, size) else _next_frame(data, start, size)
        packet = av.Packet(stop - start)  # made by size, it has the padding that decoders read into
        packet.update(data[start:stop])
        packet.is_corrupt = not size
        yield packet
        start = stop


def _frame_size(data: bytes, start: int) -> int:
    """Return the size of the frame at `start`, or 0 if no header is there."""
    size = int.from_bytes(data[start + 3 : start + 6]) >> 5 & LONGEST_FRAME - 1
    return size if size > HEADER_SIZE and HEADER.match(data, start) else 0


def _is_confirmed(data: bytes, start: int, size: int) -> bool:
    return size > 0 and data.startswith(data[start : start + 3], start + size)


def _next_frame(data: bytes, start: int, size: int) -> int:
    """Return the start of the next confirmed frame, or the end of this one if that comes first."""
    stop = min(start + (size or LONGEST_FRAME), len(data))
    places = (found.start() for found in HEADER.finditer(data, start + 1, stop + HEADER_SIZE - 1))
    return next((place for place in places if _is_confirmed(data, place, _frame_size(data, place))), stop)
