"""A track's packets as frames with times, carrying on past damage."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from statistics import fmean

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition

from wordclock.media.clock import Stamped

MOST_READ_ERRORS = 1000  # in a row, before the rest of a file is given up
# Samples that every encoder of a codec puts before the sound, whether or not the file says so.
ENCODER_DELAY = {"aac": 1024, "mp3": 1105, "mp2": 481, "ac3": 256, "eac3": 256}
BARE_FORMATS = ("aac", "mp3")  # frames end to end, without timestamps
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")


class Decoder:
    """Iterate over it once."""

    def __init__(self, container: InputContainer, track: AudioStream) -> None:
        self._container, self._track = container, track
        self.damaged = False  # since the last frame
        self.origin = 0.0  # the timestamp of time 0, known from the first frame on
        for stream in container.streams:
            if stream.index != track.index:
                stream.discard = Discard.all

    def __iter__(self) -> Iterator[Stamped]:
        packets = self._packets()
        if (first := next(packets, None)) is None:
            return
        self.origin = self._origin(first)
        tick, decode = float(self._track.time_base or 0), self._track.codec_context.decode
        bare = _BareStream(tick) if self._container.format.name in BARE_FORMATS else None
        for packet in chain([first], packets):
            try:
                frames = decode(packet)
            except av.FFmpegError:
                self.damaged |= not (bare and bare.excuses(packet))
                continue
            for frame in frames:
                if not (frame.samples and frame.rate):
                    continue
                if bare:
                    time, skipped = bare.time_of(frame, packet)
                else:
                    time, skipped = None if frame.pts is None else frame.pts * tick, packet.is_corrupt
                yield frame, None if time is None else time - self.origin, self.damaged or skipped
                self.damaged = False

    def _packets(self) -> Iterator[av.Packet]:
        errors = 0
        while errors < MOST_READ_ERRORS:
            try:
                for packet in self._container.demux(self._track):
                    errors = 0
                    yield packet
                return
            except (av.FFmpegError, IndexError):  # the latter when a new stream appears in mid-file
                self.damaged = True
                errors += 1

    def _origin(self, first: av.Packet) -> float:
        """A player's clock starts with the earliest picture or sound. An encoder's delay is neither."""
        start = (self._container.start_time or 0) / av.time_base
        if -0.25 < start < 0:  # how some files mark the delay
            return 0.0
        codec = self._track.codec_context
        if first.has_sidedata("skip_samples") or (first.pts or 0) < 0 or not codec.sample_rate:
            return start
        pictures = [
            float(video.start_time * video.time_base)
            for video in self._container.streams.video
            if video.start_time is not None and video.time_base
            if Disposition.attached_pic not in video.disposition
        ]
        return min([start + ENCODER_DELAY.get(codec.codec.canonical_name, 0) / codec.sample_rate, *pictures])


class _BareStream:
    """Time in a stream without timestamps: the frames so far, and lost bytes at the usual bit rate."""

    def __init__(self, tick: float) -> None:
        self._tick = tick
        self._time: float | None = None
        self._end = 0  # of the last good packet, in bytes
        self._sizes: deque[int] = deque(maxlen=256)
        self._tagged = False

    def excuses(self, packet: av.Packet) -> bool:
        """Whether a packet that cannot be decoded is only a tag, as between two files that were joined."""
        self._tagged |= bytes(packet).startswith(TAGS)
        return self._tagged

    def time_of(self, frame: av.AudioFrame, packet: av.Packet) -> tuple[float, bool]:
        """When a frame starts, and whether frames were lost before it."""
        length, lost = frame.samples / frame.rate, 0
        if self._time is None:
            self._time = (frame.pts or 0) * self._tick
        if packet.size and packet.pos is not None:
            end = packet.pos + packet.size
            if packet.pos == self._end and memoryview(packet)[0] == 0xFF:
                self._sizes.append(packet.size)
            elif self._sizes and not self._tagged:
                lost = max(round((end - self._end) / fmean(self._sizes)) - 1, 0)
            self._end, self._tagged = end, False
        self._time += (lost + 1) * length
        return self._time - length, lost > 0
