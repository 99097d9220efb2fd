"""What a recording's picture is like: its size, orientation, colours and frame rate."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import av
from av.container import InputContainer
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

from wordclock.errors import InputError
from wordclock.media.packets import demuxed
from wordclock.media.recording import Recording

WHOLE_RATES = (24, 25, 30, 48, 50, 60, 100, 120)
STANDARD_RATES = (
    *map(Fraction, WHOLE_RATES),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60, 120)),
)
RATE_TOLERANCE = 0.01  # a phone's variable rate averages within this share of the one that it aims at
HDR_TRANSFERS = {16: "pq", 18: "hlg"}  # by their codes in ITU-T H.273
FINE_TICK = Fraction(1, 90_000)  # for a variable rate, as in MPEG
WORTH_THREADS = 160 * 120  # pixels; handing a smaller frame to a thread costs more than coding it
USUAL_RATE = Fraction(30)  # of a stream that states none, as a browser's recording does
FASTEST_RATE = 240  # a higher one is the tick of a clock, and no frame rate


@dataclass(frozen=True)
class Picture:
    index: int  # of its stream
    codec: str
    profile: str | None
    width: int  # as it is stored
    height: int
    pixel_format: str
    depth: int  # bits
    pixel_aspect: Fraction
    matrix: tuple[int, ...] | None  # how a player turns and mirrors it
    is_sideways: bool
    is_interlaced: bool
    colours: dict[str, int]  # the attributes of a codec context that say what its values mean
    rate: Fraction
    is_steady: bool  # whether every frame lasts as long
    tick: Fraction  # the unit of its timestamps
    start: float  # of its first frame, on the transcript's clock
    seconds: float  # 0 if the file does not say

    @property
    def shown_size(self) -> tuple[int, int]:
        """Width and height in square pixels, the right way up."""
        size = round(self.width * self.pixel_aspect), self.height
        return size[::-1] if self.is_sideways else size

    @property
    def output_tick(self) -> Fraction:
        """The unit of time for encoding it: a frame, if the frames lie a whole number of those from 0."""
        phase = self.start * self.rate
        return 1 / self.rate if self.is_steady and abs(phase - round(phase)) < 0.03 else FINE_TICK

    @property
    def threads(self) -> int:
        """How many threads a codec should use on it, where 0 is one for each core."""
        return int(self.width * self.height < WORTH_THREADS)

    @property
    def is_rgb(self) -> bool:
        return self.colours["colorspace"] == 0

    @property
    def hdr(self) -> str | None:
        return HDR_TRANSFERS.get(self.colours["color_trc"])


def picture_of(container: InputContainer) -> VideoStream | None:
    """Return a file's video stream. Cover art is not one."""
    moving = [video for video in container.streams.video if Disposition.attached_pic not in video.disposition]
    return max(moving, key=lambda video: Disposition.default in video.disposition, default=None)


def frame_rate(container: InputContainer) -> Fraction | None:
    """Return the exact rate of the picture, or None without one. A variable rate gives its usual value."""
    if not (video := picture_of(container)) or not (stated := video.average_rate or video.guessed_rate):
        return None
    # An interlaced stream's guessed rate may count fields, and a stream with pauses has a low average.
    rates = [_fraction(rate) for rate in (stated, video.guessed_rate) if rate]
    exact = (rate for rate in rates if rate in STANDARD_RATES)
    nearest = min(STANDARD_RATES, key=lambda rate: abs(rate - rates[0]))
    return next(exact, nearest if abs(nearest / rates[0] - 1) < RATE_TOLERANCE else rates[0])


def read_picture(recording: Recording) -> Picture | None:
    """Return the facts of a recording's picture, or None if it has only sound and cover art."""
    with recording.container() as container:
        if (video := picture_of(container)) is None:
            return None
        if not video.codec_context or not (frame := next(decoded_frames(container, video), None)):
            raise InputError(f"{recording.name}: its picture cannot be decoded")
        codec, rate = video.codec_context, frame_rate(container)
        tick = _fraction(video.time_base or Fraction(1, 1000))
        matrix = frame.side_data.get("DISPLAYMATRIX")
        rate = rate if rate and rate <= FASTEST_RATE else USUAL_RATE
        first = frame.pts or 0 if video.start_time is None else video.start_time
        return Picture(
            index=video.index,
            codec=codec.codec.canonical_name,
            profile=codec.profile,
            width=frame.width,
            height=frame.height,
            pixel_format=frame.format.name,
            depth=max(component.bits for component in frame.format.components),
            pixel_aspect=_fraction(video.sample_aspect_ratio or Fraction(1)),
            matrix=struct.unpack("9i", bytes(matrix)) if matrix else None,
            is_sideways=round(frame.rotation / 90) % 2 == 1,
            is_interlaced=frame.interlaced_frame,
            colours={
                name: int(getattr(frame, name))
                for name in ("color_range", "color_primaries", "color_trc", "colorspace")
            },
            rate=rate,
            is_steady=abs((video.average_rate or 0) / rate - 1) < 1e-4,
            tick=tick,
            start=float(first * tick) - recording.origin(),
            seconds=float((video.duration or 0) * tick) or _whole_length(container),
        )


def _fraction(ratio: "av.AVRational | Fraction") -> Fraction:
    """Return one of PyAV's ratios as Python's own, whose arithmetic is not limited to 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator)


def _whole_length(container: InputContainer) -> float:
    """Return a file's seconds. Matroska states the time of its end, wherever its clock starts."""
    start = container.start_time or 0 if container.format.name.startswith("matroska") else 0
    return max((container.duration or 0) - max(start, 0), 0) / av.time_base


def decoded_frames(container: InputContainer, video: VideoStream) -> Iterator[av.VideoFrame]:
    """Yield a stream's frames from where the container stands, carrying on past damage."""
    for stream in container.streams:
        stream.discard = Discard.default if stream is video else Discard.all
    for packet in demuxed(container, video):
        with suppress(av.FFmpegError):
            yield from video.codec_context.decode(packet)
