"""A transcript as pieces: clean words on whole milliseconds, which a line may break between."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import accumulate

from wordclock.subtitles.segment_text import shown_words, written_language
from wordclock.text.spacing import one_line, space_between
from wordclock.transcript import Segment, Transcript, spoken_words

SHORTEST_PIECE = 10  # ms: still a length in the formats that count centiseconds
PATIENCE = 2000  # ms that one speaker's words wait for another's phrase to end
HURRIED_WORD = 120  # ms for each word that is shown late, until its speaker has caught up


class Opening(IntEnum):
    """What a piece begins in a script."""

    NOTHING = 0
    LINE = 1
    PARAGRAPH = 2
    WHOLE_CUE = 3  # a segment that is one cue


@dataclass(slots=True)
class Piece:
    lead: str  # what stands before it: a space, nothing, or a speaker's dash
    text: str
    start: int
    end: int
    speaker: str | None
    language: str
    place: int  # among its segment's words, from 0; -1 for the later parts of a word that was cut
    probability: float | None  # None when the time is only its share of a segment's
    opens: Opening = Opening.NOTHING


def milliseconds(seconds: float) -> int:
    return max(0, round(float(seconds) * 1000))


def shares(texts: list[str], start: int, end: int) -> Iterator[tuple[str, int, int]]:
    """Yield each text with its part of the time, in proportion to its length."""
    totals = list(accumulate(map(len, texts), initial=0))
    edges = [start + (end - start) * total // max(totals[-1], 1) for total in totals]
    return zip(texts, edges, edges[1:], strict=False)


def _segment_pieces(segment: Segment, language: str) -> Iterator[Piece]:
    speaker = segment.get("speaker")
    if not segment.get("words"):
        texts = [f" {text}" for text in one_line(segment["text"]).split(" ") if text]
        spans = shares(texts, milliseconds(segment["start"]), milliseconds(segment["end"]))
        for place, (text, start, end) in enumerate(spans):
            yield Piece(" ", text[1:], start, end, speaker, language, place, None)
        return
    place, before = 0, ""
    for written, word in shown_words(segment):
        if text := written.strip():
            lead = " " if written[0].isspace() or before[-1:].isspace() else ""
            start, end = milliseconds(word["start"]), milliseconds(word["end"])
            own = word.get("speaker", speaker)
            yield Piece(lead, text, start, end, own, language, place, word["probability"])
            place += 1
        before = written


def _first_time(segment: Segment) -> float:
    return next(spoken_words([segment]), segment)["start"]


def _opening(segment: Segment) -> Opening:
    if segment.get("one_cue"):
        return Opening.WHOLE_CUE
    text = segment["text"]
    return Opening(min(text.count("\n", 0, len(text) - len(text.lstrip())), Opening.PARAGRAPH))


def speaker_pieces(transcript: Transcript) -> dict[str | None, list[Piece]]:
    """Return each speaker's spoken words, in order and apart, each with a length."""
    speakers: dict[str | None, list[Piece]] = {}
    language_of = written_language(transcript)
    before_opens = Opening.NOTHING
    for segment in sorted(transcript["segments"], key=_first_time):
        opens = max(_opening(segment), before_opens)
        before_opens = Opening.PARAGRAPH if segment.get("one_cue") else Opening.NOTHING
        if not segment.get("words") or not any(spoken_words([segment])):  # the next one opens in its stead
            before_opens = min(opens, Opening.PARAGRAPH)
        for piece in _segment_pieces(segment, language_of(segment)):
            piece.opens, opens = opens, Opening.NOTHING
            said = speakers.setdefault(piece.speaker, [])
            piece.end = max(piece.end, piece.start + SHORTEST_PIECE)
            if said:
                before = said[-1]
                if piece.place == 0 and not piece.lead:
                    piece.lead = space_between(before.text, piece.text)
                if before.start <= piece.start < before.end:  # a start is surer than the end before it
                    before.end = max(piece.start, before.start + SHORTEST_PIECE)
                piece = delayed(piece, before.end)
            said.append(piece)
    return speakers


def delayed(piece: Piece, earliest: int) -> Piece:
    """Return the piece, moved if need be to start no sooner than `earliest`."""
    if piece.start >= earliest:
        return piece
    least = HURRIED_WORD if earliest - piece.start < 2 * PATIENCE else SHORTEST_PIECE
    return replace(piece, start=earliest, end=max(piece.end, earliest + min(least, piece.end - piece.start)))
