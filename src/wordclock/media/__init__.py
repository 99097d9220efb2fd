"""Any recording as blocks of 16 kHz mono samples on the media's own clock."""

import io
import os
from typing import Any

from wordclock.media.audio import Audio, Samples
from wordclock.media.source import Source

__all__ = ["Audio", "open_audio"]


def open_audio(source: Any, track: str | int | None = None) -> Audio:
    """Open a path, a binary file object or 16 kHz float samples. Tracks count from 1."""
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        from wordclock.media.recording import Recording  # samples are read without PyAV

        return Recording(Source(source), None if track is None else str(track))
    return Samples(source)
