"""All that a format's module is given."""

from pathlib import Path
from typing import NamedTuple

from wordclock.options import WriterOptions
from wordclock.transcript import Transcript


class Job(NamedTuple):
    transcript: Transcript
    options: WriterOptions
    media: Path | None
    output: Path | None
