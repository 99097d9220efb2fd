"""Cuts the pieces that are too wide to wrap well, in the scripts that allow it."""

from collections.abc import Iterator
from dataclasses import replace

from wordclock.subtitles.pieces import Opening, Piece, shares
from wordclock.subtitles.styles import Style
from wordclock.text.spacing import UNSPACED, graphemes, phrases
from wordclock.text.unicode_scripts import uses


def _parts(text: str, language: str, style: Style) -> Iterator[str]:
    import regex

    for phrase in phrases(text, language):
        if style.width(phrase) <= style.line_width:
            yield phrase
            continue
        for run in regex.findall(rf"[{UNSPACED}][{UNSPACED}\p{{M}}]*|[^{UNSPACED}]+", phrase):
            yield from graphemes(run) if uses(UNSPACED, run) else [run]


def narrowed(piece: Piece, style: Style) -> list[Piece]:
    """Cut a long run of a script without spaces so that it can be wrapped. Other words are never cut."""
    if not uses(UNSPACED, piece.text) or style.width(piece.text) <= style.line_width / 2:
        return [piece]
    cut: list[Piece] = []
    lead = piece.lead
    for text, start, end in shares(list(_parts(piece.text, piece.language, style)), piece.start, piece.end):
        if text.strip():
            lead = " " if text[0].isspace() else lead
            place, opens = (-1, Opening.NOTHING) if cut else (piece.place, piece.opens)
            cut.append(
                replace(piece, lead=lead, text=text.strip(), start=start, end=end, place=place, opens=opens)
            )
        lead = " " if text[-1].isspace() else ""
    return cut
