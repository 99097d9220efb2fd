"""Cues that came from a subtitle file, with their own lines and times."""

from collections.abc import Callable
from itertools import groupby

from wordclock.options import WriterOptions
from wordclock.subtitles.cue import Cue, FrameGrid
from wordclock.subtitles.pieces import Piece, milliseconds
from wordclock.subtitles.segment_text import written_language
from wordclock.subtitles.styles import Style
from wordclock.text.spacing import one_line
from wordclock.transcript import Transcript


def keeps_cues(transcript: Transcript, options: WriterOptions) -> bool:
    """Return whether the segments are cues already, and no style or limit asks for a new layout."""
    limits = options.max_line_width, options.max_line_count, options.max_words_per_line
    is_free = options.style == "default" and not any(limits)
    return is_free and all(segment.get("cue") for segment in transcript["segments"])


def kept_cues(transcript: Transcript, style_of: Callable[[str], Style], step: int) -> list[Cue]:
    """Return a cue for each segment. Those with the same times, such as two speakers', share one."""
    language_of, cues = written_language(transcript), []
    segments = sorted(transcript["segments"], key=lambda segment: segment["start"])
    for span, twins in groupby(
        segments, lambda each: (milliseconds(each["start"]), milliseconds(each["end"]))
    ):
        lines = [
            [Piece("", text, *span, segment.get("speaker"), language_of(segment), 0, None)]
            for segment in twins
            for text in filter(None, map(one_line, segment["text"].split("\n")))
        ]
        if lines:
            style = style_of(lines[0][0].language)
            clock = FrameGrid.at(style.fps, step)
            start, end = map(clock.nearest, span)
            cues.append(Cue(clock.ms(start), clock.ms(max(end, start + 1)), lines, style))
    return cues
