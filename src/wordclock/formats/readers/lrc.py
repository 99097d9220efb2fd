"""The cues of LRC lyrics: a line stays until the next time in the file."""

import re
from collections.abc import Iterator

from wordclock.formats.subtitle_document import (
    UNWRITTEN,
    Stamp,
    SubtitleCue,
    cue_of,
    numbered_lines,
    parse_time,
)

TIME = r"-?\d{1,4}:\d\d(?:[.:]\d{1,3})?"
LINE_TIMES = re.compile(rf"(?:\s*\[{TIME}\])+")
ANY_TIME = re.compile(rf"[\[<]({TIME})[\]>]")
HEADER = re.compile(r"\s*\[[a-z#]+:.*\]\s*$", re.IGNORECASE)
OFFSET = re.compile(r"^\s*\[offset:\s*([+-]?\d{1,9})\s*\]", re.IGNORECASE | re.MULTILINE)
LAST_LINE = 5000  # ms that a last line stays if nothing ends it


def is_lrc(source: str, named_so: bool) -> bool:
    """Return whether a text is LRC. Transcripts have times in brackets too, but not in hundredths."""
    lines = [line for line in source.split("\n") if line.strip() and not HEADER.match(line)]
    if named_so:
        return any(map(LINE_TIMES.match, lines))
    return bool(lines) and all(re.match(r"\s*\[-?\d+:\d\d\.\d\d\]", line) for line in lines)


def lrc_cues(source: str) -> Iterator[SubtitleCue]:
    origin = -int(offset[1]) if (offset := OFFSET.search(source)) else 0
    showings: list[tuple[Stamp, str, list[Stamp]]] = []
    for line in numbered_lines(source):
        if opening := LINE_TIMES.match(line.text):
            stamps = [_stamp(match, line.offset, origin) for match in ANY_TIME.finditer(line.text)]
            count, text = opening[0].count("["), ANY_TIME.sub("", line.text[opening.end() :])
            for index, start in enumerate(stamps[:count]):  # a chorus is written once, with all its times
                showings.append((start, re.sub(" +", " ", text).strip(), [] if index else stamps[count:]))
    showings.sort(key=lambda showing: showing[0].ms)
    cues: list[SubtitleCue] = []
    end: Stamp | None = None
    for start, text, inner in reversed(showings):
        if not text:
            end = start
            continue
        if cues and cues[-1].stamps[0].ms == start.ms:  # such as a translation under the line
            end = _implied(cues[-1].stamps[1].ms)
        last = max([start.ms + LAST_LINE, *(stamp.ms for stamp in inner)])
        cues.append(cue_of([start, end or _implied(last), *inner], text))
        end = _implied(start.ms)
    return reversed(cues)


def _stamp(match: re.Match[str], offset: int, origin: int) -> Stamp:
    minutes, _, rest = match[1].partition(":")
    ms = parse_time(f"{minutes}:{rest.replace(':', '.')}")
    return Stamp(origin + ms, offset + match.start(1), offset + match.end(1), origin)


def _implied(ms: int) -> Stamp:
    return Stamp(ms, UNWRITTEN, UNWRITTEN)
