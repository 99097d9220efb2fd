"""SMPTE timecodes, and the frame rate and start timecode that a file states."""

import re
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.stream import VideoStream

TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;.])(\d{2,3})")
WHOLE_RATES = (24, 25, 30, 48, 50, 60, 100, 120)
STANDARD_RATES = (
    *map(Fraction, WHOLE_RATES),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60, 120)),
)
RATE_TOLERANCE = 0.01  # a phone's variable rate averages within this share of the one that it aims at


class Timecode(NamedTuple):
    """The label of a frame. It counts whole frames a second, so at 23.976 it runs 0.1% behind the clock."""

    seconds: int
    frames: int = 0
    is_drop_frame: bool = False

    @classmethod
    def parse(cls, text: str) -> "Timecode":
        """Read HH:MM:SS:FF, or HH:MM:SS;FF for drop-frame. Raise ValueError for anything else."""
        if not (match := TIMECODE.fullmatch(text.strip())):
            raise ValueError(f"{text!r} is not a timecode such as 10:00:00:00, or 01:00:00;00 for drop-frame")
        return cls(3600 * int(match[1]) + 60 * int(match[2]) + int(match[3]), int(match[5]), match[4] != ":")

    @classmethod
    def of_frame(cls, frame: int, rate: Fraction, is_drop_frame: bool = False) -> "Timecode":
        """Return the label of a frame that is counted from 00:00:00:00."""
        if skipped := _skipped_labels(rate) * is_drop_frame:
            tens, rest = divmod(frame, 600 * round(rate) - 9 * skipped)
            frame += skipped * (9 * tens + max(rest - skipped, 0) // (60 * round(rate) - skipped))
        return cls(*divmod(frame, round(rate)), bool(skipped))

    def frame(self, rate: Fraction) -> int:
        """Return the frames since 00:00:00:00. Raise ValueError if no frame has this label at that rate."""
        minutes, skipped = self.seconds // 60, _skipped_labels(rate) * self.is_drop_frame
        frame = self.seconds * round(rate) + self.frames - skipped * (minutes - minutes // 10)
        if self.of_frame(frame, rate, self.is_drop_frame) != self:
            raise ValueError(f"there is no timecode {self} at {float(rate):.5g} frames a second")
        return frame

    def __str__(self) -> str:
        clock = f"{self.seconds // 3600:02}:{self.seconds // 60 % 60:02}:{self.seconds % 60:02}"
        return f"{clock}{';' if self.is_drop_frame else ':'}{self.frames:02}"


def _skipped_labels(rate: Fraction) -> int:
    """Return how many labels drop-frame leaves out at the start of nine minutes in ten."""
    return round(rate) // 15 if rate.denominator == 1001 and round(rate) % 30 == 0 else 0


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
