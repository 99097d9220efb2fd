"""PyTorch as a backend: for an NVIDIA GPU, though it also runs on PyTorch's CPU device."""

import gc
import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from wordclock.backends.base import Floats, Weights
from wordclock.backends.encoder_decoder import Network, Shape
from wordclock.backends.fixed_matrices import FIXED_MATRICES, SameArray
from wordclock.backends.gpu import prepared as prepared_weights
from wordclock.backends.gpu.caches import GpuEncoding, TorchCrossAttentionCache
from wordclock.backends.gpu.cards import cause_of, is_before_ampere, is_hopper, is_out_of_memory
from wordclock.backends.gpu.convnet import TorchConvNetOps
from wordclock.backends.gpu.cuda_graphs import GraphRecorder, Repeated
from wordclock.backends.gpu.dead_neurons import without_dead_neurons
from wordclock.backends.gpu.engine import (
    LARGEST_BATCH,
    CudaEngine,
    Encoder,
    TorchEngine,
    fitting_batch,
)
from wordclock.backends.gpu.lanes import BACKGROUND, CONCURRENT_BATCHES, Lanes
from wordclock.backends.gpu.ops import TorchOps, settled
from wordclock.backends.gpu.packing import Packing
from wordclock.backends.gpu.uploading import STAGED_AT_ONCE, uploaded, uploaded_rows
from wordclock.errors import WordclockError

log = logging.getLogger("wordclock")

KERNELS = "wordclock.backends.gpu.kernels"
LONG_ROW = 1024  # from which Triton's softmax is the faster one
TWINS = {"best_paths": "viterbi", "dtw_batch": "dtw", "median_filter_batch": "median"}


