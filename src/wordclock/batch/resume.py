"""What a killed job leaves in the user's cache, so that the next run need not do it again."""

import hashlib
import json
import pickle
import time
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, NoReturn

from wordclock.storage import cache_folder, replacing
from wordclock.terminal import log
from wordclock.version import __version__

JOURNAL_DAYS = 30


def fingerprint(*facts: Any) -> str:
    """Return a name for work that changes with any of its facts, and with wordclock's version."""
    return hashlib.sha256(json.dumps([__version__, *facts], sort_keys=True).encode()).hexdigest()


class _PlainValues(pickle.Unpickler):
    """Reads numbers, strings and their containers alone, so that a file can run no code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{name} is not a plain value")


class Journal:
    """One job's Checkpoints in a file, a line each. A torn or damaged line fails its CRC and is left out.

    A line is a pickle in base64, since JSON would take a tenth of the host's time for a folder on a GPU.
    """

    def __init__(self, key: str) -> None:
        self._key, self._writable = key, True

    @cached_property
    def _path(self) -> Path:
        return cache_folder("journals") / self._key

    @cached_property
    def records(self) -> dict[int | str, Any]:
        """What earlier runs saved."""
        records = {}
        with suppress(OSError), self._path.open("rb") as file:
            for line in file:
                checksum, _, content = line.rstrip().partition(b" ")
                if content and checksum == b"%08x" % zlib.crc32(content):
                    with suppress(pickle.UnpicklingError, ValueError):
                        key, record = _PlainValues(BytesIO(b64decode(content, validate=True))).load()
                        records[key] = record
        return records

    def get(self, key: int | str) -> Any | None:
        return self.records.get(key)

    def put(self, key: int | str, record: Any) -> None:
        if not self._writable:
            return
        content = b64encode(pickle.dumps((key, record)))
        try:
            with self._path.open("ab") as file:
                # The line break comes first, to end a torn line.
                file.write(b"\n%08x %s" % (zlib.crc32(content), content))
        except OSError as error:
            self._writable = False
            log.warning("progress cannot be saved, so this job could not be resumed: %s", error)

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def prune_journals() -> None:
    oldest = time.time() - JOURNAL_DAYS * 86_400
    with suppress(OSError):
        for path in cache_folder("journals").iterdir():
            if path.stat().st_mtime < oldest:
                path.unlink()


def mark_finished(key: str, outputs: Iterable[Path]) -> None:
    with suppress(OSError), replacing(cache_folder("finished") / key) as scratch:
        scratch.write_text("\n".join(sorted(_receipts(key) | set(map(_receipt, outputs)))))


def is_finished(key: str, outputs: Iterable[Path]) -> bool:
    """Return whether this same work wrote these files, and they are still as it left them."""
    with suppress(OSError):
        return set(map(_receipt, outputs)) <= _receipts(key)
    return False


def _receipts(key: str) -> set[str]:
    with suppress(FileNotFoundError):
        return set((cache_folder("finished") / key).read_text("ascii", "ignore").split())
    return set()


def _receipt(output: Path) -> str:
    return fingerprint(str(output.resolve()), hashlib.sha256(output.read_bytes()).hexdigest())
