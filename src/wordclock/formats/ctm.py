"""NIST's time-marked words: file, channel, begin, duration, word, confidence."""

from wordclock.errors import OutputError
from wordclock.formats.render_input import RenderInput
from wordclock.formats.stamps import seconds_stamp
from wordclock.subtitles.pieces import speaker_pieces
from wordclock.subtitles.text import one_line


def _field(text: str) -> str:
    return "_".join(one_line(text).split())


def render(request: RenderInput) -> str:
    source = request.media or request.output
    name = _field(source.stem if source else "").lstrip(";") or "audio"  # ";;" opens a comment
    speakers, rows = speaker_pieces(request.transcript).values(), []
    if speakers and all(piece.probability is None for pieces in speakers for piece in pieces):
        raise OutputError(f"{name}: ctm needs word times, and this transcript has only segment times")
    for channel, pieces in enumerate(speakers, 1):
        for piece in pieces:
            times = f"{seconds_stamp(piece.start)} {seconds_stamp(piece.end - piece.start)}"
            rows.append(f"{name} {channel} {times} {_field(piece.text)} {piece.probability or 0:.3f}\n")
    return "".join(rows)
