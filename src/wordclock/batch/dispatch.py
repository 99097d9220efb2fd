"""What the process that began a cluster's job does for its workers: it shares out files and keeps them."""

import logging
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

from wordclock.batch.naming import Entry
from wordclock.batch.ray_worker import Answer, Message, signature
from wordclock.batch.report import Report
from wordclock.batch.resume import Journal
from wordclock.batch.store import Store
from wordclock.errors import WordclockError

log = logging.getLogger("wordclock")

PIECE_BYTES = 1 << 22
# A file that was with this many dying workers is heard alone; if that one dies too, the file has failed.
SUSPECT_DEATHS = 2


class Dispatch:
    """Workers are known by their numbers."""

    def __init__(self, entries: Iterable[Entry], workers: int) -> None:
        # The largest first, so that no worker is left alone with a long one at the end.
        self.waiting = deque(sorted(entries, key=lambda entry: signature(entry.path) or (), reverse=True))
        self.held: dict[int, dict[Path, Entry]] = {worker: {} for worker in range(workers)}
        self._deaths: Counter[Path] = Counter()
        self._shown: Counter[tuple[Path, int | None]] = Counter()  # segments, by file and channel

    @property
    def left(self) -> int:
        return len(self.waiting) + sum(map(len, self.held.values()))

    def next_entry(self, worker: int) -> Entry | None:
        """None if there is none, or the worker has its share and should finish that first."""
        held = self.held[worker]
        if not self.waiting or len(held) >= ceil(self.left / len(self.held)):
            return None
        if held and any(self._deaths[path] >= SUSPECT_DEATHS for path in (*held, self.waiting[0].path)):
            return None
        entry = self.waiting.popleft()
        held[entry.path] = entry
        return entry

    def reported(self, worker: int, report: Report) -> Report:
        """Without the segments that a worker which has died gave already."""
        if report.state != "working":
            del self.held[worker][report.path]
        source = report.path, report.channel
        fresh = [segment for segment in report.segments if segment["id"] >= self._shown[source]]
        self._shown[source] += len(fresh)
        return replace(report, segments=fresh)

    def died(self, worker: int) -> list[Report]:
        """Its files wait for another. Returns the reports of those that are given up."""
        lost, self.held[worker] = self.held[worker], {}
        self._deaths.update(lost.keys())
        given_up = [path for path in lost if self._deaths[path] > SUSPECT_DEATHS]
        self.waiting.extendleft(entry for path, entry in reversed(lost.items()) if path not in given_up)
        cause = f"{SUSPECT_DEATHS + 1} workers died while they heard it"
        return [Report(path, "failed", error=f"{path}: {cause}") for path in given_up]


class Keeper(Store):
    """Each subject of a worker's messages, apart from its entries and reports, is a method here."""

    def __init__(self) -> None:
        self._journals: dict[str, Journal] = {}

    def answer(self, message: Message) -> Answer:
        try:
            return Answer(getattr(self, message.subject)(*message.details))
        except (WordclockError, OSError) as error:
            return Answer(error=error)

    def log(self, level: int, text: str) -> None:
        log.log(level, "%s", text)

    def signature(self, path: Path) -> tuple[int, int] | None:
        return signature(path)

    def read(self, path: Path, position: int) -> bytes:
        with path.open("rb") as file:
            file.seek(position)
            return file.read(PIECE_BYTES)

    def journal_records(self, key: str) -> dict[int, dict[str, Any]]:
        self._journals[key] = self.journal(key)
        return self._journals[key]._earlier

    def journal_put(self, key: str, index: int, record: dict[str, Any]) -> None:
        self._journals.setdefault(key, self.journal(key)).put(index, record)

    def journal_remove(self, key: str) -> None:
        self._journals.pop(key, self.journal(key)).remove()
