"""Self-attention with a term for the distance between query and key, in float32 or int16."""

from typing import Any

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.cpu.attention import QUERY_BLOCK, KeyValueStore, empty_store, store_head, weigh
from wordclock.backends.cpu.buffers import recycled
from wordclock.backends.cpu.matrix import Matrix, Numbers, activation_type, multiply_panel, quantize_row
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, f32
from wordclock.backends.cpu.tile import LANES


@allocating_kernel
def attend_head(
    head: int, qkv: Floats, store: KeyValueStore, distances: Matrix, like: Numbers, out: Floats
) -> None:
    store_head(head, qkv, store, np.intp(0))
    (_, heads, size), steps = store.value_means.shape, len(qkv)
    keys = Matrix(store.keys[0, head], store.key_scales[0, head], store.key_offsets[0, head])
    values = Matrix(store.values[0, head], store.value_scales[0, head], store.value_means[0, head])
    first, width, depth = head * size, len(keys.scales), steps + steps % 2
    middle = (2 * head + 1) * len(distances.scales) // (2 * heads)  # the output for a distance of 0
    left, weights = np.empty((QUERY_BLOCK, size), like.dtype), np.empty((QUERY_BLOCK, width), like.dtype)
    scores, mixed = np.empty((QUERY_BLOCK, width), f32), np.empty((QUERY_BLOCK, size), f32)
    terms, scales = np.empty((QUERY_BLOCK, len(distances.scales)), f32), np.empty(QUERY_BLOCK, f32)
    for start in range(0, steps, QUERY_BLOCK):
        count = min(QUERY_BLOCK, steps - start)
        for row in range(count):
            scales[row] = quantize_row(qkv[start + row, first : first + size], left[row])
        for panel in range(len(keys.panels)):
            multiply_panel(left, scales, np.intp(0), count, keys, panel, size, scores)
        for panel in range((middle - start - count + 1) // LANES, (middle - start + steps - 1) // LANES + 1):
            multiply_panel(left, scales, np.intp(0), count, distances, panel, size, terms)
        for row in range(count):
            own, added = scores[row, :steps], terms[row, middle - start - row :]
            for i in range(steps):
                own[i] += added[i]
            scales[row] = weigh(own, store.value_shares[0, head], weights[row, :depth])
        for panel in range(size // LANES):
            multiply_panel(weights, scales, np.intp(0), count, values, panel, depth, mixed)
        for row in range(count):
            target = out[start + row, first : first + size]
            for i in range(size):
                target[i] = mixed[row, i]


@entry
def attend_heads(
    qkv: Floats, panels: Numbers, scales: Floats, offsets: Floats, like: Numbers, out: Floats, *store: Any
) -> None:
    arguments = qkv, KeyValueStore(*store), Matrix(panels, scales, offsets), like, out
    in_parallel(attend_head, store[0].shape[1], 1, arguments)


def relative_attention(qkv: Floats, heads: int, distances: Matrix) -> Floats:
    """Attend within one sequence: (steps, 3 x channels) -> (steps, channels)."""
    out = recycled((len(qkv), qkv.shape[1] // 3), f32)
    store = empty_store(1, heads, len(qkv), out.shape[1] // heads, distances.panels.dtype)
    attend_heads(qkv, *distances, np.empty(0, activation_type(distances.panels)), out, *store)
    return out
