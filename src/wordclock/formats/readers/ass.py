"""The cues of ASS and SSA files: an event a line."""

import re
from collections.abc import Iterator

from wordclock.errors import InputError
from wordclock.formats.subtitle_document import (
    TIME,
    SourceLine,
    SubtitleCue,
    cue_of,
    numbered_lines,
    stamp_of,
)

ASS_FORMAT = "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
PLAIN_FIELDS = ("layer", "style", "name", "actor")
PLACING_TAG = re.compile(r"\\(an[4-9]|pos|move)")


def _event_pattern(line: SourceLine) -> re.Pattern[str]:
    """Return the pattern of the events under a Format line."""
    names = [name.strip() for name in line.text.lower().partition(":")[2].split(",")]
    if len(set(names)) < len(names) or not {"start", "end", "text"} <= set(names):
        raise InputError(f"line {line.number}: the Format line must name Start, End and Text, once each")
    time = TIME.replace("[.,]", "[.]")  # here a comma ends the field
    shapes = {"start": time, "end": time, "text": ".*"} | dict.fromkeys(PLAIN_FIELDS, "[^,]*")
    fields = (f"(?P<{name}>{shapes[name]})" if name in shapes else "[^,]*" for name in names)
    return re.compile(r"[^:]*:\s*" + r"\s*,\s*".join(fields))


def _raised_styles(source: str) -> Iterator[str]:
    """Yield the names of the styles that are not at the bottom, such as those of signs and songs."""
    names: list[str] = []
    for line in source.split("\n"):
        key, _, rest = line.strip().partition(":")
        fields = [field.strip() for field in rest.split(",")]
        if key.lower() == "format":
            names = [field.lower() for field in fields]
        elif key.lower() == "style":
            style = dict(zip(names, fields, strict=False))
            if style.get("alignment", "2") not in ("1", "2", "3"):
                yield style.get("name", "")


def _ass_cue(line: SourceLine, pattern: re.Pattern[str], raised: set[str]) -> SubtitleCue:
    from pysubs2 import SSAEvent

    if not (match := pattern.match(line.text)):
        raise InputError(f"line {line.number}: cannot read the event {line.text.strip()[:60]!r}")
    event = SSAEvent(text=match["text"])
    stamps = [stamp_of(match, match.re.groupindex[name], line.offset) for name in ("start", "end")]
    layer, style, name, actor = (match.groupdict().get(field, "").strip() for field in PLAIN_FIELDS)
    placed = layer not in ("", "0") or style in raised or PLACING_TAG.search(event.text) is not None
    text = "" if "\\p" in event.text and event.is_drawing else event.plaintext
    return cue_of(stamps, text, placed, speakers=(name or actor).split(" / "))


def ass_cues(source: str) -> Iterator[SubtitleCue]:
    if "[events]" not in source.lower():
        raise InputError("not ASS: it has no [Events] section")
    section, pattern = "", _event_pattern(SourceLine(0, 0, ASS_FORMAT))
    raised = set(_raised_styles(source))
    for line in numbered_lines(source):
        key = line.text.strip().lower().partition(":")[0]
        if key.startswith("["):
            section = key
        elif section == "[events]" and key == "format":
            pattern = _event_pattern(line)
        elif section == "[events]" and key == "dialogue":
            yield _ass_cue(line, pattern, raised)
