"""Giving words and segments a speaker."""

from itertools import groupby
from operator import itemgetter

from wordclock.transcript import Encode, Segment, Transcript, Word


def said_by(word: Word, speaker: str) -> Word:
    return {**word, "speaker": speaker}


def spoken_by(segment: Segment, speaker: str) -> Segment:
    return {**segment, "speaker": speaker}


def part_of(segment: Segment, words: list[Word], encode: Encode) -> Segment:
    """Return the segment cut down to these of its words, which one speaker says."""
    part = spoken_by(segment, words[0]["speaker"])
    part["words"] = words
    if len(words) < len(segment["words"]):
        part["text"] = "".join(word["word"] for word in words)
        part["start"], part["end"], part["tokens"] = words[0]["start"], words[-1]["end"], encode(part["text"])
    return part


def split_by_speaker(segment: Segment, words: list[Word], encode: Encode) -> list[Segment]:
    """Return a part for each run of one speaker, given the segment's words with their speakers."""
    return [part_of(segment, list(run), encode) for _, run in groupby(words, itemgetter("speaker"))]


def with_segments(transcript: Transcript, segments: list[Segment]) -> Transcript:
    for number, segment in enumerate(segments):
        segment["id"] = number
    return {**transcript, "segments": segments, "text": "".join(segment["text"] for segment in segments)}
