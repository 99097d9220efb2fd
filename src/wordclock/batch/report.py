"""What a running job tells whoever shows its progress, which may be another process."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wordclock.transcript import Notice, Segment


@dataclass(frozen=True)
class Report:
    """News of one recording. Its last report is the only one that is not `working`."""

    path: Path
    state: Literal["working", "written", "skipped", "failed"]
    seconds: float = 0.0  # of audio done so far
    expected_seconds: float | None = None
    channel: int | None = None  # of `segments`, counted from 0, where channels are split
    segments: Sequence[Segment] = ()  # those that became final since the report before
    warnings: Sequence[Notice] = ()
    error: str = ""
    outputs: Sequence[Path] = ()  # once it is written or skipped
