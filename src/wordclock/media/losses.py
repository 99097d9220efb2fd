"""How many packets damage took from a format that has no timestamps to tell it."""

import re
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import av

from wordclock.media.byte_range import ByteRange

# Formats that are frames end to end, and the byte that starts each frame.
SYNC_BYTES = {"aac": 0xFF, "mp3": 0xFF, "ac3": 0x0B, "eac3": 0x0B}
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
NEIGHBOURS = 16  # packets on each side of a damaged stretch that tell its bit rate
SILENT = 0.15  # the share of the usual size below which a packet holds only silence
# An MP3's first frame can give the number of the others, and the size of all. These flags say that it does.
MP3_TOTALS = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f](.{8})", re.DOTALL)
LONGEST_MP3_FRAME, TOTALS_OFFSET = 1441, 38  # at most, from the start of that frame
MOST_CORRECTION = 20  # the ratio of the highest bit rate to the lowest; beyond it, the header is wrong

Decoded = tuple[av.Packet, list[av.AudioFrame] | None]  # None where decoding failed


class Totals(NamedTuple):
    frames: int
    stop: int  # the position at which they end, or up to TOTALS_OFFSET more


class Counted(NamedTuple):
    packet: av.Packet
    frames: list[av.AudioFrame] | None
    lost: int  # the packets missing just before it, as their bytes suggest


def counted(decoded: Iterator[Decoded], sync: int) -> Iterator[Counted]:
    """Yield each packet with the number lost before it, leaving out the tags between joined files."""
    stop, end, failed, tagged = 0, 0, 0, False  # `end` is that of the last packet known to be one frame
    before: deque[Decoded] = deque(maxlen=NEIGHBOURS)
    ahead = deque(islice(decoded, NEIGHBOURS))
    while ahead:
        packet, frames = ahead.popleft()
        ahead.extend(islice(decoded, 1))
        start = stop if packet.pos is None else packet.pos
        stop, lost = start + packet.size, 0
        has_header = packet.size > 0 and memoryview(packet)[0] == sync
        if frames and start != end and before and ahead and _is_noise(frames[0], before[-1], ahead[0]):
            frames = None
        if frames is None:
            tagged |= bytes(packet).startswith(TAGS)
            if start == end and has_header and any(packet.size <= 2 * other.size for other, _ in before):
                end, failed = stop, failed + 1
        elif packet.size:
            if (failed or start != end or not has_header) and before and not tagged:
                size = _usual_size([*before, *ahead])
                # An MP3 frame comes in one packet with any zeros before it.
                lost = failed + max(round(((start if has_header else stop - size) - end) / size), 0)
            if has_header:
                before.append((packet, frames))
            end, failed, tagged = stop, 0, False
        if not tagged:
            yield Counted(packet, frames, lost)


def _is_noise(frame: av.AudioFrame, *neighbours: Decoded) -> bool:
    """Return whether a frame's size and rate match no neighbour's, as happens when damage decodes."""
    kinds = {(other.samples, other.rate) for _, frames in neighbours for other in frames or ()}
    return (frame.samples, frame.rate) not in kinds


def _usual_size(neighbours: list[Decoded]) -> float:
    """Return the mean packet size, leaving out the tiny packets of silence, which damage seldom hits."""
    sizes = [packet.size for packet, frames in neighbours if frames is not None and packet.size]
    least = SILENT * sum(size**2 for size in sizes) / sum(sizes)
    sounding = [size for size in sizes if size > least]
    return sum(sounding) / len(sounding)


def mp3_correction(packets: Iterable[Counted], file: ByteRange) -> float:
    """Return the factor that makes an MP3's losses add up to what its header leaves unaccounted for.

    It is 1 without a header, or with one that gives another size, as that of a cut or joined file does.
    """
    start, stop, whole, lost = 0, 0, 0, 0
    for packet, frames, missing in packets:
        if frames is not None and packet.pos is not None:
            start, stop = start or packet.pos, packet.pos + packet.size
            whole, lost = whole + 1, lost + missing
    if not lost or not (totals := mp3_totals(file, start)):
        return 1.0
    fits, factor = 0 <= totals.stop - stop <= TOTALS_OFFSET, (totals.frames - whole) / lost
    return factor if fits and 0 <= factor <= MOST_CORRECTION else 1.0


def mp3_totals(file: ByteRange, start: int) -> Totals | None:
    """Return what a header says of the MP3 whose sound begins at `start`, if it has one."""
    offset = file.seek(max(start - LONGEST_MP3_FRAME, 0))
    if not (found := MP3_TOTALS.search(file.read(start - offset))):
        return None
    frames, size = struct.unpack(">II", found[1])
    return Totals(frames, offset + found.start() + size)
