"""The cues of TTML, IMSC and DFXP files: a `p` element each."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from wordclock.errors import InputError
from wordclock.formats.subtitle_document import (
    UNWRITTEN,
    Stamp,
    SubtitleCue,
    SubtitleDocument,
    cue_of,
    numbered_lines,
    parse_time,
)

TIMING = re.compile(r"""\s(begin|end|dur)\s*=\s*["']\s*([^"']*?)\s*["']""")
CLOCK_TIME = re.compile(r"(-?\d{1,4}:\d\d(?::\d\d)?(?:[.,]\d{1,9})?)(?::(\d{1,3})(?:\.\d+)?)?")
OFFSET_TIME = re.compile(r"(-?\d{1,20}(?:\.\d+)?)(h|ms|m|s|f|t|)")
DECLARED_ENCODING = re.compile(r"""\A(\s*<\?xml[^>]*encoding\s*=\s*["'])(?!utf-8)[^"']*""", re.IGNORECASE)
UNSHOWN = ("metadata", "desc", "title")


@dataclass
class _Element:
    name: str
    attributes: dict[str, str]
    start: int  # ms; the times of its children count from here
    stamps: list[Stamp] = field(default_factory=list)


class _TtmlParser(HTMLParser):
    """Unlike the XML parsers, this one tells where each tag is, and it expands no entities."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.offsets = [line.offset for line in numbered_lines(source)]
        self.units = {"h": 3_600_000.0, "m": 60_000.0, "s": 1000.0, "": 1000.0, "ms": 1.0}
        self.units |= {"f": 1000 / 30, "t": 1000.0}
        self.open = [_Element("", {}, 0)]
        self.language, self.text = "", ""
        self.names: dict[str, str] = {}  # of the agents, by id
        self.inner: list[Stamp] = []  # of the open paragraph's spans
        self.paragraphs: list[tuple[list[Stamp], str, dict[str, str]]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        name, parent = tag.rpartition(":")[2], self.open[-1]
        attributes = {key.rpartition(":")[2]: value or "" for key, value in attrs}
        if name == "br":
            self.text += "\n"
            return
        if name == "tt":
            self._read_settings(attributes)
        elif name == "p":
            self.text, self.inner = "", []
        stamps = self._stamps(parent.start)
        inherited = {key: parent.attributes[key] for key in ("agent", "region") if key in parent.attributes}
        self.open.append(
            _Element(name, inherited | attributes, stamps[0].ms if stamps else parent.start, stamps)
        )
        if name == "span" and not any(each.name == "p" and each.stamps for each in self.open):
            self.inner += stamps

    def handle_endtag(self, tag: str) -> None:
        name = tag.rpartition(":")[2]
        while name in (each.name for each in self.open[1:]):
            element = self.open.pop()
            if element.name == "p":
                self._add_paragraph(element)
            if element.name == name:
                break

    def handle_data(self, data: str) -> None:
        path = {each.name: each.attributes for each in self.open}
        if "agent" in path and "name" in path:
            self.names.setdefault(path["agent"].get("id", ""), " ".join(data.split()))
        elif "body" in path and not path.keys() & {"p", *UNSHOWN} and data.strip():
            raise InputError(f"line {self.getpos()[0]}: there is text outside any paragraph")
        elif not path.keys() & UNSHOWN and self.open[-1].attributes.get("ruby") != "text":
            keeps_lines = any(each.get("space") == "preserve" for each in path.values())
            self.text += data if keeps_lines else data.replace("\n", " ")

    def _add_paragraph(self, paragraph: _Element) -> None:
        stamps = paragraph.stamps
        if not stamps and len(self.inner) > 1:
            stamps = [self.inner[0], self.inner[-1], *self.inner[1:-1]]
        for outer in reversed(self.open):  # a paragraph may have the times of its div
            if not stamps and outer.stamps:
                stamps, outer.stamps = outer.stamps, [s._replace(first=UNWRITTEN) for s in outer.stamps]
        if len(stamps) > 1:
            self.paragraphs.append((stamps, re.sub("[ \t]+", " ", self.text), paragraph.attributes))
        elif self.text.strip():
            raise InputError(f"line {self.getpos()[0]}: a paragraph needs a begin, and an end or a dur")

    def _read_settings(self, attributes: dict[str, str]) -> None:
        self.language = attributes.get("lang", "")
        try:
            above, below = map(float, attributes.get("frameratemultiplier", "1 1").split())
            self.units["f"] = 1000 * below / above / float(attributes.get("framerate", 30))
            tick = self.units["f"] if "framerate" in attributes else 1000
            self.units["t"] = 1000 / int(attributes["tickrate"]) if "tickrate" in attributes else tick
        except (ValueError, ZeroDivisionError):
            raise InputError("its frame rate or tick rate is not a number above 0") from None

    def _stamps(self, origin: int) -> list[Stamp]:
        """Return the start of the tag that is being read and, if it has one, its end."""
        line, column = self.getpos()
        offset = self.offsets[line - 1] + column
        found = {
            match[1]: Stamp(
                origin + self._ms(match[2]), offset + match.start(2), offset + match.end(2), origin
            )
            for match in TIMING.finditer(self.get_starttag_text() or "")
        }
        start = found.get("begin", Stamp(origin, UNWRITTEN, UNWRITTEN))
        if "end" in found:
            return [start, found["end"]]
        if "dur" in found:
            return [start, found["dur"]._replace(ms=start.ms + found["dur"].ms - origin, origin=None)]
        return [start] if found else []

    def _ms(self, time: str) -> int:
        if clock := CLOCK_TIME.fullmatch(time):
            return parse_time(clock[1]) + round(int(clock[2] or 0) * self.units["f"])
        if count := OFFSET_TIME.fullmatch(time):
            return round(float(count[1]) * self.units[count[2]])
        raise InputError(f"line {self.getpos()[0]}: cannot read the time {time[:40]!r}")


def ttml_document(source: str) -> SubtitleDocument:
    source = DECLARED_ENCODING.sub(r"\1UTF-8", source)  # which is how it will be written again
    parser = _TtmlParser(source)
    parser.feed(source)
    if len(parser.open) > 1:
        raise InputError("the file is cut short: it has no </tt>")
    regions = [attributes.get("region") for _, _, attributes in parser.paragraphs]
    usual = max(dict.fromkeys(regions), key=regions.count, default=None)
    cues: list[SubtitleCue] = []
    for stamps, text, attributes in parser.paragraphs:
        speakers = [parser.names.get(agent, agent) for agent in attributes.get("agent", "").split()]
        cues.append(cue_of(stamps, text, attributes.get("region") != usual, speakers=speakers))
    return SubtitleDocument("ttml", source, cues, parser.language)
