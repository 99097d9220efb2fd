"""Attention over keys and values kept in panels, int8 unless precision is full."""

from typing import Any, NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.cpu.buffers import aligned
from wordclock.backends.cpu.matrix import (
    ROW_BUDGET,
    Matrix,
    Numbers,
    activation_type,
    multiply_panel,
    padded,
    panel_shape,
    quantize_row,
    store_scaled,
)
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, exp, f32, kernel
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import largest, total

QUERY_BLOCK = 8  # queries whose scores are in the cache together
QUERY_TASK = 384


class KeyValueStore(NamedTuple):
    """Keys and values, with the axes (slot, head) first. Each step has its own scale.

    Both are kept less their mean over the steps, which makes the most of eight bits. The keys' mean does
    not matter to a softmax, and the values' is added back.
    """

    keys: Numbers
    key_scales: Floats
    key_offsets: Floats
    values: Numbers
    value_shares: Floats  # each step's scale, as a share of the largest
    value_scales: Floats
    value_means: Floats
    steps: Ints  # (slot,)


def empty_store(slots: int, heads: int, steps: int, size: int, dtype: Any) -> KeyValueStore:
    steps = padded(steps, LANES)
    keys, values = (
        aligned((slots, heads, *panel_shape(*s, dtype)), dtype) for s in [(steps, size), (size, steps)]
    )
    key_scales, key_offsets, value_shares = np.zeros((3, slots, heads, steps), f32)
    value_scales, value_means = np.zeros((2, slots, heads, size), f32)
    return KeyValueStore(
        keys,
        key_scales,
        key_offsets,
        values,
        value_shares,
        value_scales,
        value_means,
        np.zeros(slots, np.int64),
    )


@kernel
def quantize_centred(
    x: Floats, first: int, mean: Floats, centred: Floats, out: Numbers, scales: Floats
) -> None:
    """Quantise every step's channels from `first` on, less their mean over the steps."""
    size = len(mean)
    mean.fill(0)
    for step in range(len(x)):
        row = x[step, first : first + size]
        for i in range(size):
            mean[i] += row[i] * (f32(1) / f32(len(x)))
    for step in range(len(x)):
        row = x[step, first : first + size]
        for i in range(size):
            centred[i] = row[i] - mean[i]
        scales[step] = quantize_row(centred, out[step])


