"""What is wrong with a transcript itself: its times, its seams, and the speech that it lacks."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from wordclock.options import WriterOptions
from wordclock.subtitles.cue import Cue
from wordclock.subtitles.cue_checks import LONG_GAP, Caption, Finding, Severity, check_cues, comparable
from wordclock.subtitles.segment_text import spoken_text
from wordclock.transcript import Transcript, Window, Word, spoken_words

LOST_SPEECH = ("hole", "damage")
SEAM_REACH = 1.0  # seconds around a seam, beyond the windows' overlap, in which a repeat may turn
LONGEST_REPEAT = 40  # words
SLACK = 0.0005  # seconds of rounding


def _by_speaker(transcript: Transcript) -> list[list[Word]]:
    """Return each speaker's words in the file's order. A segment without word times counts as one word."""
    speakers: dict[str | None, list[Word]] = {}
    for segment in transcript["segments"]:
        whole = Word(
            word=f" {spoken_text(segment)}", start=segment["start"], end=segment["end"], probability=1
        )
        for word in spoken_words([segment]) if segment.get("words") else [whole]:
            if word["word"].strip():  # openai-whisper keeps the segments that it has emptied
                speakers.setdefault(word.get("speaker", segment.get("speaker")), []).append(word)
    return list(speakers.values())


def _finding(words: list[Word], severity: Severity, kind: str, message: str) -> Finding:
    text = "".join(word["word"] for word in words).strip()
    return Finding(severity, kind, words[0]["start"], words[-1]["end"], message, text)


def _time_faults(words: list[Word], duration: float) -> Iterator[Finding]:
    for word in words:
        if word["end"] <= word["start"]:
            yield _finding([word], "error", "order", "does not end after it starts")
        elif word["start"] < 0 or word["end"] > duration + SLACK:
            yield _finding([word], "error", "range", "lies outside the recording")
    for before, word in pairwise(words):
        if word["start"] < before["start"]:
            yield _finding([word], "error", "order", "starts before the text before it")
        elif (overlap := before["end"] - word["start"]) > SLACK:
            yield _finding([word], "error", "overlap", f"overlaps the text before it by {overlap:.3f} s")


def time_faults(transcript: Transcript) -> Iterator[Finding]:
    for words in _by_speaker(transcript):
        yield from _time_faults(words, transcript["duration"])


def _repeats_at(turn: int, words: list[Word], keys: list[list[str]]) -> int:
    """Return how many words before `turn` come again right after it."""
    sizes = range(min(turn, len(words) - turn, LONGEST_REPEAT), 0, -1)
    return next((size for size in sizes if keys[turn - size : turn] == keys[turn : turn + size]), 0)


def _seam_repeats(words: list[Word], windows: list[Window]) -> Iterator[Finding]:
    keys = [comparable(word["word"]) for word in words]
    order = sorted(range(len(words)), key=lambda index: words[index]["start"])
    starts = [words[index]["start"] for index in order]
    for before, window in pairwise(windows):
        edges = window["start"], before["end"]
        near = order[
            bisect_left(starts, min(edges) - SEAM_REACH) : bisect_left(starts, max(edges) + SEAM_REACH)
        ]
        size, turn = max(((_repeats_at(turn, words, keys), turn) for turn in near), default=(0, 0))
        again = words[turn : turn + size]
        # People do repeat themselves, but never over the same stretch of time.
        if size and again[0]["start"] < words[turn - 1]["end"] - SLACK:
            yield _finding(again, "error", "repeat", "comes twice over the same time where two windows meet")
        elif sum(map(len, keys[turn : turn + size])) >= 2:
            yield _finding(again, "warning", "repeat", "comes twice where two windows meet")


def check_with_cues(transcript: Transcript, cues: list[Cue], options: WriterOptions) -> Iterator[Finding]:
    """Yield what is wrong with a transcript, and with the cues that it was laid out in."""
    yield from check_transcript(transcript)
    captions = [
        Caption(number, cue.start, cue.end, cue.texts, cue.style) for number, cue in enumerate(cues, 1)
    ]
    yield from check_cues(captions, options)


def check_transcript(transcript: Transcript) -> Iterator[Finding]:
    speakers = _by_speaker(transcript)
    for words in speakers:
        yield from _time_faults(words, transcript["duration"])
        yield from _seam_repeats(words, transcript["windows"])
    for segment in transcript["segments"]:
        if segment.get("words") and segment["end"] < segment["start"]:
            yield Finding(
                "error", "order", segment["start"], segment["end"], "a segment ends before it starts"
            )
    for notice in transcript["warnings"]:
        severity: Severity = "error" if notice["kind"] in LOST_SPEECH else "warning"
        yield Finding(severity, str(notice["kind"]), notice["start"], notice["end"], str(notice["message"]))
    # Gaps between cues are found with the cues; only the transcript knows where the recording ends.
    first = min((word["start"] for words in speakers for word in words), default=transcript["duration"])
    last = max((word["end"] for words in speakers for word in words), default=transcript["duration"])
    for start, end in ((0.0, first), (last, transcript["duration"])):
        if end - start >= LONG_GAP / 1000:
            yield Finding("warning", "long_gap", start, end, f"no text for {end - start:.0f} s")
