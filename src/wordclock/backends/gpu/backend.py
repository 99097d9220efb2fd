"""PyTorch as a backend: for an NVIDIA GPU, though it also runs on PyTorch's CPU device."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordclock.backends import readers_for
from wordclock.backends.base import Dims, Source, Weights
from wordclock.backends.gpu.context import Encoded, TorchMemory
from wordclock.backends.gpu.engine import (
    URGENT,
    CudaEngine,
    Encoder,
    TorchEngine,
    fitting_batch,
    is_out_of_memory,
)
from wordclock.backends.gpu.graphs import Recorder, Repeated
from wordclock.backends.gpu.ops import TorchOps
from wordclock.errors import WordclockError

log = logging.getLogger("wordclock")

KERNELS = "wordclock.backends.gpu.kernels"
LONG_ROW = 1024  # from which Triton's softmax is the faster one
TWINS = {"best_paths": "path", "dtw_batch": "warping", "median_filter_batch": "median"}


class TorchBackend:
    xp = torch
    check_every = 8
    shrink_at = 0.6  # a smaller search is a new graph, and finished windows cost little
    pass_size = 128

    def __init__(self, device: str, precision: str = "fast", triton: bool = True) -> None:
        self.device, self.dtype = device, torch.float16 if precision == "fast" else torch.float32
        self.on_gpu = device != "cpu"
        if self.on_gpu:
            torch.cuda.set_device(device)  # Triton launches on the current one
            self.recorder = Recorder(device, URGENT)
        self.triton, self.readers = triton, readers_for(device)
        self.engine: CudaEngine | None = None
        if triton:
            try:
                import_module(KERNELS).try_launch(device)
            except Exception as error:  # from an import, a compiler or the driver
                self.do_without_triton(error)

    def do_without_triton(self, error: Exception) -> None:
        self.triton = False
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        log.warning("Triton cannot run here, so word times are found on the CPU, which is slower (%s)", cause)

    @property
    def compact(self) -> bool:
        """Whether the networks use Triton kernels, most of which work in reduced precision."""
        return self.triton and self.dtype == torch.float16

    def array(self, values: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        # From pinned memory the host need not wait for the device.
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.on_gpu else tensor.clone()

    def host(self, values: Tensor) -> NDArray[Any]:
        if self.engine:
            self.engine.pass_time()
        return values.cpu().numpy()

    def ops(self, weights: Weights, exact: bool = True) -> TorchOps:
        kind = TorchOps
        if self.compact:
            from wordclock.backends.gpu.compact import CompactOps as kind
        return kind(weights, self.device, torch.float32 if exact else self.dtype)

    def product(self, x: Tensor, matrix: NDArray[Any]) -> Tensor:
        return x @ self.array(matrix)

    def softmax(self, x: Tensor, scale: float = 1.0) -> Tensor:
        if self.compact and x.shape[-1] >= LONG_ROW:
            return import_module(f"{KERNELS}.rows").softmax(x, scale)
        return torch.softmax(x if scale == 1 else x.float() * scale, dim=-1, dtype=torch.float32)

    def kernel(self, on_cpu: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Tensor:
            if self.triton and (module := TWINS.get(on_cpu.__name__)):
                try:
                    return getattr(import_module(f"{KERNELS}.{module}"), on_cpu.__name__)(*arguments)
                except Exception as error:
                    if isinstance(error, WordclockError) or is_out_of_memory(error):
                        raise
                    self.do_without_triton(error)
            return self.array(on_cpu(*(self.host(a) if isinstance(a, Tensor) else a for a in arguments)))

        return run

    def top(self, x: Tensor, count: int) -> tuple[Tensor, Tensor]:
        return torch.topk(x, count)

    def load(self, source: Source) -> TorchEngine:
        dims, ops = source.dims, self.ops(source.weights, exact=False)
        memory_type = TorchMemory
        if self.compact:
            from wordclock.backends.gpu.compact import CompactMemory as memory_type
        new_memory = partial(memory_type, dims=dims, dtype=self.dtype, device=self.device, upload=self.array)
        parts = ops, self.bound_encoder(source, ops), new_memory
        if not self.on_gpu:
            return TorchEngine(*parts)
        size = self.dtype.itemsize
        free = torch.cuda.mem_get_info(self.device)[0] - size * weight_count(dims)
        batch_size = fitting_batch(dims, free, 1 if self.compact else size, size)
        self.engine = CudaEngine(*parts, self.recorder, batch_size)
        return self.engine

    def bound_encoder(self, source: Source, ops: TorchOps) -> Encoder:
        if not self.suits_float8(source.dims):
            return lambda mel: Encoded(source.encoder(ops, mel))
        from wordclock.backends.gpu.float8 import Float8Encoder

        return Float8Encoder(source, ops)

    def suits_float8(self, dims: Dims) -> bool:
        """A small model has less precision to spare, and waits for the host anyway."""
        hopper = self.on_gpu and torch.cuda.get_device_capability(self.device)[0] == 9
        return hopper and self.compact and dims.n_audio_state >= 1024 and dims.n_audio_state % 128 == 0

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(map(work, items))

    def repeated(self, step: Callable[[], None]) -> Callable[[], None]:
        return Repeated(step, self.recorder) if self.on_gpu else step


def weight_count(dims: Dims) -> int:
    """Near enough: 12 square matrices to an encoder layer, 16 to a decoder layer, two vocabularies."""
    layers = 12 * dims.n_audio_layer + 16 * dims.n_text_layer
    return dims.n_text_state * (layers * dims.n_text_state + 2 * dims.n_vocab)