@kernel
def fill_panels(columns: Numbers, panels: Numbers) -> None:
    """Copy (columns, depth), both padded already, into panels."""
    together = 2 if panels.itemsize == 1 else 1
    for panel in range(len(columns) // LANES):
        for step in range(columns.shape[1] // together):
            for lane in range(LANES):
                for i in range(together):
                    column, depth = np.uintp(panel * LANES + lane), np.uintp(step * together + i)
                    panels[panel, step, lane, i] = columns[column, depth]


@allocating_kernel
def store_head(head: int, x: Floats, store: KeyValueStore, slot: int) -> None:
    _, heads, size = store.value_means.shape
    rows = np.zeros(((len(x) + LANES - 1) // LANES * LANES, size), store.keys.dtype)
    mean, shares, scales = (
        store.value_means[slot, head],
        store.value_shares[slot, head],
        store.key_scales[slot, head],
    )
    first, centred = x.shape[1] - (2 * heads - head) * size, np.empty(size, f32)
    quantize_centred(x, first, mean, centred, rows, scales)
    fill_panels(rows, store.keys[slot, head])
    quantize_centred(x, first + heads * size, mean, centred, rows, shares)
    fill_panels(rows.T, store.values[slot, head])
    top = largest(shares[: len(x)])
    store.value_scales[slot, head].fill(top)
    for step in range(len(x)):
        shares[step] /= top
        scales[step] /= np.sqrt(f32(size))


@entry
def store_heads(x: Floats, slot: int, *store: Any) -> None:
    in_parallel(store_head, store[0].shape[1], 1, (x, KeyValueStore(*store), slot))


def fill_store(store: KeyValueStore, slot: int, x: Floats, offsets: Floats | None) -> None:
    """Fill a slot from (steps, channels), whose last channels are the keys and then the values."""
    store.steps[slot] = len(x)
    if offsets is not None:
        store.key_offsets[slot, :, : len(x)] = offsets
    store_heads(x, slot, *store)


@kernel
def weigh(scores: Floats, shares: Floats, out: Numbers) -> f32:
    """Write the softmax of `scores`, times `shares`, to `out`, and return its scale."""
    best = largest(scores)
    for i in range(len(scores)):
        scores[i] = exp(scores[i] - best)
    mass = total(scores)
    for i in range(len(scores)):
        scores[i] *= shares[i]
    for i in range(len(scores), len(out)):
        out[i] = 0
    return store_scaled(scores, min(f32(32767), f32(ROW_BUDGET) / mass), out) / mass


@allocating_kernel
def attend_head(
    queries: Floats, spans: Ints, store: KeyValueStore, slot: int, head: int, like: Numbers, out: Floats
) -> None:
    _, _, size = store.value_means.shape
    keys = Matrix(store.keys[slot, head], store.key_scales[slot, head], store.key_offsets[slot, head])
    values = Matrix(store.values[slot, head], store.value_scales[slot, head], store.value_means[slot, head])
    shares, first, width = store.value_shares[slot, head], head * size, len(keys.scales)
    left, weights = np.empty((QUERY_BLOCK, size), like.dtype), np.empty((QUERY_BLOCK, width), like.dtype)
    scores, mixed = np.empty((QUERY_BLOCK, width), f32), np.empty((QUERY_BLOCK, size), f32)
    scales = np.empty(QUERY_BLOCK, f32)
    for start in range(0, len(queries), QUERY_BLOCK):
        count = min(QUERY_BLOCK, len(queries) - start)
        reach = 0
        for row in range(count):
            scales[row] = quantize_row(queries[start + row, first : first + size], left[row])
            reach = max(reach, spans[start + row, 1])
        reach += reach % 2
        for panel in range((reach + LANES - 1) // LANES):
            multiply_panel(left, scales, np.intp(0), count, keys, panel, size, scores)
        for row in range(count):
            low, high = spans[start + row, 0], spans[start + row, 1]
            weights[row, :low].fill(0)
            scales[row] = weigh(scores[row, low:high], shares[low:high], weights[row, low:reach])
        for panel in range(size // LANES):
            multiply_panel(weights, scales, np.intp(0), count, values, panel, reach, mixed)
        for row in range(count):
            target = out[start + row, first : first + size]
            for i in range(size):
                target[i] = mixed[row, i]


@kernel
def attend_task(
    task: int, queries: Floats, spans: Ints, store: KeyValueStore, slots: Ints, like: Numbers, out: Floats
) -> None:
    part, index = divmod(task, len(slots) * store.keys.shape[1])
    item, head = divmod(index, store.keys.shape[1])
    own = slice(part * QUERY_TASK, (part + 1) * QUERY_TASK)
    attend_head(queries[item][own], spans[item][own], store, slots[item], head, like, out[item][own])


@entry
def attend_heads(queries: Floats, spans: Ints, slots: Ints, like: Numbers, out: Floats, *store: Any) -> None:
    tasks = len(slots) * store[0].shape[1] * ((queries.shape[1] + QUERY_TASK - 1) // QUERY_TASK)
    in_parallel(attend_task, tasks, 1, (queries, spans, KeyValueStore(*store), slots, like, out))


def attend(queries: Floats, store: KeyValueStore, slots: Ints, spans: Ints) -> Floats:
    """Attend from the first channels of (slots, count, channels), each query to the steps in its span."""
    out = np.empty((*queries.shape[:2], store.value_means[0].size), f32)
    attend_heads(queries, spans, slots, np.empty(0, activation_type(store.keys)), out, *store)
    return out


def self_attention(
    qkv: Floats, heads: int, dtype: Any, causal: bool = False, offsets: Floats | None = None
) -> Floats:
    batch, steps, channels = qkv.shape
    store = empty_store(batch, heads, steps, channels // 3 // heads, dtype)
    for slot in range(batch):
        fill_store(store, slot, qkv[slot], offsets)
    spans = np.zeros((batch, steps, 2), np.int64)
    spans[:, :, 1] = np.arange(1, steps + 1) if causal else steps
    return attend(qkv, store, np.arange(batch), spans)
