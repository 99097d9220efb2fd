"""Praat's TextGrid, in the long text form: a tier for each speaker."""

from collections.abc import Iterator

from wordclock.formats.render_input import RenderInput
from wordclock.formats.stamps import seconds_stamp
from wordclock.subtitles.cue import joined
from wordclock.subtitles.pieces import Piece, milliseconds, speaker_pieces
from wordclock.subtitles.text import one_line

Interval = tuple[int, int, str]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _labelled(pieces: list[Piece]) -> Iterator[Interval]:
    """Yield an interval for each word, or for each segment whose words have no times of their own."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        if piece.probability is None and piece.place > 0:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return ((group[0].start, group[-1].end, joined(group).strip()) for group in groups)


def _tiled(pieces: list[Piece], duration: int) -> Iterator[Interval]:
    now = 0
    for start, end, text in _labelled(pieces):
        if start > now:
            yield now, start, ""
        yield start, end, text
        now = end
    if duration > now:
        yield now, duration, ""


def _tier(number: int, name: str, pieces: list[Piece], duration: int) -> Iterator[str]:
    intervals = list(_tiled(pieces, duration))
    yield f'    item [{number}]:\n        class = "IntervalTier"\n        name = {_quoted(name)}\n'
    yield f"        xmin = 0\n        xmax = {seconds_stamp(duration)}\n"
    yield f"        intervals: size = {len(intervals)}\n"
    for index, (start, end, text) in enumerate(intervals, 1):
        yield f"        intervals [{index}]:\n            xmin = {seconds_stamp(start)}\n"
        yield f"            xmax = {seconds_stamp(end)}\n            text = {_quoted(text)}\n"


def render(request: RenderInput) -> str:
    speakers = speaker_pieces(request.transcript) or {None: []}
    duration = max(
        1, milliseconds(request.transcript["duration"]), *(said[-1].end for said in speakers.values() if said)
    )
    parts = [
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n',
        f"xmin = 0\nxmax = {seconds_stamp(duration)}\ntiers? <exists>\nsize = {len(speakers)}\nitem []:\n",
    ]
    for number, (speaker, pieces) in enumerate(speakers.items(), 1):
        unit = "segments" if pieces and all(piece.probability is None for piece in pieces) else "words"
        parts += _tier(number, one_line(speaker or unit), pieces, duration)
    return "".join(parts)
