"""The plain text of web pages and of word processors' files."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from html.parser import HTMLParser
from xml.etree import ElementTree

from wordclock.errors import InputError

UNSHOWN = frozenset({"head", "script", "style", "header", "footer", "nav", "button", "template", "rt"})
BLOCKS = frozenset({"p", "div", "article", "li", "tr", "blockquote", "pre", *(f"h{n}" for n in range(1, 7))})
OFFICE_BODIES = ("word/document.xml", "content.xml")  # of docx and odt
OFFICE_SPACES = {"tab": "\t", "s": " ", "br": "\n", "cr": "\n", "line-break": "\n", "noBreakHyphen": "-"}
# Deleted text, field codes, comments, footnotes, and the tab stops among a paragraph's properties.
OFFICE_UNSHOWN = frozenset(
    {"del", "moveFrom", "instrText", "pPr", "Fallback", "tracked-changes", "annotation", "note"}
)
LARGEST_BODY = 200 << 20  # bytes of XML; a novel has a few million


class _PageParser(HTMLParser):
    """Collects paragraphs. On wordclock's page, a `time` element holds the speaker's name in a `b`."""

    def __init__(self) -> None:
        super().__init__()
        self.paragraphs, self.label = [""], ""
        self.skipped: list[str] = []  # the unshown element that is open, and its namesakes inside it
        self.open: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.skipped:
            self.skipped += [tag] * (tag == self.skipped[0])
        elif tag in UNSHOWN or (tag in ("article", "aside") and ("class", "warning") in attrs):
            self.skipped.append(tag)
        elif tag in BLOCKS:
            self.paragraphs.append("")
            self.open.discard("p")
        else:
            self.paragraphs[-1] += {"br": "\n", "td": " "}.get(tag, "")
        self.open.add(tag)

    def handle_endtag(self, tag: str) -> None:
        self.open.discard(tag)
        if self.skipped[-1:] == [tag]:
            self.skipped.pop()
        elif tag in BLOCKS:
            self.paragraphs.append("")

    def handle_data(self, data: str) -> None:
        if self.skipped:
            return
        if "time" in self.open and "p" not in self.open:
            self.label += f"{data.strip()}: " if "b" in self.open else ""
        else:
            label, self.label = (self.label, "") if data.strip() else ("", self.label)
            self.paragraphs[-1] += label + (data if "pre" in self.open else re.sub(r"[ \t\n]+", " ", data))


def page_text(source: str) -> str:
    parser = _PageParser()
    parser.feed(source)
    parser.close()
    return _joined(parser.paragraphs)


def office_text(content: bytes) -> str:
    """Return the paragraphs of a docx or odt file."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            body = next((each for each in archive.infolist() if each.filename in OFFICE_BODIES), None)
            if body is None or body.file_size > LARGEST_BODY:
                raise InputError("this kind of file is not read; save it as plain text, docx or odt")
            return _joined("".join(_office_parts(ElementTree.fromstring(archive.read(body)))).split("\0"))
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, RuntimeError, EOFError) as error:
        raise InputError(f"the document is damaged: {error}") from None


def _office_parts(element: ElementTree.Element) -> Iterator[str]:
    """Yield the text in an element, with a null character after each paragraph."""
    name = element.tag.rpartition("}")[2]
    if name in OFFICE_UNSHOWN:
        return
    is_text = name == "t" or "opendocument:xmlns:text" in element.tag
    yield OFFICE_SPACES.get(name, "") + (element.text or "") * is_text
    for child in element:
        yield from _office_parts(child)
        yield (child.tail or "") * is_text
    yield "\0" * (name in ("p", "h"))


def _joined(paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, paragraphs))) + "\n"
