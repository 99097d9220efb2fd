"""A text that is given to be timed: a script, or a subtitle file."""

from pathlib import Path
from typing import TypeAlias

from wordclock.errors import InputError
from wordclock.formats.document import SubtitleDocument
from wordclock.formats.reading import read_subtitles, read_text, subtitle_format

GivenText: TypeAlias = str | SubtitleDocument

# These can be read as text, but their markup and times would be taken for words.
MARKED_UP = frozenset(".json .html .htm .xml .ttml .dfxp .lrc .sbv .sub .smi .textgrid .ctm .rtf".split())  # noqa: SIM905
DOCUMENTS = frozenset({".doc", ".docx", ".odt", ".pages", ".pdf"})


def read_given_text(path: Path, encoding: str | None = None) -> GivenText:
    if path.suffix.lower() in MARKED_UP | DOCUMENTS:
        raise InputError(f"{path}: {path.suffix} files are not read; save it as plain text, srt, vtt or ass")
    given = read_subtitles(path, encoding) if subtitle_format(path) else read_text(path, encoding)
    return with_words(given, str(path))


def with_words(given: GivenText, name: str) -> GivenText:
    if isinstance(given, SubtitleDocument):
        if not given.cues:
            raise InputError(f"{name}: it has no cues")
    elif not isinstance(given, str):
        raise InputError(f"{name} must be a string or a Path, not {type(given).__name__}")
    elif not any(map(str.isalnum, given)):
        raise InputError(f"{name}: it has no words")
    return given
