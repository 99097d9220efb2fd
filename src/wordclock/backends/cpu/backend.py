"""The CPU as a backend."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Dims, EncoderNetwork, Floats, Ints, Weights
from wordclock.backends.cpu import pointwise
from wordclock.backends.cpu.attention import fill_store
from wordclock.backends.cpu.context import CpuMemory
from wordclock.backends.cpu.ops import CpuOps, by_rows
from wordclock.backends.cpu.prepared import kernel_weights
from wordclock.backends.cpu.threads import share_openvino_pool, use_threads


class CpuEngine:
    batch_size = 8

    def __init__(self, ops: CpuOps, encoder: Any, dims: Dims) -> None:
        self.ops, self.encoder, self.dims = ops, encoder, dims

    def encode(self, mel: Floats) -> CpuMemory:
        memory = CpuMemory(len(mel), self.dims, self.ops.dtype)
        for slot in range(len(mel)):
            for store, keys_and_values in zip(memory.layers, self.encoder(mel[slot : slot + 1]), strict=True):
                fill_store(store, slot, keys_and_values[0])
        return memory


class CpuBackend:
    xp = np
    device = "cpu"
    check_every = 1
    shrink_at = 0.0
    pass_size = 1

    def __init__(self, precision: str = "fast", threads: int = 0) -> None:
        self.dtype = np.int8 if precision == "fast" else np.float32
        self.threads = threads
        share_openvino_pool()
        use_threads(threads)

    def array(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    def host(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    def ops(self, weights: Weights, exact: bool = True) -> CpuOps:
        return CpuOps(weights, np.float32 if exact else self.dtype)

    def softmax(self, x: Floats, scale: float = 1.0) -> Floats:
        return by_rows(pointwise.softmax, x, np.float32(scale))

    def kernel(self, on_cpu: Callable[..., Any]) -> Callable[..., Any]:
        return on_cpu

    def top(self, x: Floats, count: int) -> tuple[Floats, Ints]:
        # A few passes of argmax beat a partition of 50,000 values.
        rest = x.copy() if count > 1 else x
        places = rest.argmax(axis=-1, keepdims=True)
        for _ in range(count - 1):
            np.put_along_axis(rest, places[..., -1:], -np.inf, axis=-1)
            places = np.concatenate([places, rest.argmax(axis=-1, keepdims=True)], axis=-1)
        return np.take_along_axis(x, places, axis=-1), places

    def load(self, encoder: EncoderNetwork, weights: Weights, dims: Dims, prepared: Path | None) -> CpuEngine:
        ops = CpuOps(kernel_weights(weights, self.dtype, prepared), self.dtype)
        return CpuEngine(ops, partial(encoder, ops), dims)

    def repeated(self, step: Callable[[], None]) -> Callable[[], None]:
        return step
