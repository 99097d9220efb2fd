"""The editor's subtitles as they would be laid out, and its exports."""

from pathlib import Path
from typing import Any

from wordclock.formats.registry import expand_formats, render
from wordclock.options import WriterOptions
from wordclock.outputs import output_path, write_output
from wordclock.subtitles.layout import lay_out
from wordclock.subtitles.transcript_checks import check_with_cues
from wordclock.transcript import Transcript


def checked_cues(transcript: Transcript, options: WriterOptions) -> list[dict[str, Any]]:
    """Return the cues in order, each with its findings. A finding that has no cue has a row of its own."""
    cues = lay_out(transcript, options)
    rows: list[dict[str, Any]] = [
        {"start": cue.start / 1000, "end": cue.end / 1000, "lines": cue.texts, "findings": []} for cue in cues
    ]
    for finding in check_with_cues(transcript, cues, options):
        if finding.cue is None:
            rows.append({"start": finding.start, "end": finding.end, "lines": [], "findings": []})
        subject = f"“{finding.text}” " if finding.text and finding.cue is None else ""
        rows[(finding.cue or 0) - 1]["findings"].append([finding.severity, subject + finding.message])
    return sorted(rows, key=lambda row: row["start"])


def export(
    transcript: Transcript, format: str, options: WriterOptions, saved: Path, recording: Path | None
) -> Path:
    """Write a format beside the transcript's file, as `wordclock format` would, and return its path."""
    (format,) = expand_formats([format])
    path = output_path(saved.parent, saved.stem, format, filter(None, [saved, recording]))
    write_output(path, render(format, transcript, options, recording, path))
    return path
