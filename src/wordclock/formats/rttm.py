"""NIST's speaker turns: who speaks from when, and for how long."""

from wordclock.errors import OutputError
from wordclock.formats.ctm import field
from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import seconds_stamp
from wordclock.subtitles.pieces import milliseconds
from wordclock.turns import turns_in


def render(request: RenderInput) -> str:
    source, turns = request.media or request.output, turns_in(request.transcript)
    name = field(source.stem if source else "") or "audio"
    if not turns and any(segment["text"].strip() for segment in request.transcript["segments"]):
        raise OutputError(f"{name}: rttm needs speakers, and this transcript has none; use --diarize")
    rows = []
    for turn in turns:
        start, end = milliseconds(turn.start), milliseconds(turn.end)
        times = f"{seconds_stamp(start)} {seconds_stamp(max(end - start, 1))}"
        rows.append(f"SPEAKER {name} 1 {times} <NA> <NA> {field(turn.speaker)} <NA> <NA>\n")
    return "".join(rows)
