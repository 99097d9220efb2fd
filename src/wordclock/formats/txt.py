"""Plain text: a segment a line, after its speaker's name where that is known."""

from wordclock.formats.job import Job
from wordclock.subtitles.text import one_line


def render(job: Job) -> str:
    lines = []
    for segment in job.transcript["segments"]:
        name = f"{segment['speaker']}: " if "speaker" in segment else ""
        lines.append(one_line(name + segment["text"]) + "\n")
    return "".join(lines)
