"""The CPU as a backend."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints, Source, Weights
from wordclock.backends.cpu import pointwise
from wordclock.backends.cpu.compiling import compile_ahead
from wordclock.backends.cpu.engine import CpuEngine
from wordclock.backends.cpu.ops import CpuOps, as_rows, by_rows
from wordclock.backends.cpu.threads import share_openvino_pool, two_at_a_time, use_threads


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
        if precision == "fast" and threads != 1:
            compile_ahead()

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
        shape = *x.shape[:-1], count
        values, places = np.full(shape, -np.inf, np.float32), np.empty(shape, np.int64)
        pointwise.top(as_rows(x), values.reshape(-1, count), places.reshape(-1, count))
        return values, places

    def load(self, source: Source) -> CpuEngine:
        return CpuEngine(source, self.dtype, self.threads)

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return two_at_a_time(work, items, self.threads)

    def repeated(self, step: Callable[[], None]) -> Callable[[], None]:
        return step
