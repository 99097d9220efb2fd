"""A transcript as pieces: clean words on whole milliseconds, which a line may break between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from wordclock.subtitles.grammar import guess_language
from wordclock.subtitles.styles import SCRIPTS
from wordclock.subtitles.text import BLANKS, one_line, space_between
from wordclock.transcript import Segment, Transcript, spoken_words

SHORTEST_PIECE = 10  # ms: still a length in the formats that count centiseconds
PATIENCE = 2000  # ms that one speaker's words wait for another's phrase to end
HURRIED_WORD = 120  # ms for each word that is shown late, until its speaker has caught up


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


def milliseconds(seconds: float) -> int:
    return max(0, round(float(seconds) * 1000))


def written_language(transcript: Transcript) -> Callable[[Segment], str]:
    """Return a function that gives the language of a segment's text, which is English in a translation."""
    stated, provenance = transcript["language"], transcript.get("provenance")
    if provenance and provenance.get("task") == "translate":
        return lambda segment: "en"
    if not provenance:
        # Other tools leave it out, spell it in full, or do not say that they translated.
        guess = guess_language(transcript["text"])
        if not 2 <= len(stated.partition("-")[0]) <= 3 or (stated in SCRIPTS and guess == "en"):
            stated = guess
    return lambda segment: segment.get("language") or stated


def spoken_text(segment: Segment) -> str:
    """Return a segment's text on one line, without the words of a script that nobody says."""
    if segment.get("cue") or all(word.get("spoken", True) for word in segment.get("words", ())):
        return one_line(segment["text"])
    return one_line("".join(word["word"] for word in spoken_words([segment])))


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
    for word in spoken_words([segment]):
        written = BLANKS.sub(" ", word["word"])
        if text := written.strip():
            lead = " " if written[0].isspace() or before[-1:].isspace() else ""
            start, end = milliseconds(word["start"]), milliseconds(word["end"])
            own = word.get("speaker", speaker)
            yield Piece(lead, text, start, end, own, language, place, word["probability"])
            place += 1
        before = written


def speaker_pieces(transcript: Transcript) -> dict[str | None, list[Piece]]:
    """Return each speaker's spoken words, in order and apart, each with a length."""
    speakers: dict[str | None, list[Piece]] = {}
    language_of = written_language(transcript)
    for segment in sorted(transcript["segments"], key=lambda segment: segment["start"]):
        for piece in _segment_pieces(segment, language_of(segment)):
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
