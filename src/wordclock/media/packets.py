"""A track's packets as frames with times, carrying on past damage."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from math import inf

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from wordclock.media.adts import adts_packets
from wordclock.media.byte_range import ByteRange
from wordclock.media.clock import Stamped
from wordclock.media.losses import SYNC_BYTES, Counted, Decoded, counted

MOST_READ_ERRORS = 1000  # in a row, before the rest of a file is given up
# Samples that every encoder of a codec puts before the sound, whether or not the file says so.
ENCODER_DELAY = {"aac": 1024, "mp3": 1105, "mp2": 481, "ac3": 256, "eac3": 256}


def demuxed(
    container: InputContainer, *streams: Stream, on_error: Callable[[], None] = lambda: None
) -> Iterator[av.Packet]:
    """Yield the packets of some streams, carrying on past what cannot be read."""
    errors = 0
    while errors < MOST_READ_ERRORS:
        try:
            for packet in container.demux(*streams):
                errors = 0
                yield packet
            return
        except (av.FFmpegError, IndexError):  # the latter when a new stream appears in mid-file
            on_error()
            errors += 1


def track_at(container: InputContainer, index: int) -> AudioStream:
    return next(stream for stream in container.streams.audio if stream.index == index)


def read_only(container: InputContainer, track: AudioStream) -> None:
    for stream in container.streams:
        if stream.index != track.index:
            stream.discard = Discard.all


def check_strictly(codec: av.CodecContext) -> None:
    if codec.name == "flac":  # or its damage would be played as noise, and never known
        codec.options = {"err_detect": "crccheck+explode"}


def is_part_of_a_frame(codec: str, before: bytes, last: bytes) -> bool:
    """Return whether the last packet is cut short, in the codecs that decode one without complaint."""
    if codec not in ("mp2", "mp3", "ac3", "eac3"):
        return False
    # Frames of one bit rate differ by two bytes of padding at most. Only MP3's rate varies.
    same_rate = codec != "mp3" or len({frame[2] >> 4 for frame in (before, last) if frame[2:]}) == 1
    return same_rate and len(last) < len(before) - 2 and last[0] == before[0]


class Decoder:
    """Yields a track's frames once, timed from `start`. `correction` scales the count of lost packets.

    A live stream has no `file` to read again, and cannot wait for the packets that tell how many were lost.
    """

    def __init__(
        self,
        file: ByteRange | None,
        container: InputContainer,
        track: AudioStream,
        start: float = 0.0,
        correction: Callable[[], float] = lambda: 1.0,
    ) -> None:
        self._file, self._container, self._track, self._correction = file, container, track, correction
        self._kind, self._tick = container.format.name, float(track.time_base or 0)
        self.damaged = False  # since the last frame
        self.origin = -start  # the timestamp of time 0, known from the first frame on
        self._last_packets: deque[av.Packet] = deque(maxlen=2)
        check_strictly(track.codec_context)
        read_only(container, track)

    def __iter__(self) -> Iterator[Stamped]:
        for frame, time in self._summed() if self._file and self._kind in SYNC_BYTES else self._stamped():
            yield frame, None if time is None else time - self.origin, self.damaged
            self.damaged = False

    @property
    def ends_in_a_frame(self) -> bool:
        codec, packets = self._track.codec_context.codec.canonical_name, self._last_packets
        return len(packets) == 2 and is_part_of_a_frame(codec, *map(bytes, packets))

    def counted(self) -> Iterator[Counted]:
        """Yield the packets of a format without timestamps, each with the number lost before it."""
        return counted(self._decoded(), SYNC_BYTES[self._kind])

    def _packets(self) -> Iterator[av.Packet]:
        packets = demuxed(self._container, self._track, on_error=lambda: setattr(self, "damaged", True))
        if (first := next(packets, None)) is None:
            return
        self.origin += self._origin(first)
        if self._file and self._kind == "aac":
            self._file.seek(first.pos or 0)
            yield from adts_packets(self._file)
            return
        for packet in chain([first], packets):
            if packet.size:
                self._last_packets.append(packet)
            yield packet

    def _decoded(self) -> Iterator[Decoded]:
        decode = self._track.codec_context.decode
        for packet in self._packets():
            if packet.is_corrupt and self._kind == "aac":  # noise could switch the decoder to another profile
                yield packet, None
                continue
            try:
                yield packet, [frame for frame in decode(packet) if frame.samples and frame.rate]
            except av.FFmpegError:
                yield packet, None

    def _stamped(self) -> Iterator[tuple[av.AudioFrame, float | None]]:
        # A stream of plain samples states no length, so its last packet is short and marked as corrupt.
        may_be_short = not self._file and self._track.codec_context.name.startswith("pcm_")
        for packet, frames in self._decoded():
            self.damaged |= frames is None or (packet.is_corrupt and not may_be_short)
            for frame in frames or ():
                yield frame, None if frame.pts is None else frame.pts * self._tick

    def _summed(self) -> Iterator[tuple[av.AudioFrame, float]]:
        """Yield frames timed by the packets before them, decoded or lost, for want of timestamps."""
        time, owed = None, 0.0
        for _, frames, lost in self.counted():
            self.damaged |= frames is None
            if lost:
                owed += lost * self._correction()
            if not frames:
                continue
            if time is None:
                time = (frames[0].pts or 0) * self._tick
            if (count := round(owed)) > 0:
                time += count * frames[0].samples / frames[0].rate
                self.damaged, owed = True, owed - count
            for frame in frames:
                yield frame, time
                time += frame.samples / frame.rate

    def _origin(self, first: av.Packet) -> float:
        """Return the timestamp of a player's time 0: the earliest picture or sound after encoder delay."""
        start = (self._container.start_time or 0) / av.time_base
        if -0.25 < start < 0:  # how some files mark the delay
            return 0.0
        if first.has_sidedata("skip_samples") or (first.pts or 0) * self._tick < start - 0.001:
            return start
        codec = self._track.codec_context
        delay = ENCODER_DELAY.get(codec.codec.canonical_name, 0) / (codec.sample_rate or inf)
        if codec.name == "vorbis":  # its first packet only primes the decoder
            delay = (first.duration or 0) * self._tick
        pictures = [
            float(video.start_time * video.time_base)
            for video in self._container.streams.video
            if video.start_time is not None and video.time_base
            if Disposition.attached_pic not in video.disposition
        ]
        return min([start + delay, *pictures])
