"""A track's packets as frames with times, carrying on past damage."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from math import inf

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition

from wordclock.media.clock import Stamped

MOST_READ_ERRORS = 1000  # in a row, before the rest of a file is given up
# Samples that every encoder of a codec puts before the sound, whether or not the file says so.
ENCODER_DELAY = {"aac": 1024, "mp3": 1105, "mp2": 481, "ac3": 256, "eac3": 256}
# Formats that are frames end to end, without timestamps, and the byte that starts each frame.
SYNC_BYTES = {"aac": 0xFF, "mp3": 0xFF, "ac3": 0x0B, "eac3": 0x0B}
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
NEIGHBOURS = 8  # packets on each side of a damaged stretch that tell its bit rate

Decoded = tuple[av.Packet, list[av.AudioFrame] | None]  # None where decoding failed


class Decoder:
    """Iterate over it once. Its times count from `start`."""

    def __init__(self, container: InputContainer, track: AudioStream, start: float) -> None:
        self._container, self._track, self._tick = container, track, float(track.time_base or 0)
        self.damaged = False  # since the last frame
        self.origin = -start  # the timestamp of time 0, known from the first frame on
        if track.codec_context.name == "flac":  # or its damage would be played as noise, and never known
            track.codec_context.options = {"err_detect": "crccheck+explode"}
        for stream in container.streams:
            if stream.index != track.index:
                stream.discard = Discard.all

    def __iter__(self) -> Iterator[Stamped]:
        packets = self._packets()
        if (first := next(packets, None)) is None:
            return
        self.origin += self._origin(first)
        decoded = self._decoded(chain([first], packets))
        sync = SYNC_BYTES.get(self._container.format.name)
        for frame, time in self._counted(decoded, sync) if sync else self._stamped(decoded):
            yield frame, None if time is None else time - self.origin, self.damaged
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

    def _decoded(self, packets: Iterable[av.Packet]) -> Iterator[Decoded]:
        decode = self._track.codec_context.decode
        for packet in packets:
            try:
                yield packet, [frame for frame in decode(packet) if frame.samples and frame.rate]
            except av.FFmpegError:
                yield packet, None

    def _stamped(self, decoded: Iterable[Decoded]) -> Iterator[tuple[av.AudioFrame, float | None]]:
        for packet, frames in decoded:
            self.damaged |= frames is None or packet.is_corrupt
            for frame in frames or ():
                yield frame, None if frame.pts is None else frame.pts * self._tick

    def _counted(self, decoded: Iterator[Decoded], sync: int) -> Iterator[tuple[av.AudioFrame, float]]:
        """Without timestamps, time is the frames so far plus the lost bytes at the bit rate around them."""
        time, end, tagged = None, 0, False
        before: deque[Decoded] = deque(maxlen=NEIGHBOURS)
        ahead = deque(islice(decoded, NEIGHBOURS))
        while ahead:
            packet, frames = ahead.popleft()
            ahead.extend(islice(decoded, 1))
            if frames is None:
                tagged |= bytes(packet).startswith(TAGS)  # as between two files that were joined
                self.damaged |= not tagged
            if not frames:
                continue
            if time is None:
                time = (frames[0].pts or 0) * self._tick
            if packet.size and packet.pos is not None:
                if packet.pos == end and memoryview(packet)[0] == sync:
                    before.append((packet, frames))
                elif before and not tagged:
                    count = round((packet.pos + packet.size - end) / _usual_size([*before, *ahead]))
                    time += max(count - 1, 0) * frames[0].samples / frames[0].rate
                    self.damaged |= count > 1
                end, tagged = packet.pos + packet.size, False
            for frame in frames:
                yield frame, time
                time += frame.samples / frame.rate

    def _origin(self, first: av.Packet) -> float:
        """A player's clock starts with the earliest picture or sound. An encoder's delay is neither."""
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


def _usual_size(neighbours: list[Decoded]) -> float:
    """Of the packet that holds a given byte: damage seldom falls among the tiny packets of a silence."""
    sizes = [packet.size for packet, frames in neighbours if frames]
    return sum(size**2 for size in sizes) / sum(sizes)
