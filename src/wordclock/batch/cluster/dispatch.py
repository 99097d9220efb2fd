"""Which of a cluster's workers gets which file, and what becomes of the files of one that dies."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace
from math import ceil
from pathlib import Path

from wordclock.batch.naming import Entry
from wordclock.batch.report import Report
from wordclock.batch.store import signature

# A file that was with this many dying workers is given out alone; if that one dies too, the file has failed.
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
        """Return a file, or None if there is none or the worker should finish its share first."""
        held = self.held[worker]
        if not self.waiting or len(held) >= ceil(self.left / len(self.held)):
            return None
        if held and any(self._deaths[path] >= SUSPECT_DEATHS for path in (*held, self.waiting[0].path)):
            return None
        entry = self.waiting.popleft()
        held[entry.path] = entry
        return entry

    def reported(self, worker: int, report: Report) -> Report:
        """Note a report, and return it without the segments that a worker which has died gave already."""
        if report.state != "working":
            del self.held[worker][report.path]
        source = report.path, report.channel
        fresh = [segment for segment in report.segments if segment["id"] >= self._shown[source]]
        self._shown[source] += len(fresh)
        return replace(report, segments=fresh)

    def died(self, worker: int) -> list[Report]:
        """Put its files back in line, and return the reports of those that are given up."""
        lost, self.held[worker] = self.held[worker], {}
        self._deaths.update(lost.keys())
        given_up = [path for path in lost if self._deaths[path] > SUSPECT_DEATHS]
        self.waiting.extendleft(entry for path, entry in reversed(lost.items()) if path not in given_up)
        cause = f"{SUSPECT_DEATHS + 1} workers died while they worked on it"
        return [Report(path, "failed", error=f"{path}: {cause}") for path in given_up]
