"""NIST's time-marked words: file, channel, begin, duration, word, confidence."""

import re
from collections import defaultdict

from wordclock.errors import OutputError
from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import seconds_stamp
from wordclock.subtitles.pieces import speaker_pieces
from wordclock.text.spacing import one_line
from wordclock.text.words import bare_word
from wordclock.turns import channels_of_speakers

SAID_SIGNS = "%‰&#@"


def field(text: str) -> str:
    return "_".join(one_line(text).split())


def _bare(word: str) -> str:
    """Return a word without the punctuation around it. Signs that are read out, as in 5%, stay."""
    bare = bare_word(word, keeping=SAID_SIGNS)
    return word[0] + bare if re.match(r"[-.]\d", word) else bare


def render(request: RenderInput) -> str:
    source = request.media or request.output
    name = field(source.stem if source else "").lstrip(";") or "audio"  # ";;" opens a comment
    pieces = [piece for own in speaker_pieces(request.transcript).values() for piece in own]
    if pieces and all(piece.probability is None for piece in pieces):
        raise OutputError(f"{name}: ctm needs word times, and this transcript has only segment times")
    channels, rows = defaultdict[str | None, int](lambda: 1, channels_of_speakers(request.transcript)), []
    for piece in sorted(pieces, key=lambda piece: (channels[piece.speaker], piece.start)):
        if word := field(_bare(piece.text)):
            times = f"{seconds_stamp(piece.start)} {seconds_stamp(piece.end - piece.start)}"
            rows.append(f"{name} {channels[piece.speaker]} {times} {word} {piece.probability or 0:.3f}\n")
    return "".join(rows)
