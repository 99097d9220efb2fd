"""The cross-attention cache and the KV cache, in plain PyTorch."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordclock.backends.base import Ints
from wordclock.backends.encoder_decoder import Shape
from wordclock.backends.gpu.ops import attend_any_shape, split_heads
from wordclock.backends.gpu.packing import Groups

Upload = Callable[[NDArray[Any]], Tensor]


class GpuEncoding(NamedTuple):
    layers: Iterable[Tensor]  # of the decoder: keys and values, (windows, frames, 2 x channels)
    groups: Groups | None = None  # if these stand in for the frames


class TorchCrossAttentionCache:
    """The encoder may still be filling it; whoever reads it first waits on the device, not on the host."""

    def __init__(self, slots: int, sizes: Shape, dtype: torch.dtype, device: str, upload: Upload) -> None:
        self.sizes, self.dtype, self.device, self.upload = sizes, dtype, device, upload
        self.head_size = sizes.width // sizes.heads
        self.filled: torch.cuda.Event | None = None
        self.allocate(slots)

    def allocate(self, slots: int) -> None:
        sizes = self.sizes
        shape = sizes.layers, slots, 2, sizes.heads, sizes.frames, self.head_size
        self.store = torch.empty(shape, dtype=self.dtype, device=self.device)

    def take(self, slots: slice, encoded: GpuEncoding) -> None:
        for layer, keys_and_values in enumerate(encoded.layers):
            self.fill(layer, slots, keys_and_values)

    def fill(self, layer: int, slots: slice, keys_and_values: Tensor) -> None:
        self.store[layer, slots].flatten(1, 2).copy_(split_heads(keys_and_values, 2 * self.sizes.heads))

    def kv_cache(self, slots: Sequence[int], group: int = 1, capacity: int = 0) -> "TorchKVCache":
        if self.filled:
            self.filled.wait()
        return self.new_kv_cache(np.array(slots, np.int64), group, capacity)

    def new_kv_cache(self, slots: Ints, group: int, capacity: int) -> "TorchKVCache":
        return TorchKVCache(self, slots, group, capacity)


class TorchKVCache:
    """A row writes to its own place in the cache and reads each position from the place that `owners`
    names, so beams change history, and windows leave, without a key or value being moved."""

    def __init__(self, cross: TorchCrossAttentionCache, slots: Ints, group: int, capacity: int) -> None:
        sizes, device, rows = cross.sizes, cross.device, len(slots) * group
        self.cross, self.group, self.capacity, self.heads = cross, group, capacity, sizes.heads
        self.slots = cross.upload(slots)
        self.spans = cross.upload(np.repeat([(0, sizes.frames)], rows, axis=0))
        self.leading, self.narrowed = np.array_equal(slots, np.arange(len(slots))), False
        self.places = torch.arange(rows, device=device)
        self.owners = self.places[:, None].repeat(1, capacity)
        shape = sizes.layers, rows, capacity, 2 * sizes.width
        self.cache = torch.empty(shape, dtype=cross.dtype, device=device)

    def attend_text(self, layer: int, qkv: Tensor, positions: Tensor) -> Tensor:
        if qkv.shape[1] == 1:  # with no cache, a token attends to itself alone
            return self.attend_cached(layer, qkv, positions) if self.capacity else qkv.chunk(3, dim=2)[2]
        if self.capacity:
            self.remember(layer, qkv, positions)
        return attend_any_shape(*split_heads(qkv, 3 * self.heads).chunk(3, dim=1), is_causal=True)

    def remember(self, layer: int, qkv: Tensor, positions: Tensor) -> None:
        self.cache[layer, self.places[:, None], positions] = qkv[:, :, qkv.shape[2] // 3 :]
        self.owners.scatter_(1, positions, self.places[:, None].expand_as(positions))

    def attend_cached(self, layer: int, qkv: Tensor, positions: Tensor) -> Tensor:
        self.remember(layer, qkv, positions)
        every = torch.arange(self.capacity, device=qkv.device)
        # Later positions hold anything, even NaN, which a mask would let through.
        earlier = torch.minimum(every, positions)
        known = split_heads(self.cache[layer, self.owners.gather(1, earlier), earlier], 2 * self.heads)
        queries = split_heads(qkv, 3 * self.heads)[:, : self.heads]
        return attend_any_shape(
            queries, *known.chunk(2, dim=1), attn_mask=(every <= positions)[:, None, None]
        )

    def attend_audio(self, layer: int, queries: Tensor) -> Tensor:
        windows, store, mask = len(self.slots), self.cross.store[layer], None
        if self.narrowed:
            frames = torch.arange(store.shape[3], device=store.device)
            first, stop = self.spans.chunk(2, dim=1)
            visible = (frames >= first) & (frames < stop.clip(min=1))  # with no frame, a row is NaN
            mask = visible.repeat_interleave(queries.shape[1], dim=0).reshape(windows, 1, -1, len(frames))
        grouped = split_heads(queries.reshape(windows, -1, queries.shape[2]), self.heads)
        keys, values = (store[:windows] if self.leading else store[self.slots]).unbind(1)
        return attend_any_shape(grouped, keys, values, attn_mask=mask).reshape(queries.shape)

    def narrow(self, spans: Ints) -> None:
        self.spans.copy_(self.cross.upload(spans))
        self.narrowed = True

    def audio_logits(self, layer: int, queries: Tensor, head: int, out: Tensor) -> None:
        asked = split_heads(queries, self.heads)[:, head].float() * self.cross.head_size**-0.5
        out.copy_(asked @ self.cross.store[layer, self.slots, 0, head].float().mT)

    def follow(self, parents: Tensor) -> None:
        self.owners.copy_(self.owners[parents])

    def keep(self, windows: Tensor) -> None:
        rows = (windows[:, None] * self.group + torch.arange(self.group, device=windows.device)).flatten()
        self.slots, self.places, self.owners = self.slots[windows], self.places[rows], self.owners[rows]
        self.spans, self.leading = self.spans[rows], False
