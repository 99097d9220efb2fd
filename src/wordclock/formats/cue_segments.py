"""Subtitles as a transcript, so that they can be written in any other format."""

from typing import Any

from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.subtitles.repeated_cues import find_repeats, time_order, without_repeat
from wordclock.transcript import FORMAT_VERSION, Transcript


def subtitle_transcript(document: SubtitleDocument) -> Transcript:
    """Return a segment for each speaker's part of each cue. Text that is shown again comes once."""
    cues = [document.cues[index] for index in time_order(document.cues)]
    owners: list[list[dict[str, Any]]] = []  # for each cue, the segments that hold its last words
    segments: list[dict[str, Any]] = []
    for cue, repeat in zip(cues, find_repeats(cues), strict=True):
        times = {"start": max(cue.start, 0), "end": max(cue.end, cue.start, 0), "cue": True}
        fresh = without_repeat(cue.text, repeat)
        carried = cue.text[: repeat.spans[0][1]] if repeat and repeat.spans[0][0] == 0 else ""
        if repeat and (repeat.whole or (carried and not carried.endswith("\n"))):
            own = owners[repeat.source]
            for segment in own:
                segment["end"] = max(segment["end"], cue.end)
            if not repeat.whole:  # a line that grows word by word
                own[-1]["text"] += " " * cue.text[len(carried)].isspace() + fresh
        else:
            turns = [(cue.speakers[-1], fresh)] if repeat else cue.turns()
            own = [{**times, "text": f" {text}", "speaker": speaker} for speaker, text in turns if text]
            segments += own
        owners.append(own)
    return as_transcript(
        {"format_version": FORMAT_VERSION, "language": document.language, "segments": segments}
    )
