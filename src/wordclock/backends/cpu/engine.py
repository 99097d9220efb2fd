"""A checkpoint loaded on the CPU, and the choice of what runs its encoder."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from wordclock.backends.base import Floats, Ints, Source, Weights
from wordclock.backends.cpu.balancing import balanced_layers
from wordclock.backends.cpu.context import CpuMemory
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.cpu.prepared import kernel_weights, made_once
from wordclock.backends.cpu.thinning import Thinning, resting_frames
from wordclock.backends.cpu.threads import use_threads
from wordclock.backends.cpu.vectors import CPU_FEATURES

# OpenVINO encodes all 1500 frames, so below this many the kernels are done sooner even where it is faster.
GRAPH_FRAMES = 1000


def graph_is_faster() -> bool:
    """Without an instruction for multiplying bytes, OpenVINO's int8 is slower than the kernels' int16."""
    if forced := os.environ.get("WORDCLOCK_ENCODER"):
        return forced == "openvino"
    held_back = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in {"SSE41", "AVX", "AVX2", "AVX512_CORE"}
    return bool(CPU_FEATURES & {"avx512vnni", "avxvnni"}) and not held_back


class CpuEngine:
    batch_size = 8

    def __init__(self, source: Source, dtype: Any, threads: int) -> None:
        self.source, self.dims, self.threads = source, source.dims, threads

        def in_bytes() -> Weights:
            return balanced_layers(source.encoder, source.weights, source.speech())

        self.ops = CpuOps(kernel_weights(source.weights, dtype, source.prepared, in_bytes), dtype)
        self.exact = dtype == np.float32
        self.uses_graph = not self.exact and graph_is_faster()

    @cached_property
    def graph(self) -> Callable[[Floats], Iterable[Floats]]:
        from wordclock.backends.cpu.graph import GraphEncoder

        source = self.source
        return GraphEncoder(source.encoder, source.weights, source.dims, source.prepared, self.threads)

    @cached_property
    def resting(self) -> Ints:
        find = partial(resting_frames, partial(self.source.encoder, self.ops), self.dims)
        if self.source.prepared is None:
            return find()
        return np.fromfile(
            made_once(self.source.prepared / "resting.v1", lambda path: find().tofile(path)), np.int64
        )

    def encode(self, mel: Floats) -> CpuMemory:
        use_threads(self.threads)
        memory = CpuMemory(len(mel), self.dims, self.ops.dtype)
        for slot, window in enumerate(mel):
            memory.fill(slot, *self.encode_window(window))
        return memory

    def encode_window(self, mel: Floats) -> tuple[Thinning, Iterable[Floats]]:
        whole = Thinning.none(self.dims.n_audio_ctx)
        thinning = whole if self.exact else Thinning.of(mel, self.resting)
        if self.uses_graph and len(thinning.sizes) >= GRAPH_FRAMES:
            return whole, self.graph(mel[None])
        # Tiny's tokens change least with a group's mean, and larger models' with its middle frame.
        thin = thinning.means if self.dims.n_audio_state < 512 else thinning.middles
        return thinning, self.source.encoder(self.ops.counting(thinning.offsets), mel[None], thin)
