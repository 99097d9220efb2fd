"""From a transcript to finished cues."""

import re
from functools import cache, partial
from itertools import groupby

from wordclock.options import WriterOptions
from wordclock.subtitles.broadcast import place_cues
from wordclock.subtitles.cue import Cue
from wordclock.subtitles.grouping import grouped
from wordclock.subtitles.interleaving import in_turns
from wordclock.subtitles.kept_cues import keeps_cues, kept_cues
from wordclock.subtitles.narrowing import narrowed
from wordclock.subtitles.pieces import Piece, milliseconds, speaker_pieces
from wordclock.subtitles.schedule import Schedule
from wordclock.subtitles.styles import Style, house_style
from wordclock.transcript import Segment, Transcript

JAPANESE_MARKS = str.maketrans("、。､｡", " \u3000 \u3000")


def _cue(lines: list[list[Piece]], style: Style) -> Cue:
    shared = lines[0][0].speaker != lines[-1][0].speaker
    for number, line in enumerate(lines):
        has_dash = shared and (number or style.dashes_first_line) and not line[0].text.startswith("-")
        line[0].lead = style.dash if has_dash else ""
        if style.spaces_for_marks:
            _space_out_marks(line)
    return Cue(lines[0][0].start, lines[-1][-1].end, lines, style)


def _space_out_marks(line: list[Piece]) -> None:
    """Write a half-width space for 、 and a full-width one for 。, and nothing where no word follows."""
    space = ""
    for piece in line:
        text = re.sub("[、。､｡]+(?=[」』）])", "", piece.text).translate(JAPANESE_MARKS)
        bare = text.rstrip() or piece.text
        piece.lead, piece.text, space = space or piece.lead, bare, text[len(bare) :][:1]


def _media_end(transcript: Transcript, last_sound: int) -> int:
    duration = milliseconds(transcript["duration"])
    # Other tools do not record a duration, so theirs is only the end of the last word.
    known = duration > last_sound or transcript["windows"] or "provenance" in transcript
    return max(duration, last_sound) if known else last_sound + 1000


def _with_whole_cues(transcript: Transcript) -> Transcript:
    """Drop the words of re-timed cues, so that the layout keeps to their own text and times."""
    segments: list[Segment] = [
        {**segment, "words": []} if segment.get("cue") else segment for segment in transcript["segments"]
    ]
    return {**transcript, "segments": segments}


def lay_out(transcript: Transcript, options: WriterOptions, step: int = 1) -> list[Cue]:
    """Return the cues. `step` is the format's unit of time in ms, so that rounding to it breaks no limit."""
    cues = _on_media_clock(transcript, options, step)
    place_cues(cues, options, transcript["duration"])
    return cues


def _on_media_clock(transcript: Transcript, options: WriterOptions, step: int) -> list[Cue]:
    style_of = cache(partial(house_style, options))
    if keeps_cues(transcript, options):
        return kept_cues(transcript, style_of, step)
    pieces = in_turns(list(speaker_pieces(_with_whole_cues(transcript)).values()))
    if not pieces:
        return []
    until = _media_end(transcript, pieces[-1].end)
    runs = [(style, list(run)) for style, run in groupby(pieces, lambda piece: style_of(piece.language))]
    deadlines = [run[0].start - style.gap for style, run in runs[1:]] + [until]
    cues = []
    for (style, run), deadline in zip(runs, deadlines, strict=True):
        parts = [part for piece in run for part in narrowed(piece, style)]
        most_words = options.max_words_per_line or style.most_words
        cues += [_cue(lines, style) for lines in grouped(parts, style, most_words, deadline)]
    Schedule(cues, options, until, step).apply()
    return cues
