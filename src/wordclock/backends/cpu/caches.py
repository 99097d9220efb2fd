"""The cross-attention cache and the KV cache, on the CPU."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.cpu.attention import attend, empty_store, fill_store, self_attention
from wordclock.backends.cpu.buffers import aligned
from wordclock.backends.cpu.matrix import Matrix, multiply
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, f32, kernel, softmax_row
from wordclock.backends.cpu.vectors import dot, fma, prefetch
from wordclock.backends.encoder_decoder import Shape
from wordclock.backends.thinning import Thinning


class CpuCrossAttentionCache:
    def __init__(self, slots: int, sizes: Shape, dtype: Any) -> None:
        self.sizes, self.dtype = sizes, dtype
        self.head_size = sizes.width // sizes.heads
        shape = slots, sizes.heads, sizes.frames, self.head_size
        self.layers = [empty_store(*shape, dtype) for _ in range(sizes.layers)]
        self.stand_ins = np.zeros((slots, sizes.frames), np.int64)

    def fill(self, slot: int, thinning: Thinning, layers: Iterable[Floats]) -> None:
        self.stand_ins[slot] = thinning.stand_ins
        for store, keys_and_values in zip(self.layers, layers, strict=True):
            fill_store(store, slot, keys_and_values[0], thinning.offsets)

    def kv_cache(self, slots: Sequence[int], group: int = 1, capacity: int = 0) -> "CpuKVCache":
        return CpuKVCache(self, np.array(slots, np.int64), group, capacity)


class CpuKVCache:
    """A row writes to its own place in the cache and reads each position from the place that `owners`
    names, so beams change history, and windows leave, without a key or value being copied."""

    def __init__(self, cross: CpuCrossAttentionCache, slots: Ints, group: int, capacity: int) -> None:
        self.cross, self.slots, self.group, self.capacity = cross, slots, group, capacity
        sizes, rows = cross.sizes, len(slots) * group
        self.narrow(np.repeat([(0, sizes.frames)], rows, axis=0))
        self.places = np.arange(rows)
        self.owners = np.repeat(self.places[:, None], capacity, axis=1)
        # Position first: only the pages that a text reaches are ever touched.
        self.cache = aligned((sizes.layers, capacity, rows, 2 * sizes.width), f32)

    def attend_text(self, layer: int, qkv: Floats, positions: Ints) -> Floats:
        sizes = self.cross.sizes
        if qkv.shape[1] == 1 and self.capacity:
            out = np.zeros((len(qkv), 1, sizes.width), f32)
            cache = self.cache[layer], self.owners, self.places, positions.ravel()
            attend_cached(qkv[:, 0], *cache, sizes.heads, out[:, 0])
            return out
        if self.capacity:
            self.cache[layer, positions, self.places[:, None]] = qkv[:, :, sizes.width :]
            self.owners[np.arange(len(qkv))[:, None], positions] = self.places[:, None]
        return self_attention(qkv, sizes.heads, self.cross.dtype, causal=True)

    def attend_audio(self, layer: int, queries: Floats) -> Floats:
        store = self.cross.layers[layer]
        grouped = queries.reshape(len(self.slots), -1, queries.shape[2])
        spans = np.zeros((*grouped.shape[:2], 2), np.int64)
        spans.reshape(len(queries), -1, 2)[:] = self.spans[:, None]
        return attend(grouped, store, self.slots, spans).reshape(queries.shape)

    def narrow(self, spans: Ints) -> None:
        slots = np.repeat(self.slots, self.group)[:, None]
        self.spans = self.cross.stand_ins[slots, spans - (0, 1)] + (0, 1)

    def audio_logits(self, layer: int, queries: Floats, head: int, out: Floats) -> None:
        store, size, frames = self.cross.layers[layer], self.cross.head_size, self.cross.sizes.frames
        no_offsets = np.zeros_like(store.key_scales[0, 0])
        for row, slot in enumerate(self.slots):
            stand_ins = self.cross.stand_ins[slot]
            whole = np.count_nonzero(stand_ins == np.arange(frames))  # a slice is far quicker to copy
            keys = Matrix(store.keys[slot, head], store.key_scales[slot, head], no_offsets)
            found = multiply(queries[row, :, head * size : (head + 1) * size].copy(), keys, len(no_offsets))
            out[row, :, :whole] = found[:, :whole]
            out[row, :, whole:] = found[:, stand_ins[whole:]]

    def follow(self, parents: Ints) -> None:
        self.owners = self.owners[parents]

    def keep(self, windows: Ints) -> None:
        rows = (windows[:, None] * self.group + np.arange(self.group)).ravel()
        self.slots, self.places, self.owners = self.slots[windows], self.places[rows], self.owners[rows]
        self.spans = self.spans[rows]


@kernel
def attend_own(qkv: Floats, cache: Floats, owners: Ints, weights: Floats, out: Floats) -> None:
    heads, size = len(weights), len(out) // len(weights)
    for position in range(len(owners)):
        later = min(position + 2, len(owners) - 1)
        keys, coming = cache[position, owners[position]], cache[later, owners[later]]
        for head in range(heads):
            prefetch(coming[head * size :], 64)
            weights[head, position] = dot(qkv[head * size : (head + 1) * size], keys[head * size :])
    for head in range(heads):
        softmax_row(weights[head], f32(size**-0.5), weights[head])
    for position in range(len(owners)):
        later = min(position + 2, len(owners) - 1)
        values, coming = cache[position, owners[position]], cache[later, owners[later]]
        for head in range(heads):
            first, weight = (heads + head) * size, weights[head, position]
            prefetch(coming[first:], 64)
            mixed, value = out[head * size :], values[first:]
            for i in range(size):
                mixed[i] = fma(weight, value[i], mixed[i])


@allocating_kernel
def attend_row(
    row: int, qkv: Floats, cache: Floats, owners: Ints, places: Ints, positions: Ints, heads: int, out: Floats
) -> None:
    position = positions[row]
    owners[row, position] = places[row]
    source, target = qkv[row, out.shape[1] :], cache[position, places[row]]
    for i in range(len(target)):
        target[i] = source[i]
    attend_own(qkv[row], cache, owners[row, : position + 1], np.empty((heads, position + 1), f32), out[row])


@entry
def attend_cached(
    qkv: Floats, cache: Floats, owners: Ints, places: Ints, positions: Ints, heads: int, out: Floats
) -> None:
    in_parallel(attend_row, len(qkv), 1, (qkv, cache, owners, places, positions, heads, out))
