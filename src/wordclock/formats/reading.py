"""Scripts, saved transcripts and subtitle files, as people save them."""

import json
import logging
from pathlib import Path

from wordclock.errors import InputError, UsageError
from wordclock.formats.cue_blocks import srt_cues, vtt_cues
from wordclock.formats.cue_events import ass_cues
from wordclock.formats.document import SubtitleDocument
from wordclock.formats.foreign import as_transcript, same_letters
from wordclock.transcript import Transcript

log = logging.getLogger("wordclock")

PARSERS = {"srt": srt_cues, "vtt": vtt_cues, "ass": ass_cues}


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text, with line feeds for line ends and no byte-order mark."""
    try:
        return Path(path).read_text(encoding or "utf-8-sig").removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(
            f"{path}: not {encoding or 'UTF-8'} text; name its encoding with --encoding (cp1252, utf-16, ...)"
        ) from None
    except LookupError:
        raise UsageError(f"unknown encoding {encoding!r}") from None


def read_transcript(path: Path, encoding: str | None = None) -> Transcript:
    """Read the JSON of wordclock, openai-whisper or WhisperX."""
    text = read_text(path, encoding)
    try:
        transcript = as_transcript(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # Which of the two was edited cannot be told.
    segments = transcript["segments"]
    if odd := [
        each["id"] for each in segments if each.get("words") and not same_letters(each["words"], each["text"])
    ]:
        log.warning(
            '%s: "text" and "words" differ in segment %s (%d in all); '
            "txt and tsv use the text, other formats the words",
            path,
            odd[0],
            len(odd),
        )
    return transcript


def subtitle_format(path: Path) -> str | None:
    """Return srt, vtt or ass by the file's extension, or None for any other file."""
    suffix = Path(path).suffix.lower()[1:]
    return "ass" if suffix == "ssa" else suffix if suffix in PARSERS else None


def read_subtitles(path: Path, encoding: str | None = None) -> SubtitleDocument:
    format = subtitle_format(path)
    if format is None:
        raise InputError(f"{path}: subtitles must be an srt, vtt or ass file")
    text = read_text(path, encoding)
    try:
        return SubtitleDocument(format, text, list(PARSERS[format](text)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
