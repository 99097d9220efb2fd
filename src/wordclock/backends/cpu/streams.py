"""Two streams of work, the caller's and a helper's, each on half of the threads while both are busy.

Encoding is bound by arithmetic, and decoding by memory and by Python. Side by side they hardly slow each
other, whereas a second core speeds up decoding by only a quarter.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from weakref import ref

import numba

from wordclock.backends.cpu.threads import usable, use_threads


class Streams:
    def __init__(self, threads: int) -> None:
        use_threads(threads)
        self.threads = usable(threads)
        # Numba's other pools cannot be shared by two callers, or would spin beside each other.
        self.two = self.threads > 1 and numba.threading_layer() == "tbb"
        self.helper = ThreadPoolExecutor(1, "wordclock-stream")
        self.helping, self.caller_waits = False, False

    def take_share(self) -> None:
        """Set this stream's thread count. Called before each layer, so it soon takes over idle threads."""
        use_threads((self.threads + 1) // 2 if self.helping and not self.caller_waits else self.threads)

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
