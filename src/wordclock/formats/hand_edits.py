"""A saved transcript holds its text three times and its times twice. Edits may have changed only one."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from wordclock.errors import InputError
from wordclock.formats.readers.whisper_json import as_transcript, same_letters
from wordclock.terminal import log
from wordclock.transcript import (
    Segment,
    Transcript,
    Word,
    made_with,
    spoken_words,
)

MISTYPED = 1.0  # seconds by which a time must be out of order to be a slip rather than an overlap
LONGEST_WORD = 30.0  # seconds; no window is longer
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


def refuse_mistyped_times(transcript: Transcript) -> None:
    """Raise an InputError for a time that would push every later cue out of its place."""
    segments = transcript["segments"]
    for index, segment in enumerate(segments):
        following = [each for each in segments[index + 1 : index + 4] if _same_speaker(each, segment)]
        if segment.get("cue"):
            continue
        if word := _mistyped_word(segment, following, transcript["duration"]):
            raise InputError(
                f"segment {segment['id']}: the word {word['word'].strip()[:40]!r} is at {word['start']:g} to "
                f"{word['end']:g} s, which does not fit the times around it"
            )
        if not segment.get("words") and _is_mistyped_segment(segment, following, transcript["duration"]):
            raise InputError(
                f"segment {segment['id']}, {segment['text'].strip()[:40]!r}, is at {segment['start']:g} to "
                f"{segment['end']:g} s, which does not fit the times around it"
            )


def _same_speaker(one: Segment, other: Segment) -> bool:
    return one.get("speaker") == other.get("speaker")


def _mistyped_word(segment: Segment, following: list[Segment], duration: float) -> Word | None:
    words = list(spoken_words([segment]))
    low, high = segment["start"] - MISTYPED, segment["end"] + MISTYPED
    strays = [word for word in words if word["start"] < low or word["end"] > high]
    if not low < high:
        strays = []
    for word in words:
        length = word["end"] - word["start"]
        if (
            length < -MISTYPED
            or word["end"] > duration + LONGEST_WORD
            or (length > LONGEST_WORD and word in strays)
        ):
            return word
    for before, word in pairwise(words):
        if word["start"] < before["start"] - MISTYPED:
            return word if word in strays else before
    if len(strays) == 1 and len(words) > 1:  # at an edge of its segment, and so in order with the rest
        stray, others = strays[0], [word for word in words if word is not strays[0]]
        passes_next = any(each["start"] + MISTYPED < stray["start"] for each in following)
        if passes_next or stray["end"] < others[0]["start"] - LONGEST_WORD / 10:
            return stray
    return None


def _is_mistyped_segment(segment: Segment, following: list[Segment], duration: float) -> bool:
    covered = [
        each for each in following if segment["start"] < each["start"] and each["end"] < segment["end"]
    ]
    is_endless = segment["end"] - segment["start"] > LONGEST_WORD and len(covered) > 1
    return (
        is_endless or segment["end"] < segment["start"] - MISTYPED or segment["end"] > duration + LONGEST_WORD
    )
