"""A subtitle file as it was written, with the place of every time in it, so that only times need change."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import unescape
from typing import NamedTuple

from wordclock.errors import InputError
from wordclock.formats.stamps import JOINER, ass_stamp, clock_stamp, srt_stamp, vtt_stamp
from wordclock.subtitles.pieces import milliseconds

TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,9}|:\d{3})?"
TIMING = re.compile(rf"[^\S\n]*({TIME})[^\S\n]*(?:--?-?|[–—])>[^\S\n]*({TIME})(?![^\s])")
LOOKS_TIMED = re.compile(r"\s*-?\d+:\d.*->|.*-->\s*-?\d+:\d|\s*\d+:\d+:\d+[.,]\d+\W+\d+:\d+:\d+[.,]\d+\s*$")
INLINE_TIME = re.compile(rf"<({TIME})>")
SRT_MARKUP = re.compile(r"</?[a-zA-Z][^<>\n]*>|\{\\[^{}]*\}")
VTT_MARKUP = re.compile(r"<rt\b.*?(?:</rt>|(?=</ruby>))|<[^<>]*>")
VTT_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
ASS_FORMAT = "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"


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
        """The same file with a new start and end, in seconds, for each cue."""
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
    """Times inside the text keep their share of the cue."""
    old_start, old_length = stamps[0].ms, max(stamps[1].ms - stamps[0].ms, 1)
    inner = (start + (stamp.ms - old_start) * (end - start) // old_length for stamp in stamps[2:])
    return [start, end, *(min(max(ms, start + 1), end - 1) for ms in inner)]


def _stamp(match: re.Match[str], group: int, offset: int) -> Stamp:
    whole, _, fraction = re.sub(r",|:(?=\d{3}$)", ".", match[group]).partition(".")
    seconds = sum(int(part) * 60**power for power, part in enumerate(reversed(whole.split(":"))))
    return Stamp(
        1000 * seconds + round(1000 * float(f"0.{fraction}")),
        offset + match.start(group),
        offset + match.end(group),
    )


def _cue(stamps: list[Stamp], text: str, placed: bool, underlined: bool = False) -> SubtitleCue:
    lines = filter(None, (line.strip() for line in text.replace(JOINER, "").split("\n")))
    return SubtitleCue(
        stamps[0].ms / 1000, stamps[1].ms / 1000, "\n".join(lines), tuple(stamps), placed, underlined
    )


class Line(NamedTuple):
    number: int
    offset: int
    text: str


def _lines(source: str) -> Iterator[Line]:
    offset = 0
    for number, text in enumerate(source.split("\n"), 1):
        yield Line(number, offset, text)
        offset += len(text) + 1


def _blocks(source: str) -> list[tuple[list[Stamp], str, list[Line]]]:
    """Each timing line's two times and settings, with every line up to the next timing line."""
    blocks: list[tuple[list[Stamp], str, list[Line]]] = []
    for line in _lines(source):
        if match := TIMING.match(line.text):
            blocks.append(
                ([_stamp(match, group, line.offset) for group in (1, 2)], line.text[match.end() :], [])
            )
        elif LOOKS_TIMED.match(line.text):
            raise InputError(f"line {line.number}: cannot read the times in {line.text.strip()[:60]!r}")
        elif blocks:
            blocks[-1][2].append(line)
    return blocks


def _srt_cues(source: str) -> Iterator[SubtitleCue]:
    blocks = _blocks(source)
    if source.strip() and not blocks:
        raise InputError("not SubRip: no line like 00:00:01,000 --> 00:00:02,000")
    numbered = bool(blocks) and source[: blocks[0][0][0].first].strip()[-1:].isdigit()
    for index, (stamps, _, lines) in enumerate(blocks, 1):
        texts = [line.text.strip("\ufeff \t") for line in lines if line.text.strip()]
        if numbered and index < len(blocks) and texts and texts[-1].isdigit():
            texts.pop()  # the next cue's number
        text = "\n".join(texts)
        yield _cue(
            stamps, SRT_MARKUP.sub("", text), re.search(r"\{\\(an[4-9]|pos)", text) is not None, "<u>" in text
        )


def _vtt_payload(lines: list[Line], is_last: bool) -> list[Line]:
    """A cue's own lines: not the comments after it, nor the next cue's identifier."""
    if (
        not is_last
        and len(lines) > 1
        and lines[-1].text.strip()
        and not all(line.text.strip() for line in lines)
    ):
        lines = lines[:-1]
    for index, line in enumerate(lines):
        if index and not lines[index - 1].text.strip() and VTT_BLOCK.match(line.text):
            return lines[:index]
    return lines


def _vtt_cues(source: str) -> Iterator[SubtitleCue]:
    blocks = _blocks(source)
    if not blocks and not source.lstrip().startswith("WEBVTT"):
        raise InputError("not WebVTT: it does not begin with WEBVTT")
    for index, (stamps, settings, lines) in enumerate(blocks, 1):
        lines = _vtt_payload(lines, index == len(blocks))
        inner = [_stamp(match, 1, line.offset) for line in lines for match in INLINE_TIME.finditer(line.text)]
        text, placed = "\n".join(line.text for line in lines), "line:" in settings or "region:" in settings
        yield _cue(stamps + inner, unescape(VTT_MARKUP.sub("", text)), placed, "<u>" in text)


def _event_pattern(line: Line) -> re.Pattern[str]:
    """What the events under a Format line look like."""
    names = [name.strip() for name in line.text.lower().partition(":")[2].split(",")]
    if len(set(names)) < len(names) or not {"start", "end", "text"} <= set(names):
        raise InputError(f"line {line.number}: the Format line must name Start, End and Text, once each")
    time = TIME.replace("[.,]", "[.]")  # here a comma ends the field
    shapes = {"start": time, "end": time, "text": ".*", "layer": "[^,]*"}
    fields = (f"(?P<{name}>{shapes[name]})" if name in shapes else "[^,]*" for name in names)
    return re.compile(r"[^:]*:\s*" + r"\s*,\s*".join(fields))


def _ass_cue(line: Line, pattern: re.Pattern[str]) -> SubtitleCue:
    from pysubs2 import SSAEvent

    if not (match := pattern.match(line.text)):
        raise InputError(f"line {line.number}: cannot read the event {line.text.strip()[:60]!r}")
    event = SSAEvent(text=match["text"])
    stamps = [_stamp(match, match.re.groupindex[name], line.offset) for name in ("start", "end")]
    layered = match.groupdict().get("layer", "0").strip() not in ("", "0")
    placed = layered or re.search(r"\\(an[4-9]|pos|move)", event.text) is not None
    return _cue(stamps, "" if "\\p" in event.text and event.is_drawing else event.plaintext, placed)


def _ass_cues(source: str) -> Iterator[SubtitleCue]:
    if "[events]" not in source.lower():
        raise InputError("not ASS: it has no [Events] section")
    section, pattern = "", _event_pattern(Line(0, 0, ASS_FORMAT))
    for line in _lines(source):
        key = line.text.strip().lower().partition(":")[0]
        if key.startswith("["):
            section = key
        elif section == "[events]" and key == "format":
            pattern = _event_pattern(line)
        elif section == "[events]" and key == "dialogue":
            yield _ass_cue(line, pattern)


PARSERS: dict[str, Callable[[str], Iterator[SubtitleCue]]] = {
    "srt": _srt_cues,
    "vtt": _vtt_cues,
    "ass": _ass_cues,
}
