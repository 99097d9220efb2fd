"""Two streams of work, the caller's and a helper's, each on half of the threads while both are busy.

Encoding is bound by arithmetic, and decoding by memory and by Python. Side by side they hardly slow each
other, whereas a second core speeds up decoding by only a quarter.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from weakref import ref

import numba

from wordclock.backends.cpu.pool import MOST_THREADS, workers
from wordclock.cpu_quota import within_quota


def usable(count: int) -> int:
    """Limit a thread count to the cores, where 0 means all that the process may keep busy."""
    most: int = min(numba.config.NUMBA_NUM_THREADS, MOST_THREADS)  # type: ignore[attr-defined]
    return min(count, most) or within_quota(most)


class Streams:
    def __init__(self, threads: int) -> None:
        self.threads = usable(threads)
        self.two = self.threads > 1
        self.begin()
        self.take_share()

    def begin(self) -> None:
        self.process, self._helper = os.getpid(), ThreadPoolExecutor(1, "wordclock-stream")
        self.helping, self.caller_waits = False, False

    @property
    def helper(self) -> ThreadPoolExecutor:
        if self.process != os.getpid():  # its thread stayed behind in a fork
            self.begin()
        return self._helper

    def take_share(self) -> None:
        """Set this stream's thread count. Called before each layer, so it soon takes over idle threads."""
        workers.set_limit((self.threads + 1) // 2 if self.helping and not self.caller_waits else self.threads)

    def help(self, wanted: "ref[Work]", place: int) -> Any:
        """Do one item on the helper thread. A strong reference would keep a finished batch in memory."""
        if (work := wanted()) is None:
            return None
        self.helping = True
        try:
            self.take_share()
            return work.do(place)
        finally:
            self.helping = False


class Work:
    """The helper begins on the items when it has done those of earlier work. Dropped, it begins no more."""

    def __init__(self, streams: Streams, work: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.streams, self.work, self.items = streams, work, items
        offered = range(len(items) if streams.two else 0)
        self.futures = [streams.helper.submit(streams.help, ref(self), place) for place in offered]

    def do(self, place: int) -> Any:
        return self.work(self.items[place])

    def results(self) -> list[Any]:
        """Return the results in order. The caller does what the helper has not begun."""
        places, futures = range(len(self.items)), self.futures
        try:
            own = {place: self.do(place) for place in places if not futures or futures[place].cancel()}
            self.streams.caller_waits = True
            return [own[place] if place in own else futures[place].result() for place in places]
        finally:
            self.streams.caller_waits = False
            for future in futures:
                future.cancel()
