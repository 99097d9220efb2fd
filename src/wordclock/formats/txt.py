"""Plain text: a segment a line. A turn's first line begins with its speaker's name."""

from wordclock.formats.render_input import RenderInput
from wordclock.formats.sentences import whole_sentences
from wordclock.subtitles.segment_text import transcript_text
from wordclock.text.spacing import one_line


def render(request: RenderInput) -> str:
    lines = []
    speaker: str | None = None
    for segment in whole_sentences(request.transcript["segments"]):
        if text := transcript_text(segment):
            before, speaker = speaker, segment.get("speaker")
            lines.append(one_line(f"{speaker}: {text}" if speaker and speaker != before else text) + "\n")
    return "".join(lines)
