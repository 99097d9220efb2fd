"""A running job's reports as a progress bar, messages and, on standard output, the text."""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from wordclock.batch.naming import Entry
from wordclock.batch.report import Report
from wordclock.formats.timestamps import stamped_line
from wordclock.outputs import tidying
from wordclock.pipes import closed_pipes_as_broken
from wordclock.terminal import clock, log, printable, progress_bar, silence_output


def follow(reports: Iterable[Report], entries: Sequence[Entry], verbose: bool, failed: int = 0) -> int:
    """Show a job to its end and return the exit status. `failed` inputs never became entries."""
    began, states = time.monotonic(), Counter(failed=failed)
    tally, echo = _Totals([entry.path for entry in entries]), _Echo(headed=len(entries) > 1)
    folders = {path.parent for entry in entries for path in entry.outputs.values()}
    with tidying(folders), progress_bar() as show:
        for report in reports:
            tally.add(report)
            if verbose:
                echo.add(report)
            if report.state != "working":
                states[report.state] += 1
                _conclude(report)
            label = (
                f"{states.total() - failed} of {len(entries)} files" if len(entries) > 1 else report.path.name
            )
            if report.state != "failed":  # which can come before the model's download and its own bar
                show(label, tally.done, tally.expected())
    if states.total() > 1:
        counts = ", ".join(
            f"{states[state]} {state}" for state in ("written", "skipped", "failed") if states[state]
        )
        log.info("%s; %s of audio in %s", counts, clock(tally.done), clock(time.monotonic() - began))
    return 1 if states["failed"] else 0


def _conclude(report: Report) -> None:
    for notice in report.warnings:
        place = " to ".join(dict.fromkeys(map(clock, (notice["start"], notice["end"]))))
        log.warning("%s: %s: %s", report.path, place, notice["message"])
    names = ", ".join([*map(str, report.outputs[:1]), *(path.suffix for path in report.outputs[1:])])
    if report.state == "failed":
        log.error("%s", report.error)
    elif report.state == "skipped":
        log.info("%s: already done in %s", report.path, names)
    else:
        log.info("wrote %s", names)


class _Totals:
    """Seconds of audio done and in all. Files not yet opened are reckoned by their size."""

    def __init__(self, paths: list[Path]) -> None:
        self._unopened = {path: os.path.getsize(path) if os.path.isfile(path) else 0 for path in paths}
        self._unopened_bytes, self._opened_bytes, self._opened_seconds = sum(self._unopened.values()), 0, 0.0
        self._positions: dict[Path, float] = {}
        self.done = self._skipped = 0.0

    def add(self, report: Report) -> None:
        if report.path in self._unopened:
            size = self._unopened.pop(report.path)
            self._unopened_bytes -= size
            if report.expected_seconds:
                self._opened_bytes += size
                self._opened_seconds += report.expected_seconds
        self.done += report.seconds - self._positions.pop(report.path, 0.0)
        if report.state == "working":
            self._positions[report.path] = report.seconds
        elif report.expected_seconds:
            self._skipped += report.expected_seconds - report.seconds

    def expected(self) -> float | None:
        unopened = self._unopened_bytes * self._opened_seconds / max(self._opened_bytes, 1)
        return self._opened_seconds + unopened - self._skipped or None


class _Echo:
    """Prints segments as they come, under the name of their recording where there are several."""

    def __init__(self, headed: bool) -> None:
        self._headed, self._source = headed, ""

    def add(self, report: Report) -> None:
        lines = list(map(stamped_line, report.segments))
        source = (
            f"{report.path}:" if report.channel is None else f"{report.path}, channel {report.channel + 1}:"
        )
        if lines and source != self._source and (self._headed or report.channel is not None):
            self._source = source
            lines.insert(0, source)
        try:
            with closed_pipes_as_broken():
                sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))
                sys.stdout.flush()
        except BrokenPipeError:  # a reader such as `head` has seen enough, but the files are still wanted
            silence_output()
