"""The lengths in the headers of WAV, RF64, Wave64, AIFF, AU and CAF, which FFmpeg believes and we check.

A recorder that crashes leaves an old length or 0, and a program that writes to a pipe leaves a placeholder.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from wordclock.media.byte_range import FileBytes, Signature

MOST_CHUNKS = 1000  # before or after the samples; real files have about ten
# Placeholders are 2 GB or 4 GB, less a margin (SoX's for AIFF is 0x7F000000), or beyond any file. In bytes.
PLACEHOLDER_MARGIN, BEYOND_ANY_FILE = 1 << 25, 1 << 40
ANY_CHUNK = re.compile(rb"(?!RIF[FX]|riff|FORM|RF64|BW64|caff|\.snd)[ -~]{4}")  # but not another file
USUAL_CHUNK = re.compile(rb"(?i:list|id3 |junk|cue )|bext|iXML|_PMX|smpl|ANNO|MARK|NAME|COMT|APPL|info|pakt")


@dataclass(frozen=True)
class ChunkLayout:
    """How a format lays out its chunks. All numbers are in bytes."""

    order: Literal["little", "big"]
    first: int = 12  # where the first chunk starts
    name_size: int = 4
    width: int = 4  # of a length
    counted_header: int = 0  # what a chunk's length includes besides its content
    alignment: int = 2
    samples_name: bytes = b"data"
    preamble: int = 0  # in that chunk, before the samples
    total_at: int | None = 4  # where the length of the whole file is
    samples_length_at: int | None = None  # if it is not in the samples' own chunk

    def length(self, file: FileBytes, chunk: int) -> int:
        """Return the length of a chunk's content."""
        stated = int.from_bytes(file.read(chunk + self.name_size, self.width), self.order)
        return max(stated - self.counted_header, 0)

    def after(self, file: FileBytes, chunk: int) -> int:
        """Return where a chunk ends, before any padding."""
        return chunk + self.name_size + self.width + self.length(file, chunk)

    def padded(self, file: FileBytes, end: int) -> int:
        """Skip the zeros that align the next chunk. Some writers leave them out."""
        padding = file.read(end, self.alignment - 1)
        return end + len(padding) - len(padding.lstrip(b"\0"))


RIFF = ChunkLayout("little")
RF64 = replace(RIFF, total_at=None, samples_length_at=28)
AU = ChunkLayout("big", total_at=None, samples_length_at=8)  # it has no chunks
LAYOUTS = {
    Signature(b"RIFF", b"....WAVE"): RIFF,
    Signature(b"RIFX", b"....WAVE"): replace(RIFF, order="big"),
    Signature(b"RF64", b"....WAVEds64"): RF64,
    Signature(b"BW64", b"....WAVEds64"): RF64,
    Signature(b"riff\x2e\x91\xcf\x11"): ChunkLayout("little", 40, 16, 8, 24, 8, total_at=16),
    Signature(b"FORM", b"....AIF[FC]"): ChunkLayout("big", samples_name=b"SSND", preamble=8),
    Signature(b"caff\0\1\0\0"): ChunkLayout("big", 8, width=8, alignment=1, preamble=4, total_at=None),
    Signature(b".snd\0\0", b"......\0\0\0"): AU,
}


class PcmHeader:
    """All that comes before the samples. Raises ValueError if they cannot be found."""

    def __init__(self, file: FileBytes, start: int, layout: ChunkLayout) -> None:
        self._file, self._layout = file, layout
        if layout is AU:
            self.stop = start + max(int.from_bytes(file.read(start + 4, 4)), 24)
        else:
            self.stop = self._samples_chunk(start) + layout.name_size + layout.width + layout.preamble
        if self.stop > file.size:
            raise ValueError("the file ends in its header")
        self._content = file.read(start, self.stop - start)
        at = layout.samples_length_at or len(self._content) - layout.preamble - layout.width
        self._field = slice(at, at + (8 if layout is RF64 else layout.width))
        self._overhead = layout.counted_header + layout.preamble
        self.stated_size = max(int.from_bytes(self._content[self._field], layout.order) - self._overhead, 0)

    def _samples_chunk(self, start: int) -> int:
        file, layout = self._file, self._layout
        chunk = start + layout.first
        for _ in range(MOST_CHUNKS):
            if (name := file.read(chunk, 4)) == layout.samples_name:
                return chunk
            if not name:
                break
            chunk = layout.padded(file, layout.after(file, chunk))
        raise ValueError("there is no chunk of samples")

    @property
    def has_placeholder(self) -> bool:
        size = self.stated_size
        return size >= BEYOND_ANY_FILE or any(-PLACEHOLDER_MARGIN < size - 2**n <= 0 for n in (31, 32))

    def corrected(self, samples_size: int, trailer_size: int = 0) -> bytes:
        """Return the header for this many bytes of samples, with this many of other chunks after them."""
        layout, content = self._layout, bytearray(self._content)
        lengths = [(self._field, samples_size + self._overhead)]
        if layout.total_at:
            total = len(content) + samples_size + trailer_size - (0 if layout.counted_header else 8)
            lengths.append((slice(layout.total_at, layout.total_at + layout.width), total))
        for field, length in lengths:
            width = field.stop - field.start
            content[field] = min(length, 256**width - 1).to_bytes(width, layout.order)
        return bytes(content)

    def after_chunks(self, position: int, names: re.Pattern[bytes]) -> int:
        """Return where the run of chunks at `position` ends. A usual one may be cut off by the file's end."""
        file, layout = self._file, self._layout
        for _ in range(MOST_CHUNKS):
            name = file.read(chunk := layout.padded(file, position), 4)
            end = layout.after(file, chunk)
            if not names.match(name) or (end > file.size and not USUAL_CHUNK.match(name)):
                break
            position = min(end, file.size)
            if (end - chunk) % layout.alignment:
                position = layout.padded(file, position)
        return position