class TorchBackend:
    xp = torch
    check_every = 8
    shrink_at = 0.6  # a smaller search is a new graph, and finished windows cost little
    pass_size = 128
    concurrent_batches = CONCURRENT_BATCHES
    rows_at_once = 49152

    def __init__(self, device: str, precision: str = "fast", triton: bool = True) -> None:
        self.device, self.dtype = device, torch.float16 if precision == "fast" else torch.float32
        self.on_gpu = self.queues_work = device != "cpu"
        if self.on_gpu:
            torch.cuda.set_device(device)  # Triton launches on the current one
            Thread(target=load_common_kernels, args=[device], name="wordclock-start").start()
            self.background = torch.cuda.Stream(device, BACKGROUND)
            self.background_recorder = GraphRecorder(torch.cuda.Stream(device, BACKGROUND))
        self.triton, self.lanes = triton, Lanes(device)
        self.unsaved: list[tuple[Path, prepared_weights.Caches]] = []
        self.fixed = lru_cache(FIXED_MATRICES)(lambda key: settled(uploaded(key.array.T, device)))
        if triton:
            try:
                import_module(KERNELS).try_launch(device)
            except Exception as error:  # from an import, a compiler or the driver
                self.do_without_triton(error)

    def do_without_triton(self, error: Exception) -> None:
        self.triton = False
        cause = cause_of(error)
        log.warning("Triton cannot run here, so word times are found on the CPU, which is slower (%s)", cause)

    @property
    def compact(self) -> bool:
        """Whether the networks use Triton kernels, most of which work in reduced precision."""
        return self.triton and self.dtype == torch.float16

    @cached_property
    def exact_ops(self) -> TorchOps:
        return self.ops({})

    @property
    def arithmetic(self) -> str:
        card = torch.cuda.get_device_name(self.device) if self.on_gpu else "cpu"
        return f"{card} {torch.__version__} {self.dtype} {self.triton}"

    def array(self, values: NDArray[Any]) -> Tensor:
        return uploaded(values, self.device)

    def stacked(self, rows: Sequence[Floats], length: int) -> Tensor:
        with self.waiting() if sum(map(len, rows)) > STAGED_AT_ONCE else nullcontext():
            return uploaded_rows(rows, length, self.device)

    def host(self, values: Tensor) -> NDArray[Any]:
        if self.on_gpu and not (stream := torch.cuda.current_stream(self.device)).query():
            with self.waiting():
                # The stream's own wait would spin, and take a core from the processes that decode.
                stream.record_event(torch.cuda.Event(blocking=True)).synchronize()
        return values.cpu().numpy()

    def waiting(self) -> AbstractContextManager[None]:
        return self.lanes.turn(wanted=False)

    def ops(self, weights: Weights, exact: bool = True) -> TorchOps:
        kind = TorchOps
        if self.compact:
            from wordclock.backends.gpu.triton_ops import TritonOps as kind
        return kind(weights, self.device, torch.float32 if exact else self.dtype)

    def convnet_ops(self, weights: Weights, exact: bool = True) -> TorchConvNetOps:
        kind = TorchConvNetOps
        if self.compact:
            from wordclock.backends.gpu.triton_ops import TritonConvNetOps as kind
        return kind(weights, self.device, torch.float32 if exact else self.dtype)

    def product(self, x: Tensor, matrix: NDArray[Any]) -> Tensor:
        return self.exact_ops.multiply(x, self.fixed(SameArray(matrix)), None)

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
        if self.compact:
            return import_module(f"{KERNELS}.rows").top(x, count)
        return torch.topk(x, count)

    def load(self, network: Network) -> TorchEngine:
        shape, ops = network.shape, self.ops(network.weights, exact=False)
        new_cache, stored_size = self.cache_maker(shape)
        free = torch.cuda.mem_get_info(self.device)[0] if self.on_gpu else 0
        parts = ops, self.bound_encoder(network, ops), new_cache
        if not self.on_gpu:
            return TorchEngine(*parts)
        size = self.dtype.itemsize
        free -= size * weight_count(shape)
        batch_size = fitting_batch(shape, free, stored_size, size)
        return CudaEngine(*parts, self.device, batch_size)

    def cache_maker(self, shape: Shape) -> tuple[Callable[[int], TorchCrossAttentionCache], int]:
        """Return what makes a cross-attention cache of so many slots, and the bytes of a number in it."""
        settings: Any = {"sizes": shape, "dtype": self.dtype, "device": self.device, "upload": self.array}
        if self.compact and not is_before_ampere(self.device):
            from wordclock.backends.gpu.triton_ops import Int8CrossAttentionCache, try_caches

            try:
                if self.on_gpu and not is_hopper(self.device):  # there the kernels are known to run
                    try_caches(Int8CrossAttentionCache(1, **settings))
                return partial(Int8CrossAttentionCache, **settings), 1
            except Exception as error:
                if is_out_of_memory(error):
                    raise MemoryError(str(error)) from error
                log.warning(
                    "attention runs in PyTorch, since its kernels cannot run here (%s)", cause_of(error)
                )
        return partial(TorchCrossAttentionCache, **settings), self.dtype.itemsize

    def bound_encoder(self, network: Network, ops: TorchOps) -> Encoder:
        more: prepared_weights.Caches = {"float8": {}} if self.suits_float8(network.shape) else {}
        if self.dtype == torch.float16 and not self.restore_weights(network.prepared, ops, **more):
            with self.working():
                ops.weights = without_dead_neurons(network, self.device)
        if more:
            from wordclock.backends.gpu.float8 import Float8Encoder

            return Float8Encoder(network, ops, more["float8"])
        large = ops.for_large_products()
        return lambda mel: GpuEncoding(network.encoder(large, mel))

    def restore_weights(self, folder: Path | None, ops: TorchOps, **more: dict[str, Any]) -> bool:
        """Upload the weights that an earlier run saved. If it cannot, leave them for `save_weights`."""
        if not folder or self.dtype != torch.float16:
            return False
        path = folder / f"{'-'.join(['gpu', *more])}.v2"
        caches: prepared_weights.Caches = {"tensors": ops.tensors, "layers": ops.layers, **more}
        with self.working():
            if prepared_weights.restore(path, caches, self.device):
                return True
        self.unsaved.append((path, caches))
        return False

    def save_weights(self) -> None:
        while self.unsaved:
            prepared_weights.save(*self.unsaved.pop())

    def suits_float8(self, shape: Shape) -> bool:
        """Return whether to encode in float8. A small model has less precision to spare, and gains little."""
        return is_hopper(self.device) and self.compact and shape.width >= 1024 and shape.width % 128 == 0

    def load_layers(self, weights: Weights, prepared: Path | None, sample: Callable[[Any], Any]) -> TorchOps:
        self.restore_weights(prepared, ops := self.ops(weights, exact=False))
        return ops.for_large_products()

    def windows_at_once(self, bytes_each: float) -> int:
        if not self.on_gpu:
            return TorchEngine.batch_size
        return max(min(int(0.8 * torch.cuda.mem_get_info(self.device)[0] / bytes_each), LARGEST_BATCH), 1)

    def start(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Callable[[], list[Any]]:
        if not self.on_gpu:
            return partial(self.each, work, items)
        # After this wait, whoever read an earlier result in the same memory is done.
        self.background.wait_stream(torch.cuda.current_stream(self.device))
        with torch.cuda.stream(self.background):
            results = self.each(work, items)
        done = self.background.record_event()

        def wait() -> list[Any]:
            done.wait()
            return results

        return wait

    @contextmanager
    def working(self) -> Iterator[None]:
        try:
            with self.lanes.entered():
                yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise

    def free_memory(self) -> None:
        if self.on_gpu:
            for recorder in filter(None, [self.background_recorder, *(a.recorder for a in self.lanes.all)]):
                recorder.forget()
            gc.collect()  # an error's traceback can keep arrays in a cycle
            torch.cuda.empty_cache()

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(map(work, items))

    def repeated(self, step: Callable[[], None], kind: Hashable = None) -> Callable[[], None]:
        if not (recorder := self.lanes.current.recorder):
            return self.lanes.turn()(step)
        if torch.cuda.current_stream(self.device) == self.background:
            recorder = self.background_recorder
        if kind in self.lanes.warm_kinds:
            return recorder.record(step).replay
        if kind is not None:
            self.lanes.warm_kinds.add(kind)
        return Repeated(step, recorder, self.lanes.turn)


def load_common_kernels(device: str) -> None:
    """Use the PyTorch kernels of a first pass once, so that they load while the weights are read."""
    with suppress(RuntimeError):  # it is met again in the first pass
        x = torch.ones((400, 400), device=device)
        torch.cat([x, x])[torch.arange(2, device=device)].clip(1).log10().amax(1).long().cumsum(0)
        Packing(x[None], torch.arange(2, device=device))


def weight_count(shape: Shape) -> int:
    """Estimate the weights: 12 square matrices an encoder layer, 16 a decoder layer, two vocabularies."""
    layers = 12 * shape.encoder_layers + 16 * shape.layers
    return shape.width * (layers * shape.width + 2 * shape.vocabulary)
