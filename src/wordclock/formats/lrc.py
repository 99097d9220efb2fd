"""LRC lyrics: a line for each cue and, on request, a timestamp before each word."""

import re
from dataclasses import replace

from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import JOINER, centiseconds, lrc_stamp
from wordclock.subtitles.cue import Cue
from wordclock.subtitles.kept_cues import keeps_cues
from wordclock.subtitles.layout import lay_out

TAG = re.compile(r"[\[<](?=-?\w*(?::|$))")


def _escape(text: str) -> str:
    return TAG.sub(rf"\g<0>{JOINER}", text)


def _with_timestamps(cue: Cue) -> str:
    text, spans = "", cue.word_spans()
    for index, (piece, (start, end)) in enumerate(zip(cue.pieces, spans, strict=True)):
        text += f"{piece.lead}<{lrc_stamp(start)}>{_escape(piece.text)}"
        if index + 1 == len(spans) or centiseconds(spans[index + 1][0]) > centiseconds(end):
            text += f"<{lrc_stamp(end)}>"
    return text


def render(request: RenderInput) -> str:
    transcript, options, lines = request.transcript, request.options, []
    cues = lay_out(
        transcript, options if keeps_cues(transcript, options) else replace(options, max_line_count=1)
    )
    for index, cue in enumerate(cues):
        inline = request.options.inline_timestamps and cue.has_word_times
        lines.append(
            f"[{lrc_stamp(cue.start)}]{_with_timestamps(cue) if inline else _escape(' '.join(cue.texts))}\n"
        )
        # A line stays until the next one, so a pause needs an empty line.
        if index + 1 == len(cues) or cues[index + 1].start - cue.end >= cue.style.clear_gap:
            lines.append(f"[{lrc_stamp(cue.end)}]\n")
    return "".join(lines)
