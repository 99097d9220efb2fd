"""A checkpoint loaded on the CPU, and the choice of what runs its encoder."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from wordclock.backends.base import Floats, Ints, Weights
from wordclock.backends.cpu.caches import CpuCrossAttentionCache
from wordclock.backends.cpu.calibration import calibrated_layers
from wordclock.backends.cpu.fusing import FusingOps, can_fuse
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.cpu.prepared import ARITHMETIC, kernel_weights
from wordclock.backends.cpu.streams import Streams, Work
from wordclock.backends.cpu.vectors import graph_features
from wordclock.backends.encoder_decoder import KVCache, Network
from wordclock.backends.thinning import Thinning, attention_sinks
from wordclock.errors import ModelError

# OpenVINO encodes all 1500 frames, so below this many the kernels are done sooner even where it is faster.
GRAPH_FRAMES = 1000
BATCH_SIZE = 8  # windows


def graph_is_faster() -> bool:
    """Return whether OpenVINO should encode. It wins only with AMX, which the kernels do not use."""
    forced = os.environ.get("WORDCLOCK_ENCODER")
    wanted = forced == "openvino" if forced else "amx-int8" in graph_features()
    if wanted and not find_spec("openvino"):
        if forced:
            raise ModelError("WORDCLOCK_ENCODER=openvino needs a package: pip install 'wordclock[amx]'")
        return False
    return wanted


def prepared_ops(
    weights: Weights, folder: Path | None, sample: Callable[[CpuOps], object], dtype: Any, streams: Streams
) -> CpuOps:
    packed = kernel_weights(weights, dtype, folder, partial(calibrated_layers, weights, sample))
    return CpuOps(packed, dtype, streams.take_share)


class Encoding:
    """A batch that is encoded in the background until it is first read."""

    def __init__(self, cross: CpuCrossAttentionCache, work: Work) -> None:
        self.cross, self.lock = cross, Lock()
        self.work: Work | None = work

    def kv_cache(self, slots: Sequence[int], group: int = 1, capacity: int = 0) -> KVCache:
        with self.lock:
            if self.work:
                self.work.results()
                self.work = None
        return self.cross.kv_cache(slots, group, capacity)


class CpuEngine:
    batch_size = BATCH_SIZE

    def __init__(self, network: Network, dtype: Any, streams: Streams) -> None:
        self.network, self.shape, self.streams = network, network.shape, streams

        def sample(ops: CpuOps) -> None:
            thinning = Thinning.of(speech := network.speech(), np.zeros(0, np.int64))
            for _ in network.encoder(ops.counting(thinning.offsets), speech[None], thinning.middles):
                pass

        self.ops = prepared_ops(network.weights, network.prepared, sample, dtype, streams)
        self.exact = dtype == np.float32
        self.fuses = can_fuse(self.ops.weights, self.shape.width // self.shape.heads)
        self.uses_graph = not self.exact and graph_is_faster()
        self.overlaps = streams.two and not self.uses_graph

    @cached_property
    def graph(self) -> Callable[[Floats], Iterable[Floats]]:
        from wordclock.backends.cpu.openvino_encoder import OpenVinoEncoder

        network = self.network
        return OpenVinoEncoder(
            network.encoder, network.weights, network.shape, network.prepared, self.streams.threads
        )

    @cached_property
    def sinks(self) -> Ints:
        return attention_sinks(self.network, partial(self.network.encoder, self.ops), ARITHMETIC)

    def encode(self, mel: Floats) -> Encoding:
        self.streams.take_share()
        cross = CpuCrossAttentionCache(len(mel), self.shape, self.ops.dtype)
        whole, for_kernels = Thinning.none(self.shape.frames), {}
        for slot, window in enumerate(mel):
            thinning = whole if self.exact else Thinning.of(window, self.sinks, pauses=True)
            if self.uses_graph and len(thinning.sizes) >= GRAPH_FRAMES:
                cross.fill(slot, whole, self.graph(window[None]))
            else:
                for_kernels[slot] = thinning

        def fill(slot: int) -> None:
            cross.fill(slot, for_kernels[slot], self.thinned(mel[slot], for_kernels[slot]))

        return Encoding(cross, Work(self.streams, fill, list(for_kernels)))

    def shrink(self, batch_size: int) -> None:
        pass  # nothing is kept from one batch to the next

    def thinned(self, mel: Floats, thinning: Thinning) -> Iterable[Floats]:
        # Tiny's tokens change least with a group's mean, and larger models' with its middle frame.
        thin = thinning.means if self.shape.width < 512 else thinning.middles
        ops = self.ops.counting(thinning.offsets)
        if self.fuses:
            return (layer.heads() for layer in self.network.encoder(FusingOps(ops), mel[None], thin))
        return self.network.encoder(ops, mel[None], thin)
