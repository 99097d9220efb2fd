"""A text that is given to be timed: a script, or subtitles."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from wordclock.errors import InputError
from wordclock.formats.reading import Content, read_content
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.transcript import Transcript


@dataclass(frozen=True)
class GivenScript:
    source: str
    keep_lines: bool = False  # each line is to be one cue
    # If it comes from a transcript: where in the text each segment starts, and who speaks it.
    turns: Mapping[int, str | None] = field(default_factory=dict)


GivenText: TypeAlias = GivenScript | SubtitleDocument


def given_text(text: str | PathLike[str], encoding: str | None = None, keep_lines: bool = False) -> GivenText:
    """Return a script that is given as a string, or the text of a file of any kind that can be read."""
    if isinstance(text, PathLike):
        return _given(read_content(Path(text), encoding), str(text), keep_lines)
    if not isinstance(text, str):
        raise InputError(f"the text must be a string or a Path, not {type(text).__name__}")
    return _given(text, "the text", keep_lines)


def identity(given: GivenText) -> Any:
    """Return JSON values that differ between any two texts that would be timed differently."""
    if isinstance(given, SubtitleDocument):
        return given.source
    return [given.source, given.keep_lines, list(given.turns.items())]


def _given(content: Content, name: str, keep_lines: bool) -> GivenText:
    if isinstance(content, SubtitleDocument):
        if not content.cues:
            raise InputError(f"{name}: it has no cues")
        return content
    script = GivenScript(content, keep_lines) if isinstance(content, str) else _script_of(content, keep_lines)
    if not any(map(str.isalnum, script.source)):
        raise InputError(f"{name}: it has no words")
    return script


def _script_of(transcript: Transcript, keep_lines: bool) -> GivenScript:
    turns, offset = {}, 0
    for segment in transcript["segments"]:
        if segment["text"].strip():
            turns[offset] = segment.get("speaker")
        offset += len(segment["text"])
    return GivenScript(transcript["text"], keep_lines, turns)
