"""Plain text: a segment a line, after its speaker's name where that is known."""

from wordclock.formats.render_input import RenderInput
from wordclock.subtitles.text import one_line


def render(request: RenderInput) -> str:
    lines = []
    for segment in request.transcript["segments"]:
        name = f"{segment['speaker']}: " if segment.get("speaker") else ""
        lines.append(one_line(name + segment["text"]) + "\n")
    return "".join(lines)
