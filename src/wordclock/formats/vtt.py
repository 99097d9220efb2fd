"""WebVTT, with speakers as voices and, on request, a timestamp before each word."""

import html
from collections.abc import Iterator
from functools import partial

from wordclock.formats.highlight import Screen, screens
from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import vtt_stamp
from wordclock.subtitles.cue import Cue
from wordclock.text.spacing import one_line

escape = partial(html.escape, quote=False)


def _with_timestamps(cue: Cue) -> Iterator[Screen]:
    # A timestamp lies strictly inside its cue, so the first word has none.
    tags = iter(["", *(f"<{vtt_stamp(start)}>" for start, _ in cue.word_spans()[1:])])
    lines = ["".join(piece.lead + next(tags) + escape(piece.text) for piece in line) for line in cue.lines]
    yield cue.start, cue.end, lines


def _voiced(cue: Cue, lines: list[str]) -> str:
    names = [escape(one_line(line[0].speaker or "")) for line in cue.lines]
    if len(set(names)) == 1:
        return _voice(names[0], "\n".join(lines), "")
    return "\n".join(_voice(name, line, "</v>") for name, line in zip(names, lines, strict=True))


def _voice(name: str, text: str, closing: str) -> str:
    # A name that ends in "--" would make an arrow of the tag's bracket.
    return f"<v {name}{' ' * name.endswith('--')}>{text}{closing}" if name else text


def render(request: RenderInput) -> str:
    blocks, highlight = ["WEBVTT\n\n"], request.options.highlight_words
    for cue in request.cues():
        inline = request.options.inline_timestamps and cue.has_word_times and not highlight
        for start, end, lines in _with_timestamps(cue) if inline else screens(cue, escape, highlight):
            blocks.append(f"{vtt_stamp(start)} --> {vtt_stamp(end)}\n{_voiced(cue, lines)}\n\n")
    return "".join(blocks)
