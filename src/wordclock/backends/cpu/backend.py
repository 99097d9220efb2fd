"""The CPU as a backend."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints, Weights
from wordclock.backends.cpu import pointwise
from wordclock.backends.cpu.compiling import compile_ahead
from wordclock.backends.cpu.convnet import CpuConvNetOps
from wordclock.backends.cpu.engine import BATCH_SIZE, CpuEngine, graph_is_faster, prepared_ops
from wordclock.backends.cpu.fusing import fused_where_possible
from wordclock.backends.cpu.ops import CpuOps, as_rows, by_rows
from wordclock.backends.cpu.prepared import ARITHMETIC
from wordclock.backends.cpu.streams import Streams, Work
from wordclock.backends.encoder_decoder import Network
from wordclock.backends.fixed_matrices import FIXED_MATRICES, SameArray


class CpuBackend:
    xp = np
    device = "cpu"
    check_every = 1
    shrink_at = 0.0
    pass_size = 1
    rows_at_once = 384
    queues_work = False
    concurrent_batches = 1

    def __init__(self, precision: str = "fast", threads: int = 0) -> None:
        self.dtype = np.int8 if precision == "fast" else np.float32
        if precision == "fast" and threads != 1:
            compile_ahead()
        self.streams = Streams(threads)
        self.lock, share = RLock(), self.streams.take_share
        self.packed = lru_cache(FIXED_MATRICES)(
            lambda key: CpuOps({"matrix.weight": key.array.T}, np.float32, share)
        )

    @property
    def arithmetic(self) -> str:
        return f"{np.dtype(self.dtype)} {ARITHMETIC} {graph_is_faster()}"

    def array(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    def stacked(self, rows: Sequence[NDArray[Any]], length: int) -> NDArray[Any]:
        stack = np.zeros((len(rows), length), np.float32)
        for place, row in zip(stack, rows, strict=True):
            place[: len(row)] = row
        return stack

    def host(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    def ops(self, weights: Weights, exact: bool = True) -> CpuOps:
        return CpuOps(weights, np.float32 if exact else self.dtype, self.streams.take_share)

    def convnet_ops(self, weights: Weights, exact: bool = True) -> CpuConvNetOps:
        return CpuConvNetOps(weights, np.float32 if exact else self.dtype, self.streams.take_share)

    def product(self, x: Floats, matrix: Floats) -> Floats:
        # NumPy's own is slower, and leaves threads spinning on the cores that the kernels need.
        return self.packed(SameArray(matrix)).linear(x, "matrix")

    def softmax(self, x: Floats, scale: float = 1.0) -> Floats:
        return by_rows(pointwise.softmax, x, np.float32(scale))

    def kernel(self, on_cpu: Callable[..., Any]) -> Callable[..., Any]:
        return on_cpu

    def top(self, x: Floats, count: int) -> tuple[Floats, Ints]:
        shape = *x.shape[:-1], count
        values, places = np.full(shape, -np.inf, np.float32), np.empty(shape, np.int64)
        pointwise.top(as_rows(x), values.reshape(-1, count), places.reshape(-1, count))
        return values, places

    def load(self, network: Network) -> CpuEngine:
        return CpuEngine(network, self.dtype, self.streams)

    def load_layers(self, weights: Weights, prepared: Path | None, sample: Callable[[Any], Any]) -> Any:
        return fused_where_possible(prepared_ops(weights, prepared, sample, self.dtype, self.streams))

    def windows_at_once(self, bytes_each: float) -> int:
        return BATCH_SIZE

    def start(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Callable[[], list[Any]]:
        return Work(self.streams, work, items).results

    def working(self) -> AbstractContextManager[Any]:
        return self.lock

    def waiting(self) -> AbstractContextManager[None]:
        return nullcontext()

    def save_weights(self) -> None:
        pass  # they are prepared as they are loaded

    def free_memory(self) -> None:
        pass

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return Work(self.streams, work, items).results() if items[1:] else list(map(work, items))

    def repeated(self, step: Callable[[], None], kind: Hashable = None) -> Callable[[], None]:
        return step
