"""Correct a transcript's words and speakers. Words that are not changed keep their times."""

from collections.abc import Iterable, Mapping
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Any

from wordclock.editing.assembling import assembled
from wordclock.editing.draft import Retyping, Token, tokens_of, with_edits, with_paragraphs_of
from wordclock.editing.fixed_text import with_text
from wordclock.editing.replacing import replacement_edits
from wordclock.errors import UsageError
from wordclock.formats.cue_segments import subtitle_transcript
from wordclock.formats.hand_edits import checked_transcript
from wordclock.formats.reading import read_content, read_transcript
from wordclock.formats.registry import render
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.options import Options, WriterOptions
from wordclock.speakers.names import renamed, with_names
from wordclock.text.spacing import one_line
from wordclock.transcript import Transcript


def correct(
    result: Mapping[str, Any] | str | PathLike[str],
    *,
    text: str | PathLike[str] | None = None,
    replace: Mapping[str, str] | Iterable[str] = (),
    speaker_names: Mapping[str, str] | Iterable[str] | None = None,
    encoding: str | None = None,
) -> Transcript:
    """Return a corrected copy of a result, or of the transcript or subtitles in a file.

    `text` is the whole corrected text, or the Path of a file that holds it. `replace` maps words or phrases
    to their replacements. `speaker_names` lists names in the order of first speaking, or maps old to new.
    They are applied in that order.
    """
    replacements = as_replacements(replace)
    if isinstance(speaker_names, Mapping):
        speaker_names = [f"{old}={new}" for old, new in speaker_names.items()]
    names = Options.pick({"speaker_names": speaker_names}).names
    if isinstance(result, str | PathLike):
        transcript = read_transcript(Path(result), encoding)
    else:
        transcript = checked_transcript(result)
    if text is not None:
        transcript = with_fixed_text(transcript, read_fixed_text(text, encoding))
    return with_names(replaced(transcript, replacements), names)


def as_replacements(given: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """Read a mapping, or texts of the form OLD=NEW."""
    if isinstance(given, Mapping):
        pairs: list[Any] = list(given.items())
    else:
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        pairs = [item.split("=", 1) if isinstance(item, str) else [item] for item in listed]
    replacements: dict[str, str] = {}
    for pair in pairs:
        if len(pair) != 2 or not all(isinstance(side, str) for side in pair) or not one_line(pair[0]):
            raise UsageError(f"replace must be OLD=NEW, not {'='.join(map(str, pair))!r}")
        old, new = map(one_line, pair)
        if replacements.setdefault(old, new) != new:
            raise UsageError(f"replace has both {replacements[old]!r} and {new!r} for {old!r}")
    return replacements


def edited(transcript: Transcript, edits: Iterable[Retyping]) -> Transcript:
    """Return a copy with stretches retyped. An edit counts the words that `tokens_of` gives."""
    old = tokens_of(transcript)
    return assembled(transcript, with_paragraphs_of(old, with_edits(old, edits, transcript["language"])))


def replaced(transcript: Transcript, replacements: Mapping[str, str]) -> Transcript:
    edits = replacement_edits(tokens_of(transcript), replacements) if replacements else []
    return edited(transcript, edits) if edits else transcript


def with_fixed_text(transcript: Transcript, text: str) -> Transcript:
    old = tokens_of(transcript)
    tokens = with_paragraphs_of(old, with_text(old, text, transcript["language"]))
    names = _new_names(transcript, tokens)
    for token in tokens:
        if (speaker := token.word.get("speaker", "")) in names:
            token.word["speaker"] = names[speaker]
    return assembled(renamed(transcript, names), tokens)


def _new_names(transcript: Transcript, tokens: list[Token]) -> dict[str, str]:
    """Return the speakers whose words all have one other label now. Their turns and voices go with them."""
    labels: dict[str | None, set[str | None]] = {}
    for token in tokens:
        labels.setdefault(transcript["segments"][token.segment].get("speaker"), set()).add(token.speaker)
    return {old: new for old, (new, *more) in labels.items() if old and new and new != old and not more}


def read_fixed_text(text: str | PathLike[str], encoding: str | None) -> str:
    if not isinstance(text, str | PathLike):
        raise UsageError(f"text must be a string or a Path, not {type(text).__name__}")
    if isinstance(text, str):
        if text.endswith((".txt", ".md", ".docx")) and isfile(text):
            raise UsageError(f"text is the text itself; for the file, give Path({text!r})")
        return text
    content = read_content(Path(text), encoding)
    content = subtitle_transcript(content) if isinstance(content, SubtitleDocument) else content
    return content if isinstance(content, str) else str(render("txt", content, WriterOptions()))
