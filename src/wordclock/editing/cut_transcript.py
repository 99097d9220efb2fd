"""A transcript without the words that were cut, on the new timeline."""

from collections.abc import Collection, Iterator
from itertools import groupby
from math import inf
from typing import Any

from wordclock.editing.assembling import assembled
from wordclock.editing.cut_plan import transcribed_clips
from wordclock.editing.draft import Token
from wordclock.media.edit_list import EditList
from wordclock.text.sentence_ends import AFTER_MARK, ends_sentence
from wordclock.text.unicode_scripts import SENTENCE_MARKS
from wordclock.transcript import Segment, Transcript, Word, made_with, moved_word, settle_phones

CLAUSE_MARKS = ",;:，、；：،"


def cut_transcript(
    transcript: Transcript, tokens: list[Token], removed: Collection[Token], edits: EditList
) -> Transcript:
    result = assembled(transcript, list(_kept(tokens, removed)))
    result["segments"] = [_moved_segment(segment, edits) for segment in result["segments"]]
    result["duration"], result["windows"] = edits.duration, []
    for name in "warnings", "untranscribed", "dropped", "turns":
        if name in result:
            result[name] = _moved_spans(result[name], edits)
    if (clips := transcribed_clips(transcript)) != [
        (0, inf)
    ]:  # or the next cut would take speech for a pause
        edges = [edits.moved(edge) for clip in clips for edge in clip]
        result["provenance"] = {
            **result["provenance"],
            "options": made_with(result) | {"clip_timestamps": edges},
        }
    return result


def _kept(tokens: list[Token], removed: Collection[Token]) -> Iterator[Token]:
    """Yield the words that stay. They take over the capitals, full stops and paragraphs of those that go."""
    spoken = [token for token in tokens if token.word.get("spoken", True)]
    emptied = {token.segment for token in spoken} - {t.segment for t in spoken if t not in removed}
    runs = [
        (goes, list(run))
        for goes, run in groupby(tokens, lambda token: token in removed or token.segment in emptied)
    ]
    for index, (goes, run) in enumerate(runs):
        if goes:
            before = runs[index - 1][1][-1] if index else None
            _mend(before, run, runs[index + 1][1][0] if runs[index + 1 : index + 2] else None)
    for goes, run in runs:
        for token in () if goes else run:
            token.word.pop("struck", None)  # it could not be cut, and is a word like any other now
            yield token


def _mend(before: Token | None, run: list[Token], after: Token | None) -> None:
    if before and ends_sentence(run[-1].text) and not ends_sentence(before.text):
        marks = run[-1].text.rstrip(AFTER_MARK)
        if before.speaker == run[0].speaker and not marks.endswith(("..", "…")):
            mark = marks[len(marks.rstrip(SENTENCE_MARKS)) :]
            before.word["word"] = before.word["word"].rstrip(CLAUSE_MARKS) + mark
    if not after:
        return
    if any(token.word.get("paragraph") for token in run):
        after.word["paragraph"] = True
    opens = not before or ends_sentence(before.text) or before.speaker != after.speaker
    text = after.word["word"]
    if opens and run[0].text.lstrip()[:1].isupper() and text.islower():
        first = len(text) - len(text.lstrip())
        after.word["word"] = text[:first] + text[first].title() + text[first + 1 :]


def _moved_segment(segment: Segment, edits: EditList) -> Segment:
    moved = segment.copy()
    moved["start"], moved["end"] = edits.moved(segment["start"]), edits.moved(segment["end"])
    moved["seek"] = round(100 * edits.moved(segment["seek"] / 100))
    if "words" in segment:
        moved["words"] = [_moved_word(word, edits) for word in segment["words"]]
    return moved


def _moved_word(word: Word, edits: EditList) -> Word:
    """Shift a word and its phones. Rounding a cut to frames can have taken a few milliseconds off it."""
    moved = moved_word(word, -edits.stretch_at((word["start"] + word["end"]) / 2).shift)
    moved["start"], moved["end"] = edits.moved(word["start"]), edits.moved(word["end"])
    settle_phones(moved)
    return moved


def _moved_spans(spans: list[Any], edits: EditList) -> list[Any]:
    """Return the spans of which something is left, and the warnings about a single moment."""
    moved = ({**span, "start": edits.moved(span["start"]), "end": edits.moved(span["end"])} for span in spans)
    return [
        new
        for old, new in zip(spans, moved, strict=True)
        if new["end"] - new["start"] > 0.001 or old["end"] == old["start"]
    ]
