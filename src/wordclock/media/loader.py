"""The one read-ahead loader: it decodes recordings and cuts them up while the model is busy."""

import os
from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from math import ceil, inf
from threading import Condition, Event, Thread, current_thread
from typing import Any, Generic, TypeVar
from weakref import WeakSet, finalize

import numpy as np

from wordclock.backends import nvidia_cards
from wordclock.cpu_quota import within_quota
from wordclock.media.audio import Audio, Samples
from wordclock.media.reader_processes import Cut, ReaderProcesses, counted_blocks
from wordclock.transcript import SAMPLE_RATE

MOST_READERS = 8
SHARED_DEPTH = 4  # batches that are read ahead, of all recordings together
LEAST_DEPTH = 12  # windows
STOCKED = 1 / 4  # of the depth
REFILLED_AT = 3 / 4  # of the depth; starting a thread for every item would hold up the taker
MOST_PROCESSES = 12  # for one recording; its reader could not cut up what more of them decode
SPARE_CORES = 2  # for the reader, and the process that feeds the GPU
# Seconds of sound, with each recording counted as at least a tenth. Less is read before a process is up.
WORTH_PROCESSES = 600
T = TypeVar("T")


def reader_count(device: str) -> int:
    """Return how many recordings to decode side by side. This is known seconds before a GPU is ready."""
    if device == "cpu" or not nvidia_cards():
        return 1
    return min(max(within_quota(os.cpu_count() or 1) // 2, 1), MOST_READERS)


class Changes:
    """A count of events. A thread notes it, looks for work, and can then sleep without missing an event."""

    def __init__(self) -> None:
        self.count, self._condition = 0, Condition()

    def add(self) -> None:
        with self._condition:
            self.count += 1
            self._condition.notify_all()

    def wait(self, seen: int) -> None:
        with self._condition:
            self._condition.wait_for(lambda: self.count != seen)


class Prefetch(Generic[T]):
    """Items that a thread makes up to `depth` ahead. The source need not end, and may stall.

    The thread stops whenever it is far enough ahead, so one that is dropped leaves nothing running.
    """

    def __init__(
        self,
        items: Generator[T, None, None],
        closed: Event,
        depth: Callable[[], int],
        changes: Changes,
        reading: "WeakSet[Prefetch]",
    ) -> None:
        """It is a member of `reading` until its source has ended or it is closed."""
        self._reading = reading
        reading.add(self)
        self._items, self._closed, self._depth, self._changes = items, closed, depth, changes
        self._made, self._condition = deque[T](), Condition()
        self._ended, self._error = False, list[Exception]()
        self.thread: Thread | None = None
        with self._condition:
            self._refill()

    @property
    def ready(self) -> bool:
        """Whether `peek` would return at once."""
        return bool(self._made) or self._ended or self._closed.is_set()

    @property
    def is_stocked(self) -> bool:
        """Whether it has enough items for a batch that is worth its fixed cost, or is making no more."""
        return len(self._made) >= STOCKED * self._depth() or not (self in self._reading and self.thread)

    def peek(self) -> T | None:
        """Wait for the next item and return it, or None at the end. Raise what the source raised."""
        with self._condition:
            self._condition.wait_for(lambda: self.ready)
            if not self._made and self._error:
                raise self._error.pop()
            return self._made[0] if self._made else None

    def take(self) -> T | None:
        with self._condition:
            if (item := self.peek()) is not None:
                self._made.popleft()
                if len(self._made) <= ceil(REFILLED_AT * self._depth()):
                    self._refill()
            return item

    def close(self) -> None:
        """Stop reading, without waiting for the thread."""
        with self._condition:
            self._closed.set()
            self._reading.discard(self)
            self._made.clear()
            self._condition.notify_all()
            if not self.thread:
                self._items.close()

    def _refill(self) -> None:
        if not self.thread and not self._ended:
            self.thread = Thread(target=self._fill, name="wordclock-loader", daemon=True)
            self.thread.start()

    def _fill(self) -> None:
        while self._goes_on():
            try:
                item = next(self._items, None)
            except Exception as error:
                item = None
                self._error.append(error)
            with self._condition:
                self._ended = item is None
                if item is None:
                    self._reading.discard(self)
                elif not self._closed.is_set():
                    self._made.append(item)
                self._condition.notify_all()
            self._changes.add()

    def _goes_on(self) -> bool:
        with self._condition:
            if self._closed.is_set():
                self._items.close()
            elif not self._ended and len(self._made) <= self._depth():
                return True
            self.thread = None
        self._changes.add()  # it is stocked now
        return False


class Depths:
    """How far to read each recording ahead: a batch, or less where many share the batches."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size, self.reading = batch_size, WeakSet[Prefetch]()

    def each(self) -> int:
        share = SHARED_DEPTH * self.batch_size // max(len(self.reading), 1)
        return min(max(share, LEAST_DEPTH), self.batch_size)


class Loader:
    """Reads each recording on a thread. For a GPU, once there is enough sound, processes do the decoding."""

    def __init__(self, device: str) -> None:
        self.readers, self.changes = reader_count(device), Changes()
        self._depths = Depths(128 if self.readers > 1 else 8)  # until the scheduler knows the real batch
        self._processes, self._seconds = ReaderProcesses(self.readers), 0.0
        self._cores = max(min(within_quota(os.cpu_count() or 1) - SPARE_CORES, MOST_PROCESSES), 1)
        self._open = WeakSet[Prefetch]()
        finalize(self, _stop, self._open, self._processes)

    def read_ahead(self, batch_size: int) -> None:
        self._depths.batch_size = batch_size

    def load(self, audio: Audio, cut: Cut[T], depth: int | None = None) -> Prefetch[T]:
        """Start to read what `cut` makes of the audio's blocks. It must be picklable."""
        closed = Event()
        items = _cut_here(audio, cut, closed)
        if self.readers > 1 and audio.is_portable:
            self._seconds += max(audio.expected_duration or inf, WORTH_PROCESSES / 10)
            if self._seconds > WORTH_PROCESSES:
                items = self._processes.read(audio, cut, self._share_of(audio), fallback=items)
        ahead = partial(int, depth) if depth else self._depths.each
        self._open.add(prefetch := Prefetch(items, closed, ahead, self.changes, self._depths.reading))
        return prefetch

    def _share_of(self, audio: Audio) -> int:
        """Return how many processes are to decode a recording: many for one that is alone or very long."""
        beside = min(1 + len(self._depths.reading), self.readers)
        return min(max(ceil(self._cores / beside), round((audio.expected_duration or 0) / 3600)), self._cores)

    def elsewhere(self, work: Callable[[], T]) -> T:
        """Do picklable work in one of the processes, so that it leaves the GIL to the GPU's threads."""
        return self._processes.call(work)

    def warm_up(self, cut: Cut[Any]) -> None:
        """Have a process ready for the first long recording, with all that `cut` needs imported."""
        if self.readers > 1:
            for _ in self._processes.read(Samples(np.ones(SAMPLE_RATE, np.float32)), cut, 1, iter(())):
                pass

    def close(self) -> None:
        """Stop all reading and every process. The loader can be used again."""
        _stop(self._open, self._processes)


def _cut_here(audio: Audio, cut: Cut[T], closed: Event) -> Generator[T, None, None]:
    yield from cut(counted_blocks(audio, lambda: not closed.is_set()))


def _stop(prefetches: WeakSet[Prefetch], processes: ReaderProcesses) -> None:
    for prefetch in list(prefetches):
        prefetch.close()
        if (thread := prefetch.thread) and thread is not current_thread():
            thread.join(timeout=1)  # a stalled source is left behind
    processes.close()
