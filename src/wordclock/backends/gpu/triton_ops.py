"""The layers and the caches, through the Triton kernels. The cross-attention cache is kept in int8,
which halves what a decoding step has to read."""

import torch
from torch import Tensor

from wordclock.backends.base import Ints
from wordclock.backends.gpu.caches import GpuEncoding, TorchCrossAttentionCache, TorchKVCache
from wordclock.backends.gpu.convnet import TorchConvNetOps
from wordclock.backends.gpu.kernels import attention, convolution, depthwise, lstm, relative_attention, rows
from wordclock.backends.gpu.ops import TorchOps
from wordclock.backends.packed import Sequences


def is_before_ampere(x: Tensor) -> bool:
    """Return whether x is on a card whose matrix units Triton leaves idle."""
    return x.is_cuda and torch.cuda.get_device_capability(x.device) < (8, 0)


class TritonOps(TorchOps):
    sweeps = staticmethod(lstm.sweeps)

    def conv(self, x: Tensor, name: str, stride: int = 1, dilation: int = 1) -> Tensor:
        if is_before_ampere(x):
            return super().conv(x, name, stride, dilation)
        return convolution.convolve(x.to(self.dtype), *self.layer(name), stride, dilation)

    def norm(self, x: Tensor, name: str) -> Tensor:
        return rows.norm(x, *self.unpacked(name))

    def relative_attention(self, qkv: Tensor, name: str, heads: int, sequences: Sequences) -> Tensor:
        if is_before_ampere(qkv):
            return super().relative_attention(qkv, name, heads, sequences)
        return relative_attention.attend(qkv, *self.unpacked(name), heads, sequences)

    def gated_conv(self, x: Tensor, name: str, sequences: Sequences) -> Tensor:
        return depthwise.gated_conv(x, *self.unpacked(name), sequences)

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
