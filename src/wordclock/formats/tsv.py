"""Tab-separated segments, in whole milliseconds."""

from wordclock.formats.render_input import RenderInput
from wordclock.subtitles.pieces import milliseconds, spoken_text


def _cell(text: str) -> str:
    if text.startswith(("=", "+", "-", "@")):
        return f"'{text}"  # a spreadsheet would run it as a formula
    if text.startswith('"'):
        return '"' + text.replace('"', '""') + '"'  # readers take an opening quote for the cell's own
    return text


def render(request: RenderInput) -> str:
    rows = ["start\tend\ttext\n"]
    for segment in request.transcript["segments"]:
        if text := spoken_text(segment):
            start = milliseconds(segment["start"])
            rows.append(f"{start}\t{max(milliseconds(segment['end']), start + 1)}\t{_cell(text)}\n")
    return "".join(rows)
