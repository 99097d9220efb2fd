"""Everything that a job reads and writes. A cluster's worker reaches the same things on another machine."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from wordclock.batch import resume
from wordclock.batch.naming import STANDARD_INPUT, Entry
from wordclock.batch.sidecars import finished_sidecars, write_sidecars
from wordclock.outputs import write_output


class Store:
    def recording(self, path: Path) -> Any:
        """Return what to give `open_audio`."""
        return sys.stdin.buffer if path == STANDARD_INPUT else path

    def journal(self, key: str) -> resume.Journal:
        return resume.Journal(key)

    def finished_outputs(self, key: str, entry: Entry) -> list[Path]:
        """Return the outputs if an earlier run has done this work, and else none."""
        if entry.is_beside:
            return finished_sidecars(key, entry)
        return list(entry.outputs.values()) if resume.is_finished(key, entry.outputs.values()) else []

    def finish_beside(
        self, key: str, entry: Entry, language: str, texts: dict[Path, str | bytes]
    ) -> list[Path]:
        resume.mark_finished(key, written := write_sidecars(entry, language, texts))
        return written

    def finish(self, key: str, texts: dict[Path, str | bytes]) -> None:
        for path, text in texts.items():
            write_output(path, text)
        resume.mark_finished(key, texts)


def signature(path: Path) -> tuple[int, int] | None:
    """Return the values by which two machines tell that they see the same file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
