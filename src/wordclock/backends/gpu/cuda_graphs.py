"""CUDA graphs: many small launches recorded once, then replayed as one."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

import torch

Turn = Callable[[], AbstractContextManager[None]]  # keeps other threads from compiling and recording


class GraphRecorder:
    """Its graphs share their working memory, so they must never run at the same time."""

    def __init__(self, stream: torch.cuda.Stream) -> None:
        self.stream = stream  # on which nothing else runs; the graphs take its priority
        self.latest: torch.cuda.CUDAGraph | None = None  # keeps the memory for the next graph

    def record(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        # Not `torch.cuda.graph`, which waits for the whole device and empties the allocator's cache.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self.stream):
            graph.capture_begin(
                self.latest.pool() if self.latest else None, capture_error_mode="thread_local"
            )
            try:
                work()
            except BaseException:
                with suppress(RuntimeError):
                    graph.capture_end()
                raise
            graph.capture_end()
        self.latest = graph
        return graph

    def forget(self) -> None:
        self.latest = None


class Repeated:
    """The first call is a plain one, which compiles and uploads what it needs. The second is recorded."""

    def __init__(self, work: Callable[[], None], recorder: GraphRecorder, turn: Turn = nullcontext) -> None:
        self.work, self.recorder, self.turn, self.warm = work, recorder, turn, False
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if not self.graph:
            with self.turn():
                if not self.warm:
                    self.work()
                    self.warm = True
                    return
                self.graph = self.recorder.record(self.work)
        self.graph.replay()
