"""What a Ray worker can ask of the process that began the job, which keeps every file and all progress."""

from collections import deque
from pathlib import Path
from typing import Any

from wordclock.batch.cluster.dispatch import Dispatch
from wordclock.batch.naming import Entry
from wordclock.batch.report import Report
from wordclock.batch.resume import Journal
from wordclock.batch.store import Store, signature
from wordclock.terminal import log

PIECE_BYTES = 1 << 22


class NoWorkYet(Exception):
    """An idle worker is left waiting, since another may die and leave it files."""


class Coordinator(Store):
    """Each worker has one."""

    def __init__(self, dispatch: Dispatch, worker: int) -> None:
        self._dispatch, self._worker = dispatch, worker
        self.reports: deque[Report] = deque()
        self.has_loaded = False
        self.error: Exception | None = None
        self._journals: dict[str, Journal] = {}

    def next_entry(self) -> Entry | None:
        self.has_loaded, entry = True, self._dispatch.next_entry(self._worker)
        if not entry and not self._dispatch.held[self._worker]:
            raise NoWorkYet
        return entry

    def report(self, report: Report) -> None:
        self.reports.append(self._dispatch.reported(self._worker, report))

    def fail(self, error: Exception) -> None:
        self.error = error

    def log(self, level: int, text: str) -> None:
        log.log(level, "%s", text)

    def signature(self, path: Path) -> tuple[int, int] | None:
        return signature(path)

    def read(self, path: Path, position: int) -> bytes:
        with path.open("rb") as file:
            file.seek(position)
            return file.read(PIECE_BYTES)

    def open_journal(self, name: str) -> dict[int | str, Any]:
        self._journals[name] = self.journal(name)
        return self._journals[name].records

    def put_record(self, name: str, key: int | str, record: Any) -> None:
        self._journals.setdefault(name, self.journal(name)).put(key, record)

    def remove_journal(self, name: str) -> None:
        self._journals.pop(name, self.journal(name)).remove()
