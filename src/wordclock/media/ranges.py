"""A long recording a minute at a time, so that several processes can decode it.

A range gives the samples that one pass over the file gives. It begins a little early, for the codec and the
resampler to settle, and shares a block with each neighbour. It handles only sound that follows on without a
gap or damage; for anything else it returns None, and the one pass takes over.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice
from math import gcd
from statistics import median
from typing import NamedTuple

import av
import numpy as np
from av import AudioFifo, AudioFrame
from av.audio.codeccontext import AudioCodecContext
from av.audio.stream import AudioStream
from av.container import InputContainer

from wordclock.backends.base import Floats
from wordclock.media.audio import BLOCK_SECONDS
from wordclock.media.clock import TOLERANCE
from wordclock.media.downmix import Downmix, Mixed
from wordclock.media.packets import Decoder, check_strictly, read_only, track_at
from wordclock.media.resampling import Resampler, as_floats, joined_frames
from wordclock.transcript import SAMPLE_RATE

RANGE_SECONDS = 15 * BLOCK_SECONDS
SETTLING = 1.5  # seconds; Opus, the slowest, then gives the samples of one pass
SEEK_MARGIN = 1.0  # seconds; a file's sound may lie this far from its picture
CONTAINERS = "mp3", "mov", "matroska", "ogg", "flac", "wav"  # those whose timestamps are exact after a seek
CODECS = "mp3", "aac", "opus", "vorbis", "flac", "alac", "ac3", "eac3", "pcm_"
GRAINS = {"pcm": 1, "vorbis": 64}  # what divides the size of every frame, where sizes vary
Timed = tuple[AudioFrame, float]  # with its timestamp, in seconds


class Irregular(Exception):
    """The sound is not as plain as a range needs."""


class Head(NamedTuple):
    """What the first frames tell. A *place* counts decoded samples from the start of the first frame."""

    origin: float  # the timestamp of time 0
    lead: int  # the samples from time 0 to place 0, or less than none for a delay that is skipped
    phase: int  # a place at which a frame begins
    rate: int
    channels: list[str]


class Range(NamedTuple):
    samples: Floats
    mixes: list[Mixed]  # of its blocks, the shared ones included
    # Where it meets each neighbour, how far a frame's place is from its timestamp. Neighbours must agree.
    drifts: list[int]
    end: float | None  # the time at which the recording ends, if it does so here


def suits_ranges(container: InputContainer, track: AudioStream) -> bool:
    codec = track.codec_context.codec.canonical_name
    return container.format.name.split(",")[0] in CONTAINERS and codec.startswith(CODECS)


def head_of(items: Iterator[AudioFrame | float], decoder: Decoder) -> Head | None:
    """Return what the first of a clock's items tell, unless there is a gap among them."""
    firsts = list(islice(items, 4))
    lead = firsts.pop(0) if firsts and isinstance(firsts[0], float) else 0.0
    frames = [item for item in firsts if isinstance(item, AudioFrame)]
    if not frames or len(frames) < len(firsts) or not isinstance(lead, float):
        return None
    rate, channels = frames[0].rate, [each.name for each in frames[0].layout.channels]
    return Head(decoder.origin, round(lead * rate), sum(frame.samples for frame in frames), rate, channels)


