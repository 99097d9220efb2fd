"""Tab-separated segments, in whole milliseconds."""

from wordclock.formats.render_input import RenderInput
from wordclock.formats.sentences import whole_sentences
from wordclock.formats.speaker_labels import wants_labels
from wordclock.subtitles.pieces import milliseconds
from wordclock.subtitles.segment_text import spoken_text
from wordclock.text.spacing import one_line


def _cell(text: str) -> str:
    if text.startswith(("=", "+", "-", "@")):
        return f"'{text}"  # a spreadsheet would run it as a formula
    if text.startswith('"'):
        return '"' + text.replace('"', '""') + '"'  # readers take an opening quote for the cell's own
    return text


def render(request: RenderInput) -> str:
    has_speakers = wants_labels(request.transcript, request.options)
    rows = [["start", "end", "text", "speaker"]]
    for segment in whole_sentences(request.transcript["segments"]):
        if text := spoken_text(segment):
            start = milliseconds(segment["start"])
            end, speaker = max(milliseconds(segment["end"]), start + 1), one_line(segment.get("speaker", ""))
            rows.append([str(start), str(end), _cell(text), _cell(speaker)])
    return "".join("\t".join(row if has_speakers else row[:-1]) + "\n" for row in rows)
