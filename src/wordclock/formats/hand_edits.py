"""A saved transcript holds its text three times and its times twice. Edits may have changed only one."""

from collections.abc import Iterator, Mapping
from os.path import commonprefix
from typing import Any

from wordclock.formats.readers.whisper_json import as_transcript, same_letters
from wordclock.terminal import log
from wordclock.transcript import (
    Segment,
    Transcript,
    made_with,
    spoken_words,
)

OWN_SLACK = 0.02  # seconds between a segment's edges and its words', where wordclock wrote them equal
FOREIGN_SLACK = 1.0  # seconds that other tools' words may lie outside their segment


def checked_transcript(result: Any, prefix: str = "") -> Transcript:
    """Return any tool's result as a transcript, and warn of the edits in it that cannot be used."""
    transcript = as_transcript(result)
    for message in _reconcile_edits(transcript, result):
        log.warning("%s%s", prefix, message)
    return transcript


def _reconcile_edits(transcript: Transcript, saved: Mapping[str, Any]) -> Iterator[str]:
    """Apply the edits whose meaning is clear, and yield a message for each kind that is not."""
    segments = transcript["segments"]
    yield from _reconcile_texts(transcript, saved.get("text"))
    is_exact = "format_version" in saved and made_with(transcript).get("aligner") != "classic"
    if moved := [each for each in segments if _is_moved(each, is_exact)]:
        first, words = moved[0], list(spoken_words(moved[:1]))
        yield (
            f"{_counted(moved)} is at {first['start']:g} to {first['end']:g} s, but its words are at "
            f"{words[0]['start']:g} to {words[-1]['end']:g} s; subtitles use the words' times"
        )
    if renamed := [each for each in segments if _is_renamed(each)]:
        yield f"{_counted(renamed)} has a speaker that none of its words has; subtitles use the words'"


def _reconcile_texts(transcript: Transcript, whole: Any) -> Iterator[str]:
    segments = transcript["segments"]
    odd = [each for each in segments if each.get("words") and not same_letters(each["words"], each["text"])]
    saved = _letters(whole) if isinstance(whole, str) else None
    if odd and saved == _letters("".join(map(_text_of_words, segments))):  # the other two copies agree
        from wordclock.text.rewording import reworded

        for segment in odd:
            segment["words"] = reworded(segment["words"], segment["text"])
    elif odd:
        yield (
            f'"text" and "words" differ in {_counted(odd)}; txt and tsv use the text, other formats the words'
        )
    elif saved and saved != _letters(transcript["text"]):
        place = _first_difference(whole, _letters(transcript["text"]))
        yield f'the whole "text" differs from the segments, first at {place!r}; the segments are used'


def _letters(text: str) -> str:
    return "".join(text.split())


def _text_of_words(segment: Segment) -> str:
    return "".join(word["word"] for word in segment.get("words", ())) or segment["text"]


def _first_difference(text: str, letters: str) -> str:
    same, words = len(commonprefix([_letters(text), letters])), text.split()
    place = 0
    while place < len(words) - 1 and (same := same - len(words[place])) >= 0:
        place += 1
    return " ".join(words[max(place - 2, 0) : place + 3])[:80]


def _counted(segments: list[Segment]) -> str:
    return f"segment {segments[0]['id']} ({len(segments)} in all)"


def _is_moved(segment: Segment, is_exact: bool) -> bool:
    words = list(spoken_words([segment]))
    if not words or segment.get("cue"):
        return False
    early, late = segment["start"] - words[0]["start"], words[-1]["end"] - segment["end"]
    return max(abs(early), abs(late)) > OWN_SLACK if is_exact else max(early, late) > FOREIGN_SLACK


def _is_renamed(segment: Segment) -> bool:
    names = {word.get("speaker") for word in segment.get("words", ())}
    return bool(names) and None not in names and "speaker" in segment and segment["speaker"] not in names
