"""Lanes let several threads use one GPU, so that one's Python runs while the others wait for the device.

A thread in a lane has a stream and graph memory to itself. The threads take turns with the host: one runs
until it has to wait. Left to the GIL, they would change places at every call of PyTorch.
A thread must hold no other lock while it waits, or the next one could block on it and keep the turn.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from queue import LifoQueue
from threading import Lock, local
from typing import NamedTuple

import torch

from wordclock.backends.gpu.cuda_graphs import GraphRecorder

CONCURRENT_BATCHES = 3
# Priorities of streams. Short launches, which the host waits for, overtake the encoder's long ones.
BACKGROUND, URGENT = 0, -1


class Lane(NamedTuple):
    """Both are None on PyTorch's CPU device."""

    stream: torch.cuda.Stream | None = None
    recorder: GraphRecorder | None = None


class ThreadState(local):
    lane: Lane | None = None
    has_turn = False

    def __init__(self) -> None:
        self.warm_kinds = set[Hashable]()


class Lanes:
    def __init__(self, device: str) -> None:
        self.all = [Lane()] * (CONCURRENT_BATCHES + 1)  # and one that starts the next batch
        self._left: torch.cuda.Stream | None = None  # follows what threads queued before they left a lane
        if device != "cpu":
            recording, self._left = (torch.cuda.Stream(device, URGENT) for _ in range(2))
            self.all = [Lane(torch.cuda.Stream(device, URGENT), GraphRecorder(recording)) for _ in self.all]
        self._free, self._turn, self._thread = LifoQueue[Lane](), Lock(), ThreadState()
        for lane in self.all:
            self._free.put(lane)

    @property
    def current(self) -> Lane:
        return self._thread.lane or self.all[0]

    @property
    def warm_kinds(self) -> set[Hashable]:
        """The kinds of step that the calling thread has run, and so can record without a plain run first."""
        return self._thread.warm_kinds

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Give the calling thread a lane and the turn, unless it has a lane already."""
        if self._thread.lane:
            yield
            return
        lane = self._thread.lane = self._free.get()
        try:
            with self.turn(), torch.cuda.stream(lane.stream), self._in_order(lane):
                yield
        finally:
            self._thread.lane = None
            self._free.put(lane)

    @contextmanager
    def _in_order(self, lane: Lane) -> Iterator[None]:
        if not (lane.stream and self._left):
            yield
            return
        lane.stream.wait_stream(self._left)
        try:
            yield
        finally:
            self._left.wait_stream(lane.stream)

    @contextmanager
    def turn(self, wanted: bool = True) -> Iterator[None]:
        """Hold the turn for a while, or else leave it to others."""
        before = self._thread.has_turn
        try:
            self._set_turn(wanted)
            yield
        finally:
            self._set_turn(before)

    def _set_turn(self, wanted: bool) -> None:
        if wanted and not self._thread.has_turn:
            self._turn.acquire()
        elif self._thread.has_turn and not wanted:
            self._turn.release()
        self._thread.has_turn = wanted
