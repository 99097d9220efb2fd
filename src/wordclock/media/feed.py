"""Live sound on its way from a source to its job: a queue of 16 kHz samples between two threads."""

from collections import deque
from collections.abc import Callable, Iterable
from threading import Condition, Thread
from time import monotonic
from typing import Any

import numpy as np

from wordclock.backends.base import Floats
from wordclock.transcript import SAMPLE_RATE

# Samples (19 MB). A source that is this far ahead has to wait, and one at its real pace seldom is.
MOST_WAITING = 300 * SAMPLE_RATE


class Feed:
    def __init__(self) -> None:
        self.length = 0  # samples that have come
        self.waiting = 0  # those of them that have not been taken
        self.ended = False
        self.error: Exception | None = None  # what ended the source
        self.on_change: Callable[[], Any] = lambda: None
        self._blocks, self._condition = deque[Floats](), Condition()
        self._began = 0.0

    def push(self, block: Floats, keep: Callable[[Floats], Any] | None = None) -> None:
        """Add samples, unless the feed has ended. `keep` is given exactly those that are added."""
        with self._condition:
            if self.ended or not len(block):
                return
            if keep:
                keep(block)
            if not self.length:
                self._began = monotonic() - len(block) / SAMPLE_RATE
            self._blocks.append(block)
            self.length, self.waiting = self.length + len(block), self.waiting + len(block)
        self.on_change()

    def end(self, error: Exception | None = None) -> None:
        """Take no more samples. Those that are waiting can still be taken."""
        with self._condition:
            if not self.ended:
                self.error, self.ended = error, True
            self._condition.notify_all()
        self.on_change()

    def take(self, most: int) -> Floats:
        with self._condition:
            parts, count = [np.zeros(0, np.float32)], min(most, self.waiting)
            self.waiting -= count
            while count:
                block = self._blocks.popleft()
                if len(block) > count:
                    self._blocks.appendleft(block[count:])
                parts.append(block[:count])
                count -= len(parts[-1])
            self._condition.notify_all()
        return np.concatenate(parts)

    def put_back(self, samples: Floats) -> None:
        """Return the samples that were taken last."""
        with self._condition:
            self._blocks.appendleft(samples)
            self.waiting += len(samples)

    def lag(self, seconds_done: float) -> float:
        """Return how far a reader is behind. Sound that came faster than its real pace is not late yet."""
        return max(min(self.length / SAMPLE_RATE, monotonic() - self._began) - seconds_done, 0.0)

    def read(self, blocks: Iterable[Floats], keep: Callable[[Floats], Any] | None = None) -> None:
        """Push a source's blocks from a thread, and end with it."""
        Thread(target=self._read, args=(blocks, keep), name="wordclock-feed", daemon=True).start()

    def _read(self, blocks: Iterable[Floats], keep: Callable[[Floats], Any] | None) -> None:
        try:
            for block in blocks:
                self.push(block, keep)
                with self._condition:
                    self._condition.wait_for(lambda: self.waiting < MOST_WAITING or self.ended)
                if self.ended:
                    break
        except Exception as error:
            self.end(error)
        finally:
            self.end()
