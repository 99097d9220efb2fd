"""The text that a reader is shown of a segment, and the language that it is written in."""

import re
from collections.abc import Callable

from wordclock.subtitles.grammar import guess_language
from wordclock.subtitles.styles import SCRIPTS
from wordclock.text.hyphens import unbroken
from wordclock.text.spacing import BLANKS, one_line
from wordclock.transcript import Segment, Transcript, Word, is_translation, provenance_of

AFTER_NOTE = re.compile(r"[\])}>）】]([^\w\s\])}>）】]+)\s*$")
LANGUAGE_TAGS = {"jw": "jv"}  # where a model's code is not the standard one


def written_language(transcript: Transcript) -> Callable[[Segment], str]:
    """Return a function that gives the language of a segment's text, which is English in a translation."""
    if is_translation(transcript):
        return lambda segment: "en"
    stated = transcript["language"]
    if not provenance_of(transcript):
        # Other tools leave it out, spell it in full, or do not say that they translated.
        guess = guess_language(transcript["text"])
        if not 2 <= len(stated.partition("-")[0]) <= 3 or (stated in SCRIPTS and guess == "en"):
            stated = guess
    return lambda segment: LANGUAGE_TAGS.get(code := segment.get("language") or stated, code)


def text_language(transcript: Transcript) -> str:
    """Return the standard code of the language that most of a transcript of ours is written in."""
    code = "en" if is_translation(transcript) else transcript["language"]
    return LANGUAGE_TAGS.get(code, code)


def transcript_text(segment: Segment, without: tuple[str, ...] = ("label", "repeat")) -> str:
    """Return a segment's text on one line, without its speaker's label or what an earlier cue has shown."""
    words = segment.get("words", ())
    kept = [word["word"] for word in words if word.get("role") not in without]
    return one_line(unbroken(segment["text"] if len(kept) == len(words) else "".join(kept)))


def spoken_text(segment: Segment) -> str:
    """Return a segment's text on one line, without the words of a script that nobody says."""
    if segment.get("cue") or all(word.get("spoken", True) for word in segment.get("words", ())):
        return transcript_text(segment, without=("repeat",))
    return one_line("".join(text for text, _ in shown_words(segment)))


def shown_words(segment: Segment) -> list[tuple[str, Word]]:
    """Return the spoken words with their texts on one line. Punctuation after a note stays."""
    shown: list[tuple[str, Word]] = []
    for word in segment["words"]:
        if word.get("spoken", True):
            shown.append((BLANKS.sub(" ", unbroken(word["word"])), word))
        elif shown and shown[-1][0][-1:].isalnum() and (mark := AFTER_NOTE.search(word["word"])):
            shown[-1] = shown[-1][0] + mark[1], shown[-1][1]
    return shown
