"""The layers and the caches, through the Triton kernels. The cross-attention cache is kept in int8,
which halves what a decoding step has to read."""

import logging
from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, Self, TypeVar, cast

import torch
from torch import Tensor
from triton import TritonError

from wordclock.backends.base import Ints, Weights
from wordclock.backends.gpu.caches import GpuEncoding, TorchCrossAttentionCache, TorchKVCache
from wordclock.backends.gpu.cards import cause_of, is_before_ampere, is_out_of_memory
from wordclock.backends.gpu.convnet import TorchConvNetOps
from wordclock.backends.gpu.kernels import attention, convolution, depthwise, lstm, relative_attention, rows
from wordclock.backends.gpu.ops import TorchOps
from wordclock.backends.packed import Sequences

log = logging.getLogger("wordclock")

Method = TypeVar("Method", bound=Callable[..., Tensor])


def or_plain(needs_matrix_units: bool = False) -> Callable[[Method], Method]:
    """Make a layer fall back on `TorchOps` where its kernel cannot be built, or would be slow."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def run(self: "TritonOps", *arguments: Any, **options: Any) -> Tensor:
            name = method.__name__
            if name not in self.left_to_pytorch and not (needs_matrix_units and self.before_ampere):
                try:
                    return method(self, *arguments, **options)
                except (TritonError, RuntimeError) as error:
                    if is_out_of_memory(error):
                        raise
                    self.left_to_pytorch.add(name)
                    log.warning(
                        "%s runs in PyTorch, since its kernel cannot run here (%s)", name, cause_of(error)
                    )
            return getattr(TorchOps, name)(self, *arguments, **options)

        return cast(Method, run)

    return decorate


class TritonOps(TorchOps):
    def __init__(self, weights: Weights, device: str, dtype: torch.dtype) -> None:
        super().__init__(weights, device, dtype)
        self.before_ampere, self.left_to_pytorch = is_before_ampere(device), set[str]()

    @or_plain(needs_matrix_units=True)
    def multiply(self, x: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        """Multiply without cuBLAS, which takes most of a second to start. It also loads other kernels for
        other sizes, and holds up the host each time until the device has done all that is queued."""
        return convolution.multiply(x, matrix, bias)

    @or_plain(needs_matrix_units=True)
    def add_linear(self, residual: Tensor, x: Tensor, name: str) -> Tensor:
        matrix, bias, shape = self.layer(name)
        if matrix.shape != shape:
            return super().add_linear(residual, x, name)
        return convolution.multiply(x, matrix, bias, residual.contiguous())

    def for_large_products(self) -> Self:
        (other := copy(self)).left_to_pytorch = {"multiply", "add_linear"}
        return other

    @or_plain(needs_matrix_units=True)
    def conv(self, x: Tensor, name: str, stride: int = 1, dilation: int = 1) -> Tensor:
        return convolution.convolve(x.to(self.dtype), *self.layer(name), stride, dilation)

    @or_plain(needs_matrix_units=True)
    def lstm(self, x: Tensor, name: str) -> Tensor:
        return lstm.sweeps(self.linear(x, f"{name}.input"), self.recurrent(name))

    @or_plain()
    def norm(self, x: Tensor, name: str) -> Tensor:
        return rows.norm(x, *self.unpacked(name))

    @or_plain(needs_matrix_units=True)
    def relative_attention(self, qkv: Tensor, name: str, heads: int, sequences: Sequences) -> Tensor:
        return relative_attention.attend(qkv, *self.unpacked(name), heads, sequences)

    @or_plain()
    def gated_conv(self, x: Tensor, name: str, sequences: Sequences) -> Tensor:
        return depthwise.gated_conv(x, *self.unpacked(name), sequences)

    @or_plain()
    def halving_conv(self, x: Tensor, name: str, valid: Tensor, rectify: bool) -> Tensor:
        return depthwise.halving_conv(x, *self.unpacked(name), valid, rectify)


class TritonConvNetOps(TritonOps, TorchConvNetOps):
    pass


class Int8CrossAttentionCache(TorchCrossAttentionCache):
    def allocate(self, slots: int) -> None:
        sizes = self.sizes
        heads = sizes.layers, slots, 2, sizes.heads
        padded = sizes.frames + -sizes.frames % attention.FRAME_BLOCK
        self.store = torch.empty((*heads, padded, self.head_size), dtype=torch.uint8, device=self.device)
        self.ranges = torch.empty((*heads, 2, self.head_size), dtype=torch.float32, device=self.device)
        self.stand_ins = torch.arange(sizes.frames, dtype=torch.int32, device=self.device).repeat(slots, 1)
        self.offsets = torch.zeros((slots, padded), device=self.device)

    def take(self, slots: slice, encoded: GpuEncoding) -> None:
        super().take(slots, encoded)
        if encoded.groups:
            self.stand_ins[slots], self.offsets[slots, : self.sizes.frames] = encoded.groups

    def fill(self, layer: int, slots: slice, keys_and_values: Tensor) -> None:
        attention.fill_store(keys_and_values, self.store[layer, slots], self.ranges[layer, slots])

    def stored(self, layer: int) -> attention.KeyValueStore:
        return attention.KeyValueStore(self.store[layer], self.ranges[layer], self.stand_ins, self.offsets)

    def new_kv_cache(self, slots: Ints, group: int, capacity: int) -> "TritonKVCache":
        return TritonKVCache(self, slots, group, capacity)


class TritonKVCache(TorchKVCache):
    cross: Int8CrossAttentionCache

    def attend_cached(self, layer: int, qkv: Tensor, positions: Tensor) -> Tensor:
        return attention.attend_cached(
            qkv, self.cache[layer], self.owners, self.places, positions, self.heads
        )

    def attend_audio(self, layer: int, queries: Tensor) -> Tensor:
        return attention.attend_audio(queries, self.cross.stored(layer), self.slots, self.spans)

    def audio_logits(self, layer: int, queries: Tensor, head: int, out: Tensor) -> None:
        attention.audio_logits(queries, self.cross.stored(layer), self.slots, head, out)


def try_caches(cross: TorchCrossAttentionCache) -> None:
    """Launch each kernel of the two caches on one empty window, which raises if the card cannot run it."""
    sizes = cross.sizes

    def zeros(tokens: int, parts: int = 1) -> Tensor:
        return torch.zeros((1, tokens, parts * sizes.width), dtype=cross.dtype, device=cross.device)

    cross.fill(0, slice(0, 1), zeros(sizes.frames, 2))
    cache = cross.kv_cache([0], capacity=1)
    cache.attend_text(0, zeros(1, 3), torch.zeros((1, 1), dtype=torch.int64, device=cross.device))
    for tokens in 1, 64:  # a step of a search, and a whole text
        cache.attend_audio(0, zeros(tokens))
    cache.audio_logits(0, zeros(1), 0, torch.empty((1, 1, sizes.frames), device=cross.device))
