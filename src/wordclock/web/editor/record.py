"""What is remembered of a transcript between runs of the editor, in the user's private cache."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wordclock.storage import cache_folder, read_cached, write_cached


class EditorRecord:
    """Holds the editor's `port` and `key`, so that an open tab finds it again, and what it last `saved`."""

    def __init__(self, transcript: Path) -> None:
        self._path: Path | None = None
        with suppress(OSError):  # without a cache, each run has a new address and keeps one more backup
            self._path = (
                cache_folder("editor") / hashlib.sha256(os.fsencode(transcript.resolve())).hexdigest()
            )
        self.facts: dict[str, Any] = json.loads((self._path and read_cached(self._path)) or "{}")

    def take(self) -> bool:
        """Return False if another editor has this transcript open."""
        try:
            if self._path:
                self._lock = FileLock(self._path.with_suffix(".lock"), timeout=0, thread_local=False)
                self._lock.acquire()
        except Timeout:
            return False
        except OSError:
            pass
        return True

    def note(self, **facts: Any) -> None:
        self.facts |= facts
        if self._path:
            write_cached(self._path, json.dumps(self.facts).encode())
