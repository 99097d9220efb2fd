"""A subtitle file as it was written, with the place of every time in it, so that only times need change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wordclock.formats.stamps import (
    JOINER,
    RIGHT_TO_LEFT_END,
    RIGHT_TO_LEFT_START,
    ass_stamp,
    clock_stamp,
    srt_stamp,
    vtt_stamp,
)
from wordclock.subtitles.pieces import milliseconds

TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,9}|:\d{3})?"
INVISIBLE = str.maketrans("", "", JOINER + RIGHT_TO_LEFT_START + RIGHT_TO_LEFT_END)


class Stamp(NamedTuple):
    """A time, and where it is written."""

    ms: int
    first: int
    stop: int


@dataclass(frozen=True)
class SubtitleCue:
    start: float  # seconds
    end: float
    text: str  # without markup; a line feed between lines
    stamps: tuple[Stamp, ...]  # its start, its end, then any inside its text
    placed: bool = False  # it has a position or a layer of its own, so it may share its time with others
    underlined: bool = False  # in part, as when each word is highlighted in turn


@dataclass(frozen=True)
class SubtitleDocument:
    format: str
    source: str
    cues: list[SubtitleCue]  # in the file's order

    def retimed(self, spans: Sequence[tuple[float, float]]) -> str:
        """Return the same file with a new start and end, in seconds, for each cue."""
        changes: list[tuple[Stamp, int]] = []
        for cue, (start, end) in zip(self.cues, spans, strict=True):
            first = milliseconds(start)
            last = max(milliseconds(end), first + (10 if self.format == "ass" else 1))
            changes += zip(cue.stamps, _moved(cue.stamps, first, last), strict=True)
        parts: list[str] = []
        position = 0
        for stamp, ms in sorted(changes, key=lambda change: change[0].first):
            parts += (
                self.source[position : stamp.first],
                self._written(ms, self.source[stamp.first : stamp.stop]),
            )
            position = stamp.stop
        return "".join([*parts, self.source[position:]])

    def _written(self, ms: int, old: str) -> str:
        if self.format == "vtt":
            return clock_stamp(ms) if old.count(":") > 1 else vtt_stamp(ms)
        return ass_stamp(ms) if self.format == "ass" else srt_stamp(ms)


def _moved(stamps: tuple[Stamp, ...], start: int, end: int) -> list[int]:
    """Return a cue's new times. Those inside the text keep their share of the cue."""
    old_start, old_length = stamps[0].ms, max(stamps[1].ms - stamps[0].ms, 1)
    inner = (start + (stamp.ms - old_start) * (end - start) // old_length for stamp in stamps[2:])
    return [start, end, *(min(max(ms, start + 1), end - 1) for ms in inner)]


def stamp_of(match: re.Match[str], group: int, offset: int) -> Stamp:
    whole, _, fraction = re.sub(r",|:(?=\d{3}$)", ".", match[group]).partition(".")
    seconds = sum(int(part) * 60**power for power, part in enumerate(reversed(whole.split(":"))))
    return Stamp(
        1000 * seconds + round(1000 * float(f"0.{fraction}")),
        offset + match.start(group),
        offset + match.end(group),
    )


def cue_of(stamps: list[Stamp], text: str, placed: bool, underlined: bool = False) -> SubtitleCue:
    lines = filter(None, (line.strip() for line in text.translate(INVISIBLE).split("\n")))
    return SubtitleCue(
        stamps[0].ms / 1000, stamps[1].ms / 1000, "\n".join(lines), tuple(stamps), placed, underlined
    )


class SourceLine(NamedTuple):
    number: int
    offset: int
    text: str


def numbered_lines(source: str) -> Iterator[SourceLine]:
    offset = 0
    for number, text in enumerate(source.split("\n"), 1):
        yield SourceLine(number, offset, text)
        offset += len(text) + 1
