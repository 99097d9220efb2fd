"""Plain text: a segment a line, after its speaker's name where that is known."""

from wordclock.formats.render_input import RenderInput
from wordclock.subtitles.pieces import transcript_text
from wordclock.subtitles.text import one_line


def render(request: RenderInput) -> str:
    lines = []
    for segment in request.transcript["segments"]:
        name = f"{segment['speaker']}: " if segment.get("speaker") else ""
        if text := transcript_text(segment):
            lines.append(one_line(name + text) + "\n")
    return "".join(lines)
