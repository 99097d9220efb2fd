"""A subtitle file as it was written, with the place of every time in it, so that only times need change."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from wordclock.formats.timestamps import (
    JOINER,
    RIGHT_TO_LEFT_END,
    RIGHT_TO_LEFT_START,
    ass_stamp,
    clock_stamp,
    lrc_stamp,
    srt_stamp,
    vtt_stamp,
)
from wordclock.subtitles.pieces import milliseconds

# A careless shift leaves minus signs in any field, and fields that it did not carry over.
TIME = r"(?:-?\d{1,4}:)?-?\d{1,4}:-?\d{1,5}(?:[.,]-?\d{1,17}|:\d{3})?"
INVISIBLE = str.maketrans("", "", JOINER + RIGHT_TO_LEFT_START + RIGHT_TO_LEFT_END)
HOUR = 3_600_000  # ms
UNWRITTEN = -1  # the place of a time that the file only implies
STEPS = {"ass": 10, "lrc": 10}  # ms, for the formats that count centiseconds
WRITERS = {
    "srt": srt_stamp,
    "ass": ass_stamp,
    "lrc": lrc_stamp,
    "ttml": clock_stamp,
    "sbv": lambda ms: clock_stamp(ms).removeprefix("0"),
}


class Stamp(NamedTuple):
    """A time, and where it is written."""

    ms: int
    first: int
    stop: int
    origin: int | None = 0  # the ms that the written time counts from; None for its cue's start


@dataclass(frozen=True)
class SubtitleCue:
    text: str  # without markup; a line feed between lines
    stamps: tuple[Stamp, ...]  # its start, its end, then any inside its text
    speakers: tuple[str | None, ...]  # one for each line
    placed: bool = False  # it has a position or a layer of its own, so it may share its time with others
    underlined: bool = False  # in part, as when each word is highlighted in turn

    @property
    def start(self) -> float:
        return self.stamps[0].ms / 1000

    @property
    def end(self) -> float:
        return self.stamps[1].ms / 1000

    def turns(self) -> list[tuple[str | None, str]]:
        """Return the speaker and the text of each run of lines that one speaker says."""
        lines = zip(self.speakers, self.text.split("\n"), strict=False)
        runs = groupby(lines, key=lambda line: line[0])
        return [(speaker, "\n".join(text for _, text in run)) for speaker, run in runs] or [(None, "")]


@dataclass(frozen=True)
class SubtitleDocument:
    format: str
    source: str
    cues: list[SubtitleCue]  # in the file's order
    language: str = ""  # if the file states it

    @property
    def step(self) -> int:
        """The format's unit of time, in ms."""
        return STEPS.get(self.format, 1)

    def retimed(self, spans: Sequence[tuple[float, float]]) -> str:
        """Return the same file with a new start and end, in seconds, for each cue."""
        changes: list[tuple[Stamp, int]] = []
        for cue, (start, end) in zip(self.cues, spans, strict=True):
            first = milliseconds(start)
            moved = _moved(cue.stamps, first, max(milliseconds(end), first + self.step))
            for stamp, ms in zip(cue.stamps, moved, strict=True):
                if stamp.first != UNWRITTEN:
                    changes.append((stamp, max(0, ms - (first if stamp.origin is None else stamp.origin))))
        parts: list[str] = []
        position = 0
        for stamp, ms in sorted(changes, key=lambda change: change[0].first):
            old = self.source[stamp.first : stamp.stop]
            parts += self.source[position : stamp.first], self._written(ms, old)
            position = stamp.stop
        return "".join([*parts, self.source[position:]])

    def _written(self, ms: int, old: str) -> str:
        if self.format == "vtt":
            return clock_stamp(ms) if old.count(":") > 1 else vtt_stamp(ms)
        return WRITERS[self.format](ms)


def _moved(stamps: tuple[Stamp, ...], start: int, end: int) -> list[int]:
    """Return a cue's new times. Those inside the text keep their share of the cue."""
    old_start, old_end = stamps[0].ms, stamps[1].ms

    def inside(ms: int) -> int:
        if ms in (old_start, old_end):
            return start if ms == old_start else end
        moved = start + (ms - old_start) * (end - start) // max(old_end - old_start, 1)
        return min(max(moved, start + 1), end - 1)

    return [start, end, *(inside(stamp.ms) for stamp in stamps[2:])]


def parse_time(text: str) -> int:
    """Return the ms of a match of TIME, which are negative if a shift took it before the start."""
    whole, _, fraction = re.sub(r",|(?<=:\d\d):(?=\d{3}$)", ".", text.replace("-", "")).partition(".")
    seconds = sum(int(part) * 60**power for power, part in enumerate(reversed(whole.split(":"))))
    # ",1000" is a rounding that was not carried into the seconds.
    ms = 1000 * seconds + (1000 if text.endswith(",1000") else round(1000 * float(f"0.{fraction}")))
    if re.match(r"-0?1:[3-5]\d:\d", text):  # floor division writes -2 s as -1:59:58
        return ms - 2 * HOUR
    return -ms if "-" in text else ms


def stamp_of(match: re.Match[str], group: int, offset: int) -> Stamp:
    return Stamp(parse_time(match[group]), offset + match.start(group), offset + match.end(group))


def cue_of(
    stamps: Sequence[Stamp],
    text: str,
    placed: bool = False,
    underlined: bool = False,
    speakers: Sequence[str | None] = (),
) -> SubtitleCue:
    """Make a cue without blank lines. `speakers` has a name for each line of `text`, or one for all."""
    lines = [line.strip() for line in text.translate(INVISIBLE).split("\n")]
    names = speakers if len(speakers) == len(lines) else [" / ".join(filter(None, speakers))] * len(lines)
    kept = tuple(name or None for name, line in zip(names, lines, strict=True) if line)
    return SubtitleCue("\n".join(filter(None, lines)), tuple(stamps), kept, placed, underlined)


class SourceLine(NamedTuple):
    number: int
    offset: int
    text: str


def numbered_lines(source: str) -> Iterator[SourceLine]:
    offset = 0
    for number, text in enumerate(source.split("\n"), 1):
        yield SourceLine(number, offset, text)
        offset += len(text) + 1
