"""The ranges of an MP3. It has no index, and FFmpeg would read all that lies before a place to seek there.

Here the frames are counted by their headers, and go to the decoder many at a time.
"""

import re
from collections.abc import Iterator
from functools import cache

import av
from av import AudioFifo, AudioFrame
from av.container import InputContainer

from wordclock.media.byte_range import ByteRange
from wordclock.media.losses import LONGEST_MP3_FRAME, TAGS, mp3_totals
from wordclock.media.ranges import SETTLING, Head, Irregular, RangeReader, fresh_decoder

RUN = 32  # frames
READ_AT_ONCE = 1 << 20  # bytes
SYNC = re.compile(rb"\xff[\xe0-\xff]")  # how any frame begins
# In kbit/s, by the samples in a frame, which tell MPEG 1 from its successors.
BIT_RATES = {
    1152: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    576: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}


@cache
def run_pattern(header: bytes, rate: int, samples: int, count: int) -> re.Pattern[bytes]:
    """Match `count` whole frames with the version and sample rate of this header."""

    def either(byte: int) -> bytes:  # the last bit of these two bytes says nothing of the size
        return b"[\\x%02x\\x%02x]" % (byte & ~1, byte | 1)

    rests = [
        either(index << 4 | header[2] & 0x0C | padding << 1)
        + b".{%d}" % (samples * 125 * bit_rate // rate + padding - 3)
        for index, bit_rate in enumerate(BIT_RATES[samples], 1)
        for padding in (0, 1)
    ]
    return re.compile(b"(?>\\xff%s(?:%s)){%d}" % (either(header[1]), b"|".join(rests), count), re.DOTALL)


class Mp3RangeReader(RangeReader):
    def __init__(self, container: InputContainer, index: int, head: Head, file: ByteRange) -> None:
        super().__init__(container, index, head)
        first, track = next(container.demux(self._track)), self._track
        self._file, self._header = file, bytes(first)[:4].ljust(4)
        self._samples = 1152 if head.rate >= 32_000 else 576
        self._starts = [first.pos or 0]  # of the runs found so far
        # An encoder's tag gives the samples that it added at each end.
        self._delay = round((track.start_time or 0) * self._tick * head.rate)
        self._length = round((track.duration or 0) * self._tick * head.rate)
        self._totals = mp3_totals(file, self._starts[0])

    def _placed(self, first: int) -> Iterator[tuple[AudioFrame, int, int]]:
        codec, size = fresh_decoder(self._track.codec_context), RUN * self._samples
        number = max(first - round(SETTLING * self._head.rate), 0) // size
        place = number * size - self._delay
        for content, count in self._runs(number):
            queue = AudioFifo()
            try:
                for frame in codec.decode(av.Packet(bytes(content))):
                    queue.write(frame)
            except ValueError as error:  # the channels have changed
                raise Irregular from error
            if queue.samples != count * self._samples:  # the decoder passes over a damaged frame
                raise Irregular
            if (kept := self._kept(place, queue.samples)) > 0 and (joined := queue.read(kept)):
                yield joined, place, 0
            place += count * self._samples

    def _kept(self, place: int, samples: int) -> int:
        """Return how many of the samples from a place on come before the encoder's padding."""
        if not self._delay or place + samples <= self._length:
            return samples
        if not self._totals or self._delay + place + samples > self._totals.frames * self._samples:
            raise Irregular
        return self._length - place

    def _runs(self, wanted: int) -> Iterator[tuple[memoryview, int]]:
        """Yield the bytes and the count of each run's frames, from this run on. The last ones come singly."""
        number = min(wanted, len(self._starts) - 1)
        position, content = self._starts[number], memoryview(b"")
        for count in RUN, 1:
            pattern = run_pattern(self._header, self._head.rate, self._samples, count)
            while True:
                if len(content) < RUN * LONGEST_MP3_FRAME:
                    self._file.seek(position)
                    content = memoryview(self._file.read(READ_AT_ONCE))
                if not (found := pattern.match(content)):
                    break
                if number >= wanted:
                    yield content[: found.end()], count
                position, content = position + found.end(), content[found.end() :]
                if count == RUN and (number := number + 1) == len(self._starts):
                    self._starts.append(position)
        self._file.seek(position)
        if (rest := self._file.read(READ_AT_ONCE)) and not _is_only_a_tag(rest):
            raise Irregular


def _is_only_a_tag(rest: bytes) -> bool:
    """Return whether the bytes after the frames are a tag, and not the start of a file that was joined on."""
    return rest.startswith(TAGS) and len(rest) < READ_AT_ONCE and not SYNC.search(rest)
