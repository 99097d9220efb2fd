"""All that a format's module is given."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wordclock.options import WriterOptions
from wordclock.subtitles.cue import Cue
from wordclock.transcript import Transcript


class RenderInput(NamedTuple):
    transcript: Transcript
    options: WriterOptions
    media: Path | None
    output: Path | None
    cues: Callable[[], list[Cue]]  # laid out when first asked for, and shared between formats
    is_draft: bool = False  # the recording is still growing
