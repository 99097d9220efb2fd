"""The cues of SubRip, WebVTT and SubViewer files: a line of times, then text."""

import re
from collections.abc import Callable, Iterator
from html import unescape

from wordclock.errors import InputError
from wordclock.formats.subtitle_document import (
    HOUR,
    TIME,
    SourceLine,
    Stamp,
    SubtitleCue,
    cue_of,
    numbered_lines,
    stamp_of,
)

# A mistyped arrow counts only after a full time, because "10:30 -> 11:00" is ordinary text.
FULL_TIME = r"-?\d+:-?\d+(?::-?\d|[.,]\d{3})"
TIMING = re.compile(rf"\s*(?={FULL_TIME}|\S+\s*-->)({TIME})\s*(?:--?-?|[–—])>\s*({TIME})(?!\S)")
SBV_TIMING = re.compile(r"\s*(\d+:\d\d:\d\d\.\d+),(\d+:\d\d:\d\d\.\d+)\s*$")
CUE_SETTINGS = re.compile(r"(?:\s+\w+:\S+)*\s*")
LOOKS_TIMED = re.compile(
    rf"\s*{FULL_TIME}.*->|\s*-?\d+:\d.*-->|.*-->\s*-?\d+:\d|\s*\d+:\d+:\d+[.,]\d+\W+\d+:\d+:\d+[.,]\d+\s*$"
)
INLINE_TIME = re.compile(rf"<({TIME})>")
# SubRip has no escapes, so whatever is not a known tag is text: <laughs>, a<b and c>d.
SRT_TAG = r"</?(?:[biusc]|em|strong|font|span|ruby|rt|v)(?:\.[\w.-]+)?(?:\s+[\w-]+\s*=[^<>\n]*)?\s*>"
SRT_MARKUP = re.compile(rf"{SRT_TAG}|\{{\\[^{{}}]*\}}", re.IGNORECASE)
SRT_LINE_BREAK = re.compile(r"(?i:<br\s*/?>)|\\N")
VTT_MARKUP = re.compile(r"<rt\b.*?(?:</rt>|(?=</ruby>))|<[^<>]*>")
VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>\n]*)>|</v>")
VTT_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")


Block = tuple[list[Stamp], str, list[SourceLine]]


def has_cue_blocks(source: str) -> bool:
    """Return whether most lines that start with two times have no text, as those of a transcript do."""
    timings = filter(None, map(TIMING.match, source.split("\n")))
    bare = [CUE_SETTINGS.fullmatch(match.string, match.end()) is not None for match in timings]
    return 2 * sum(bare) > len(bare)


def _blocks(source: str, timing: re.Pattern[str] = TIMING) -> list[Block]:
    """Return each timing line's two times and settings, with the lines up to the next one."""
    blocks: list[Block] = []
    for line in numbered_lines(source):
        if match := timing.match(line.text):
            blocks.append(
                ([stamp_of(match, group, line.offset) for group in (1, 2)], line.text[match.end() :], [])
            )
        elif LOOKS_TIMED.match(line.text):
            raise InputError(f"line {line.number}: cannot read the times in {line.text.strip()[:60]!r}")
        elif blocks:
            blocks[-1][2].append(line)
    if blocks and blocks[0][0][0].ms > 23 * HOUR and blocks[-1][0][1].ms < 12 * HOUR:
        for stamps, _, _ in blocks:  # a shift before the start wrapped around midnight
            stamps[:] = [each._replace(ms=each.ms - 24 * HOUR * (each.ms > 23 * HOUR)) for each in stamps]
    return blocks


def _voiced_lines(text: str, plain: Callable[[str], str]) -> tuple[str, list[str | None]]:
    """Return a cue's plain text, with a new line wherever the voice changes, and each line's speaker."""
    parts = VOICE.split(text)
    names = [None, *(name and " ".join(unescape(name).split()) for name in parts[1::2])]
    lines: list[str] = []
    speakers: list[str | None] = []
    for name, part in zip(names, parts[::2], strict=True):
        own = plain(part).split("\n")
        if lines and not any(map(str.isalnum, lines[-1])):  # a dash before the tag
            own[0] = lines.pop() + own[0]
            speakers.pop()
        lines += own
        speakers += [name] * len(own)
    return "\n".join(lines), speakers


def srt_cues(source: str) -> Iterator[SubtitleCue]:
    blocks = _blocks(source)
    numbered = bool(blocks) and source[: blocks[0][0][0].first].strip()[-1:].isdigit()
    for index, (stamps, _, lines) in enumerate(blocks, 1):
        texts = [line.text.strip("\ufeff \t") for line in lines if line.text.strip()]
        if numbered and index < len(blocks) and texts and texts[-1].isdigit():
            texts.pop()  # the next cue's number
        text = SRT_LINE_BREAK.sub("\n", "\n".join(texts)).replace("\\h", "\xa0")
        plain, speakers = _voiced_lines(text, lambda part: SRT_MARKUP.sub("", part))
        placed = re.search(r"\{\\(an[4-9]|pos)", text) is not None
        yield cue_of(stamps, plain, placed, "<u>" in text, speakers)


def sbv_cues(source: str) -> Iterator[SubtitleCue]:
    for stamps, _, lines in _blocks(source, SBV_TIMING):
        yield cue_of(stamps, "\n".join(line.text for line in lines).replace("[br]", "\n"))


def _vtt_payload(lines: list[SourceLine], is_last: bool) -> list[SourceLine]:
    """Return a cue's own lines, without the comments after it or the next cue's identifier."""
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


def vtt_cues(source: str) -> Iterator[SubtitleCue]:
    blocks = _blocks(source)
    for index, (stamps, settings, lines) in enumerate(blocks, 1):
        lines = _vtt_payload(lines, index == len(blocks))
        inner = [
            stamp_of(match, 1, line.offset) for line in lines for match in INLINE_TIME.finditer(line.text)
        ]
        text, placed = "\n".join(line.text for line in lines), "line:" in settings or "region:" in settings
        plain, speakers = _voiced_lines(text, lambda part: unescape(VTT_MARKUP.sub("", part)))
        yield cue_of(stamps + inner, plain, placed, "<u>" in text, speakers)
