"""Splits a file into the recordings that were joined to make it. FFmpeg alone stops after the first."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from wordclock.media import endings
from wordclock.media.byte_range import LONGEST_SIGNATURE, FileBytes, FilePart, Signature
from wordclock.media.pcm_headers import ANY_CHUNK, LAYOUTS, USUAL_CHUNK, PcmHeader

FIRST_PAGE_SIZE = 256  # bytes at most; the tracks of one Ogg recording have their first pages side by side
LONGEST_PADDING = 1 << 16  # bytes of zeros at the end of a file that are not taken for silence
SHORTEST_PART = 16  # bytes; fewer are stray ones
LENGTH_SLACK = 256  # bytes; some writers count the header into the length of the samples
# The samples that a header is given at most, in bytes: under 2 GB, and whole frames of up to 8 channels.
LONGEST_RUN = 2**22 * 3**2 * 5 * 7
ID3V2 = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}", re.DOTALL)
OGG = Signature(b"OggS\0\2" + bytes(8))  # a page that begins a stream


class Container(NamedTuple):
    stated_end: Callable[[FileBytes, int], int | None] = lambda file, start: None
    is_cut: Callable[[FileBytes, int, int], bool | None] = lambda file, start, stop: None


CONTAINERS = {
    OGG: Container(is_cut=endings.ogg_is_cut),
    Signature(b"\0\0\0", b".ftyp[ -~]{4}"): Container(endings.mp4_end),
    Signature(b"\x1a\x45\xdf\xa3", b".{0,48}(webm|matroska)"): Container(
        endings.matroska_end, endings.matroska_is_cut
    ),
    Signature(b"RIFF", b"....AVI "): Container(endings.avi_end),
    Signature(b"FLV\1", b"[\1\4\5]\0\0\0\x09"): Container(is_cut=endings.flv_is_cut),
    Signature(b"fLaC", b"[\0\x80]\0\0\x22"): Container(),
    Signature(bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")): Container(endings.asf_end),
    Signature(b"#!AMR", b"(-WB)?\n"): Container(),
    Signature(b"wvpk", b".{12}\0{4}(?!\0{4}).{5}[\x08-\x0f\x18-\x1f]"): Container(),  # the block at sample 0
    Signature(b"TTA1\1\0"): Container(),
    Signature(b"Creative Voice File\x1a"): Container(),
}


def find_parts(file: FileBytes) -> Iterator[FilePart]:
    """Yield at least one part. A format that is not known here is left to FFmpeg, up to the file's end."""
    start = 0
    while True:
        content = _after_tags(file, start)
        signature = _signature_at(file, content)
        parts = _parts_at(file, content, signature) if signature else [_rest(file, start)]
        yield from parts
        start = parts[-1].stop
        if _is_end(file, _after_tags(file, start)):
            return


def _rest(file: FileBytes, start: int) -> FilePart:
    is_transport_stream = file.read(start, 188 * 4)[::188] == b"GGGG"
    is_cut = is_transport_stream and endings.transport_stream_is_cut(file, file.size)
    return FilePart(start, file.size, is_cut or None)


def _parts_at(file: FileBytes, start: int, signature: Signature) -> list[FilePart]:
    if signature in LAYOUTS:
        with suppress(ValueError):
            return _pcm_parts(file, PcmHeader(file, start, LAYOUTS[signature]), signature)
    container = CONTAINERS.get(signature, Container())
    end = container.stated_end(file, start)
    if end and start < end <= file.size and _is_boundary(file, end):
        return [FilePart(start, end, False)]
    last, stop = start, file.find(signature, start + 1)
    while signature is OGG and stop < min(last + FIRST_PAGE_SIZE, file.size):
        last, stop = stop, file.find(signature, stop + 1)
    return [FilePart(start, stop, end > stop if end else container.is_cut(file, start, stop))]


def _pcm_parts(file: FileBytes, header: PcmHeader, signature: Signature) -> list[FilePart]:
    """Believe the header if only other chunks follow its samples. Otherwise they go on to the next header."""
    start, size = header.stop, header.stated_size
    end = start + size
    if end <= file.size and _is_boundary(file, stop := header.after_chunks(end, ANY_CHUNK)):
        stop += size % 2 and file.read(stop, 1) == b"\0"
        return [FilePart(start, stop, False, header.corrected(size, stop - end), size)]
    stop = file.find(signature, start)
    if end > stop + LENGTH_SLACK and not header.has_placeholder:
        return [FilePart(start, stop, True, header.corrected(stop - start), size)]
    resumed = header.after_chunks(end, USUAL_CHUNK) if end < stop else end
    runs = [(start, end), (resumed, stop)] if end < resumed < stop else [(start, stop)]
    spans = [
        (at, min(at + LONGEST_RUN, last)) for first, last in runs for at in range(first, last, LONGEST_RUN)
    ]
    return [FilePart(a, b, False, header.corrected(b - a), b - a) for a, b in spans or [(start, stop)]]


def _signature_at(file: FileBytes, start: int) -> Signature | None:
    head = file.read(start, LONGEST_SIGNATURE)
    likely = (signature for signature in (*LAYOUTS, *CONTAINERS) if head.startswith(signature.magic))
    return next((signature for signature in likely if signature.pattern.match(head)), None)


def _is_boundary(file: FileBytes, position: int) -> bool:
    """Return whether the file ends here or another one begins, perhaps after a byte of padding."""
    return any(
        _is_end(file, content := _after_tags(file, at))
        or _signature_at(file, content)
        or ID3V2.match(file.read(at, 10))
        for at in {position, position + (file.read(position, 1) == b"\0")}
    )


def _is_end(file: FileBytes, position: int) -> bool:
    left = file.size - position
    return left < SHORTEST_PART or (left <= LONGEST_PADDING and not file.read(position, left).strip(b"\0"))


def _after_tags(file: FileBytes, position: int) -> int:
    """Skip the ID3 and APE tags that taggers put around files of any format."""
    while True:
        head = file.read(position, 16)
        if ID3V2.match(head):
            position += 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(head[6:10])))
        elif head.startswith(b"APETAGEX"):
            position += 32 + int.from_bytes(head[12:], "little")
        elif head.startswith(b"TAG"):
            position += 128
        else:
            return position
