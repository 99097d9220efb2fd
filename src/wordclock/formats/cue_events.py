"""The cues of ASS and SSA files: an event a line."""

import re
from collections.abc import Iterator

from wordclock.errors import InputError
from wordclock.formats.document import TIME, Line, SubtitleCue, cue_of, numbered_lines, stamp_of

ASS_FORMAT = "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"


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
    stamps = [stamp_of(match, match.re.groupindex[name], line.offset) for name in ("start", "end")]
    layered = match.groupdict().get("layer", "0").strip() not in ("", "0")
    placed = layered or re.search(r"\\(an[4-9]|pos|move)", event.text) is not None
    return cue_of(stamps, "" if "\\p" in event.text and event.is_drawing else event.plaintext, placed)


def ass_cues(source: str) -> Iterator[SubtitleCue]:
    if "[events]" not in source.lower():
        raise InputError("not ASS: it has no [Events] section")
    section, pattern = "", _event_pattern(Line(0, 0, ASS_FORMAT))
    for line in numbered_lines(source):
        key = line.text.strip().lower().partition(":")[0]
        if key.startswith("["):
            section = key
        elif section == "[events]" and key == "format":
            pattern = _event_pattern(line)
        elif section == "[events]" and key == "dialogue":
            yield _ass_cue(line, pattern)
