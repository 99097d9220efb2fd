"""Find a time that was mistyped in a saved transcript."""

from itertools import pairwise

from wordclock.errors import InputError
from wordclock.transcript import Segment, Transcript, Word, spoken_words

MISTYPED = 1.0  # seconds by which a time must be out of order to be a slip rather than an overlap
LONGEST_WORD = 30.0  # seconds; no window is longer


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