class RangeReader:
    """Decodes the ranges of one open file. The first range must be the first that it is asked for, if any."""

    def __init__(self, container: InputContainer, index: int, head: Head) -> None:
        self._container, self._head = container, head
        self._track = track_at(container, index)
        self._tick = float(self._track.time_base or 0)
        read_only(container, self._track)

    def read(self, number: int, downmix: Downmix | None = None) -> Range | None:
        """Decode a range. `downmix` has followed the blocks before it, where those make a difference."""
        downmix = downmix or Downmix(self._head.channels, self._head.rate)
        try:
            return self._range(number, downmix)
        except (Irregular, av.FFmpegError, IndexError):  # the last when a stream appears in mid-file
            return None

    def _range(self, number: int, downmix: Downmix) -> Range:
        head, drifts, mixes = self._head, list[int](), list[Mixed]()
        first = number * RANGE_SECONDS * head.rate
        batches = joined_frames(self._from_place(first, self._placed(first), drifts), BLOCK_SECONDS)
        # The resampler begins at a whole second, where its phase is that of one pass.
        second = (head.lead + first) // head.rate if number else 0
        resampler, silence, length = Resampler(head.rate, 1), head.lead + first - second * head.rate, 0
        parts = [resampler.convert(np.zeros((1, silence), np.float32))] if silence > 0 else []
        for batch in islice(batches, RANGE_SECONDS // BLOCK_SECONDS + 1):
            assert isinstance(batch, AudioFrame)
            if [each.name for each in batch.layout.channels] != head.channels:
                raise Irregular
            mixes.append(downmix.weigh(block := as_floats(batch)))
            skipped, length = 0 if length else max(-silence, 0), length + batch.samples
            parts.append(resampler.convert(downmix.mix(block, mixes[-1].weights)[None, skipped:]))
        samples = np.hstack([*parts, resampler.finish()])[0]
        # Neighbours meet in the middle of the block that they share.
        seam = ((head.lead + first) // head.rate + BLOCK_SECONDS // 2 - second) * SAMPLE_RATE
        if length < (RANGE_SECONDS + BLOCK_SECONDS) * head.rate:
            return Range(
                samples[seam * bool(number) :], mixes, drifts, (head.lead + first + length) / head.rate
            )
        return Range(samples[seam * bool(number) : seam + RANGE_SECONDS * SAMPLE_RATE], mixes, drifts, None)

    def _from_place(
        self, first: int, placed: Iterable[tuple[AudioFrame, int, int]], drifts: list[int]
    ) -> Iterator[AudioFrame]:
        """Yield the sound from a place on, and note the drift at the start of this range and of the next."""
        seam = first
        for frame, place, drift in placed:
            if place > seam:
                raise Irregular
            if place + frame.samples > seam:
                drifts.append(drift)
                frame = _without_first(frame, first - place) if seam == first else frame
                seam += RANGE_SECONDS * self._head.rate
            if drifts:
                yield frame

    def _placed(self, first: int) -> Iterator[tuple[AudioFrame, int, int]]:
        """Seek to a little before a place, and count on from the timestamp of a frame there."""
        if not first:
            return self._counted(self._frames(), 0)
        head = self._head
        start = head.origin + (head.lead + first) / head.rate - SETTLING
        self._seek(start - SEEK_MARGIN)
        frames = self._frames(start)
        # The first may be trimmed. Sizes have a common divisor, which makes up for rounded timestamps.
        if not (early := list(islice(frames, 10))[2:]):
            raise Irregular
        codec = self._track.codec_context.name.split("_")[0]
        grain = GRAINS.get(codec) or gcd(*(frame.samples for frame, _ in early))
        before = accumulate((frame.samples for frame, _ in early), initial=head.lead)
        place = median(
            (time - head.origin) * head.rate - n for (_, time), n in zip(early, before, strict=False)
        )
        return self._counted(chain(early, frames), head.phase + round((place - head.phase) / grain) * grain)

    def _seek(self, time: float) -> None:
        # Matroska has an index of its picture alone.
        is_matroska = self._container.format.name.startswith("matroska")
        pictures = [video for video in self._container.streams.video if is_matroska and video.average_rate]
        stream = pictures[0] if pictures else self._track
        self._container.seek(int(time / (stream.time_base or 1)), stream=stream)

    def _counted(self, frames: Iterable[Timed], place: int) -> Iterator[tuple[AudioFrame, int, int]]:
        """Yield each frame with its place and drift. As for the clock, one stray timestamp is no jump."""
        head, was_off = self._head, False
        zero, tolerance = head.origin * head.rate + head.lead, TOLERANCE * head.rate - 1
        for frame, time in frames:
            drift = round(time * head.rate - zero) - place
            if frame.rate != head.rate or ((is_off := abs(drift) > tolerance) and was_off):
                raise Irregular
            yield frame, place, drift
            place, was_off = place + frame.samples, is_off

    def _frames(self, start: float | None = None) -> Iterator[Timed]:
        codec = self._track.codec_context if start is None else fresh_decoder(self._track.codec_context)
        check_strictly(codec)
        for packet in self._container.demux(self._track):
            if start is not None and packet.pts is not None and packet.pts * self._tick < start:
                continue
            if packet.is_corrupt:
                raise Irregular
            start = None
            for frame in codec.decode(packet):
                if frame.pts is None:
                    raise Irregular
                yield frame, frame.pts * self._tick


def fresh_decoder(used: AudioCodecContext) -> AudioCodecContext:
    """Return a decoder with no past. AAC and AC-3 make noise from random numbers, which a seek leaves be."""
    codec = av.CodecContext.create(used.codec)
    assert isinstance(codec, AudioCodecContext)
    codec.extradata, codec.sample_rate, codec.layout = used.extradata, used.sample_rate, used.layout
    return codec


def _without_first(frame: AudioFrame, count: int) -> AudioFrame:
    if not count:
        return frame
    queue, frame.pts = AudioFifo(), None
    queue.write(frame)
    queue.read(count)
    return queue.read() or frame
