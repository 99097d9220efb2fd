"""Two streams of work, the caller's and a helper's, each on half of the threads while both are busy.

Encoding is bound by arithmetic, and decoding by memory and by Python. Side by side they hardly slow each
other, whereas a second core speeds up decoding by only a quarter.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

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
        """Called before each layer, so that a stream soon takes over the threads that the other has left."""
        use_threads((self.threads + 1) // 2 if self.helping and not self.caller_waits else self.threads)

    def help(self, work: Callable[[Any], Any], item: Any) -> Any:
        self.helping = True
        try:
            self.take_share()
            return work(item)
        finally:
            self.helping = False


class Work:
    """The helper begins on the items when it has done those of earlier work. Dropped, it begins no more."""

    def __init__(self, streams: Streams, work: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.streams, self.work, self.items = streams, work, items
        self.futures = [streams.helper.submit(streams.help, work, item) for item in items if streams.two]

    def results(self) -> list[Any]:
        """In order. The caller does what the helper has not begun."""
        try:
            own = {
                place: self.work(item)
                for place, item in enumerate(self.items)
                if not self.futures or self.futures[place].cancel()
            }
            self.streams.caller_waits = True
            return [
                own[place] if place in own else self.futures[place].result()
                for place in range(len(self.items))
            ]
        finally:
            self.streams.caller_waits = False
            self.cancel()

    def cancel(self) -> None:
        for future in self.futures:
            future.cancel()

    __del__ = cancel
