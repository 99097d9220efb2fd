"""A checkpoint loaded on the CPU, and the choice of what runs its encoder."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from threading import Lock
from typing import Any

import numpy as np

from wordclock.backends.base import Context, Floats, Ints, Source, Weights
from wordclock.backends.cpu.balancing import balanced_layers
from wordclock.backends.cpu.context import CpuMemory
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.cpu.prepared import kernel_weights
from wordclock.backends.cpu.streams import Streams, Work
from wordclock.backends.cpu.vectors import graph_features
from wordclock.backends.thinning import Thinning, resting_frames

# OpenVINO encodes all 1500 frames, so below this many the kernels are done sooner even where it is faster.
GRAPH_FRAMES = 1000


def graph_is_faster() -> bool:
    """The kernels have no use for AMX, but are faster than OpenVINO without it."""
    if forced := os.environ.get("WORDCLOCK_ENCODER"):
        return forced == "openvino"
    return "amx-int8" in graph_features()


class Encoding:
    """A batch that is encoded in the background until it is first read."""

    def __init__(self, memory: CpuMemory, work: Work) -> None:
        self.memory, self.lock = memory, Lock()
        self.work: Work | None = work

    def context(self, slots: Sequence[int], group: int = 1, capacity: int = 0) -> Context:
        with self.lock:
            if self.work:
                self.work.results()
                self.work = None
        return self.memory.context(slots, group, capacity)


class CpuEngine:
    batch_size = 8

    def __init__(self, source: Source, dtype: Any, streams: Streams) -> None:
        self.source, self.dims, self.streams = source, source.dims, streams

        def in_bytes() -> Weights:
            return balanced_layers(source.encoder, source.weights, source.speech())

        self.ops = CpuOps(
            kernel_weights(source.weights, dtype, source.prepared, in_bytes), dtype, streams.take_share
        )
        self.exact = dtype == np.float32
        self.uses_graph = not self.exact and graph_is_faster()
        self.overlaps = streams.two and not self.uses_graph

    @cached_property
    def graph(self) -> Callable[[Floats], Iterable[Floats]]:
        from wordclock.backends.cpu.graph import GraphEncoder

        source = self.source
        return GraphEncoder(
            source.encoder, source.weights, source.dims, source.prepared, self.streams.threads
        )

    @cached_property
    def resting(self) -> Ints:
        return resting_frames(self.source, partial(self.source.encoder, self.ops), "cpu")

    def encode(self, mel: Floats) -> Encoding:
        self.streams.take_share()
        memory, whole = CpuMemory(len(mel), self.dims, self.ops.dtype), Thinning.none(self.dims.n_audio_ctx)
        for_kernels = {}
        for slot, window in enumerate(mel):
            thinning = whole if self.exact else Thinning.of(window, self.resting)
            if self.uses_graph and len(thinning.sizes) >= GRAPH_FRAMES:
                memory.fill(slot, whole, self.graph(window[None]))
            else:
                for_kernels[slot] = thinning

        def fill(slot: int) -> None:
            memory.fill(slot, for_kernels[slot], self.thinned(mel[slot], for_kernels[slot]))

        return Encoding(memory, Work(self.streams, fill, list(for_kernels)))

    def thinned(self, mel: Floats, thinning: Thinning) -> Iterable[Floats]:
        # Tiny's tokens change least with a group's mean, and larger models' with its middle frame.
        thin = thinning.means if self.dims.n_audio_state < 512 else thinning.middles
        return self.source.encoder(self.ops.counting(thinning.offsets), mel[None], thin)
