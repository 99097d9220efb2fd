"""SMPTE timecodes, and the frames that they stand for."""

import re
from fractions import Fraction
from typing import NamedTuple

TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;.])(\d{2,3})")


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
