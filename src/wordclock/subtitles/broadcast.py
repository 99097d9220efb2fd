"""Finished cues on a programme's own clock: at its shot changes, and counted from its start timecode."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from wordclock.options import WriterOptions
from wordclock.subtitles.cue import Cue, FrameGrid
from wordclock.subtitles.pieces import milliseconds
from wordclock.subtitles.snapping import Shown, snapped
from wordclock.subtitles.styles import house_style
from wordclock.transcript import Segment, Transcript

if TYPE_CHECKING:
    from wordclock.media import Audio


def for_recording(options: WriterOptions, media: "Path | Audio | None") -> WriterOptions:
    """Return options that ask nothing more of the recording. It is opened only if they do."""
    lacks_rate = options.timecode and not options.fps
    if options.needs_recording or (lacks_rate and media and (not isinstance(media, Path) or media.is_file())):
        from wordclock.subtitles.video_options import settled

        return settled(options, media)
    return options


def place_cues(cues: Sequence[Cue], options: WriterOptions, duration: float) -> None:
    """Move the cues, and their words with them."""
    if not (options.shots or options.timecode):
        return
    shown = [Shown(cue.start, cue.end, cue.lines[-1][-1].end) for cue in cues]
    offset = options.start_ms
    for cue, span in zip(cues, _placed(shown, options, duration), strict=True):
        cue.start, cue.end = span
        for piece in cue.pieces:
            piece.start, piece.end = piece.start + offset, piece.end + offset


def with_segments_placed(transcript: Transcript, options: WriterOptions) -> Transcript:
    """Move the segments of re-timed subtitles. Those of one cue have the same times, and keep them."""
    if not (options.shots or options.timecode):
        return transcript
    cues = [
        (Shown(start, end, end), list(twins))
        for (start, end), twins in groupby(
            transcript["segments"], lambda each: (milliseconds(each["start"]), milliseconds(each["end"]))
        )
    ]
    spans = _placed([shown for shown, _ in cues], options, transcript["duration"])
    segments: list[Segment] = [
        {**segment, "start": start / 1000, "end": end / 1000}
        for (_, twins), (start, end) in zip(cues, spans, strict=True)
        for segment in twins
    ]
    return {**transcript, "segments": segments}


def _placed(cues: Sequence[Shown], options: WriterOptions, duration: float) -> list[tuple[int, int]]:
    style, shots = house_style(options, ""), options.shot_times  # no limit of time depends on the language
    spans = snapped(cues, shots, style, milliseconds(duration)) if shots else [cue[:2] for cue in cues]
    clock = FrameGrid.at(style.fps)
    offset = clock.nearest(options.start_ms)
    ticks = ((clock.nearest(start) + offset, clock.nearest(end) + offset) for start, end in spans)
    return [(clock.ms(start), clock.ms(max(end, start + 1))) for start, end in ticks]
