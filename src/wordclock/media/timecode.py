"""The frame rate and start timecode that a file states."""

from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING

from wordclock.smpte import Timecode

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.stream import VideoStream

WHOLE_RATES = (24, 25, 30, 48, 50, 60, 100, 120)
STANDARD_RATES = (
    *map(Fraction, WHOLE_RATES),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60, 120)),
)
RATE_TOLERANCE = 0.01  # a phone's variable rate averages within this share of the one that it aims at


def picture_of(container: "InputContainer") -> "VideoStream | None":
    """Return a file's video stream. Cover art is not one."""
    from av.stream import Disposition

    moving = [video for video in container.streams.video if Disposition.attached_pic not in video.disposition]
    return max(moving, key=lambda video: Disposition.default in video.disposition, default=None)


def frame_rate(container: "InputContainer") -> Fraction | None:
    """Return the exact rate of the picture, or None without one. A variable rate gives its usual value."""
    if not (video := picture_of(container)) or not (stated := video.average_rate or video.guessed_rate):
        return None
    # An interlaced stream's guessed rate may count fields, and a stream with pauses has a low average.
    rates = [Fraction(rate) for rate in (stated, video.guessed_rate) if rate]
    exact = (rate for rate in rates if rate in STANDARD_RATES)
    nearest = min(STANDARD_RATES, key=lambda rate: abs(rate - rates[0]))
    return next(exact, nearest if abs(nearest / rates[0] - 1) < RATE_TOLERANCE else rates[0])


def start_timecode(container: "InputContainer", rate: Fraction) -> Timecode | None:
    """Return the timecode of a file's first frame, or None if it states none.

    Broadcast WAV counts samples since midnight instead, which `rate` turns into frames.
    """
    streams = *container.streams.video, *container.streams.data
    for metadata in *(stream.metadata for stream in streams), container.metadata:
        tags = {name.lower(): value for name, value in metadata.items()}
        with suppress(ValueError):
            return Timecode.parse(tags.get("timecode", ""))
        if tags.get("time_reference", "").isdecimal() and container.streams.audio:
            seconds = Fraction(int(tags["time_reference"]), container.streams.audio[0].rate or 1)
            return Timecode.of_frame(round(seconds * rate), rate)
    return None
