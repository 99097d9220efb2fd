"""The cues of SubRip and WebVTT files: a line of times, then text."""

import re
from collections.abc import Iterator
from html import unescape

from wordclock.errors import InputError
from wordclock.formats.document import TIME, SourceLine, Stamp, SubtitleCue, cue_of, numbered_lines, stamp_of

# A mistyped arrow counts only after a full time, because "10:30 -> 11:00" is ordinary text.
FULL_TIME = r"-?\d+:\d+(?::\d|[.,]\d{3})"
TIMING = re.compile(rf"\s*(?={FULL_TIME}|\S+\s*-->)({TIME})\s*(?:--?-?|[–—])>\s*({TIME})(?!\S)")
LOOKS_TIMED = re.compile(
    rf"\s*{FULL_TIME}.*->|\s*-?\d+:\d.*-->|.*-->\s*-?\d+:\d|\s*\d+:\d+:\d+[.,]\d+\W+\d+:\d+:\d+[.,]\d+\s*$"
)
INLINE_TIME = re.compile(rf"<({TIME})>")
# SubRip has no escapes, so whatever is not a known tag is text: <laughs>, a<b and c>d.
SRT_TAG = r"</?(?:[biusc]|em|strong|font|span|ruby|rt|v)(?:\.[\w.-]+)?(?:\s+[\w-]+\s*=[^<>\n]*)?\s*>"
SRT_MARKUP = re.compile(rf"{SRT_TAG}|<v [^<>\n]*>|\{{\\[^{{}}]*\}}", re.IGNORECASE)
SRT_LINE_BREAK = re.compile(r"(?i:<br\s*/?>)|\\N")
VTT_MARKUP = re.compile(r"<rt\b.*?(?:</rt>|(?=</ruby>))|<[^<>]*>")
VTT_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")


def _blocks(source: str) -> list[tuple[list[Stamp], str, list[SourceLine]]]:
    """Return each timing line's two times and settings, with the lines up to the next one."""
    blocks: list[tuple[list[Stamp], str, list[SourceLine]]] = []
    for line in numbered_lines(source):
        if match := TIMING.match(line.text):
            blocks.append(
                ([stamp_of(match, group, line.offset) for group in (1, 2)], line.text[match.end() :], [])
            )
        elif LOOKS_TIMED.match(line.text):
            raise InputError(f"line {line.number}: cannot read the times in {line.text.strip()[:60]!r}")
        elif blocks:
            blocks[-1][2].append(line)
    return blocks


def srt_cues(source: str) -> Iterator[SubtitleCue]:
    blocks = _blocks(source)
    if source.strip() and not blocks:
        raise InputError("not SubRip: no line like 00:00:01,000 --> 00:00:02,000")
    numbered = bool(blocks) and source[: blocks[0][0][0].first].strip()[-1:].isdigit()
    for index, (stamps, _, lines) in enumerate(blocks, 1):
        texts = [line.text.strip("\ufeff \t") for line in lines if line.text.strip()]
        if numbered and index < len(blocks) and texts and texts[-1].isdigit():
            texts.pop()  # the next cue's number
        text = SRT_LINE_BREAK.sub("\n", "\n".join(texts)).replace("\\h", "\xa0")
        yield cue_of(
            stamps, SRT_MARKUP.sub("", text), re.search(r"\{\\(an[4-9]|pos)", text) is not None, "<u>" in text
        )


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
    if not blocks and not source.lstrip().startswith("WEBVTT"):
        raise InputError("not WebVTT: it does not begin with WEBVTT")
    for index, (stamps, settings, lines) in enumerate(blocks, 1):
        lines = _vtt_payload(lines, index == len(blocks))
        inner = [
            stamp_of(match, 1, line.offset) for line in lines for match in INLINE_TIME.finditer(line.text)
        ]
        text, placed = "\n".join(line.text for line in lines), "line:" in settings or "region:" in settings
        yield cue_of(stamps + inner, unescape(VTT_MARKUP.sub("", text)), placed, "<u>" in text)
