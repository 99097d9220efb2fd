"""Everything that a job reads and writes. A cluster's worker reaches the same things on another machine."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from wordclock.batch import resume
from wordclock.batch.naming import STANDARD_INPUT
from wordclock.outputs import write_output


class Store:
    def recording(self, path: Path) -> Any:
        """Return what to give `open_audio`."""
        return sys.stdin.buffer if path == STANDARD_INPUT else path

    def journal(self, key: str) -> resume.Journal:
        return resume.Journal(key)

    def is_finished(self, key: str, paths: list[Path]) -> bool:
        return resume.is_finished(key, paths)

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
