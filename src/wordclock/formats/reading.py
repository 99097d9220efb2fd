"""The one reader of scripts, subtitles and saved transcripts. It knows a file by its content."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from wordclock.errors import InputError, UsageError
from wordclock.formats import md
from wordclock.formats.cue_segments import subtitle_transcript
from wordclock.formats.hand_edits import checked_transcript
from wordclock.formats.mistyped_times import refuse_mistyped_times
from wordclock.formats.readers import tables
from wordclock.formats.readers.ass import ass_cues
from wordclock.formats.readers.lrc import is_lrc, lrc_cues
from wordclock.formats.readers.srt_vtt import (
    LOOKS_TIMED,
    SBV_TIMING,
    has_cue_blocks,
    sbv_cues,
    srt_cues,
    vtt_cues,
)
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.transcript import Transcript

Content: TypeAlias = str | SubtitleDocument | Transcript  # a script has no times

PARSERS = {"srt": srt_cues, "vtt": vtt_cues, "ass": ass_cues, "lrc": lrc_cues, "sbv": sbv_cues}
TABLES = {"tsv": tables.table_segments, "ctm": tables.ctm_segments, "textgrid": tables.textgrid_segments}
PROLOGUE = r"(?:<\?.*?\?>\s*|<!--.*?-->\s*)*+"
# How a file of each kind begins, after any blank lines.
OPENINGS = {
    "vtt": r"WEBVTT",
    "json": r'\{\s*(?:"[^"\n]*"\s*:|\}\s*$)|\[\s*\{\s*"',
    "ass": r"(?:;[^\n]*\n\s*)*\[(?:script info|v4\+? styles|events)\]\s*\n\s*(?:[;\[]|[\w ]+:)",
    "ttml": PROLOGUE + r"(?:<!doctype tt[^>]*>\s*)?<(?:\w+:)?tt[\s>]",
    "html": PROLOGUE + r"<(?:!doctype html|html|head|body|meta)[\s>]",
    "textgrid": r'File type = "ooTextFile',
    "XML": r"<\?xml",
    "RTF": r"\{\\rtf",
    "RTTM": r"SPEAKER \S+ \d+ [\d.]+ [\d.]+ <NA>",
}
BINARY_OPENINGS = {b"%PDF": "PDF", b"\xd0\xcf\x11\xe0": "Word 97"}
ZIP_OPENING = b"PK\x03\x04"


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text, with line feeds for line ends and no byte-order mark."""
    with _naming(path):
        return _decoded(Path(path).read_bytes(), encoding)


def read_content(path: Path, encoding: str | None = None) -> Content:
    """Return what a file holds: a script, subtitles or a transcript."""
    with _naming(path):
        content = Path(path).read_bytes()
        if content.startswith(ZIP_OPENING):
            from wordclock.formats.readers.prose import office_text

            return office_text(content)
        if kind := BINARY_OPENINGS.get(content[:4]):
            raise _unread(kind)
        return _parsed(_decoded(content, encoding), Path(path))


def read_timed(path: Path, encoding: str | None = None) -> SubtitleDocument | Transcript:
    content = read_content(path, encoding)
    if isinstance(content, str):
        raise InputError(
            f"{path}: it is neither subtitles nor a timed transcript; wordclock align times a text"
        )
    return content


def read_transcript(path: Path, encoding: str | None = None) -> Transcript:
    """Return a saved transcript or the cues of subtitles, ready to be laid out."""
    content = read_timed(path, encoding)
    if isinstance(content, SubtitleDocument):
        return subtitle_transcript(content)
    with _naming(path):
        refuse_mistyped_times(content)
    return content


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _decoded(content: bytes, encoding: str | None) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding or json.detect_encoding(content)).read()
    except UnicodeError:
        raise InputError(
            f"not {encoding or 'UTF-8'} text; name its encoding with --encoding (cp1252, gbk, ...)"
        ) from None
    except LookupError:
        raise UsageError(f"unknown encoding {encoding!r}") from None
    return text.removeprefix("\ufeff")


def _unread(kind: str) -> InputError:
    return InputError(f"{kind} is not read as text; save it as plain text or docx")


def _kind(text: str, extension: str) -> str:
    """Return the name of a text's format. Its extension only decides what the content leaves open."""
    opening = text.lstrip()
    for kind, pattern in OPENINGS.items():
        if re.match(pattern, opening, re.IGNORECASE | re.DOTALL):
            return kind
    if has_cue_blocks(text):
        return "vtt" if extension == "vtt" and not re.search(r",\d+ *-->", text) else "srt"
    if SBV_TIMING.match(opening.partition("\n")[0]):
        return "sbv"
    if is_lrc(text, extension == "lrc"):
        return "lrc"
    if tables.table_header(text):
        return "tsv"
    if tables.is_ctm(text):
        return "ctm"
    if extension in ("srt", "lrc") and not opening:  # what a recording without speech gives
        return extension
    if (
        extension == "srt"
        and any(map(LOOKS_TIMED.match, text.split("\n")))
        and not re.match(r"\W*\d+:", opening)
    ):
        return "srt"  # whose parser names the line that is damaged
    if extension in ("html", "htm") and opening.startswith("<"):
        return "html"
    return "json" if extension == "json" and (opening[:1] in "{[" or '"text"' in text) else "txt"


def _parsed(text: str, path: Path) -> Content:
    kind = _kind(text, path.suffix[1:].lower())
    if kind in PARSERS:
        return SubtitleDocument(kind, text, list(PARSERS[kind](text)))
    if kind in TABLES:
        return as_transcript({"segments": sorted(TABLES[kind](text), key=lambda segment: segment["start"])})
    if kind == "json":
        return _json_content(text, path)
    if kind == "ttml":
        from wordclock.formats.readers.ttml import ttml_document

        return ttml_document(text)
    if kind == "html":
        from wordclock.formats.readers.prose import page_text

        return page_text(text)
    if kind != "txt":
        raise _unread(kind)
    is_markdown = path.suffix.lower() in (".md", ".markdown") or md.LABEL_OR_STAMP.match(text)
    return md.unescaped(text) if is_markdown else text


def _json_content(text: str, path: Path) -> Transcript | str:
    try:
        result: Any = json.loads(text)
        return result["text"] if _is_text_alone(result) else checked_transcript(result, f"{path}: ")
    except ValueError as error:
        raise InputError(f"not JSON: {error}") from None
    except RecursionError:
        raise InputError("not a transcript: its JSON is nested too deeply") from None


def _is_text_alone(result: Any) -> bool:
    """Return whether JSON has a text but no times, as the plain answer of OpenAI's API does."""
    has_text = isinstance(result, dict) and isinstance(result.get("text"), str) and result["text"].strip()
    return bool(has_text) and not (result.get("segments") or result.get("words"))
