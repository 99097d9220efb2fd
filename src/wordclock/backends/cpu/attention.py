"""Attention over keys and values kept in panels, int8 unless precision is full."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.cpu.buffers import aligned
from wordclock.backends.cpu.int8_block import quantize_difference
from wordclock.backends.cpu.matrix import (
    ROW_BUDGET,
    Matrix,
    Numbers,
    activations_like,
    multiply_panel,
    padded,
    panel_shape,
    quantize_row,
    store_scaled,
)
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, exp, f32, kernel
from wordclock.backends.cpu.tile import INT16_MAX, LANES
from wordclock.backends.cpu.vectors import largest, prefetch, scaled_sum, total, transpose

QUERY_BLOCK = 8  # queries whose scores are in the cache together
QUERY_TASK = 384
PART = 64  # channels of a head that the vector loops take at once
SAMPLED = 128  # steps that a mean is taken from; any centre gives the same result but for rounding
AHEAD = 6  # steps to ask for early, since they lie too far apart for the CPU to foresee
PANELS_AHEAD = 4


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
def add_mean(x: Floats, mean: Floats) -> None:
    """Add the mean of a sample of the steps."""
    sample = range(0, len(x), 1 + len(x) // SAMPLED)
    for step in sample:
        source, coming = x[step], x[min(step + AHEAD * sample.step, len(x) - 1)]
        prefetch(coming, PART)
        scaled_sum(source, f32(1 / len(sample)), mean, mean)


@kernel
def quantize_steps(
    x: Floats, first: int, mean: Floats, centred: Floats, out: Numbers, scales: Floats
) -> None:
    """Quantise as many steps from `first` on as `out` holds, less their mean."""
    for step in range(first, first + len(out)):
        row, numbers = x[min(step, len(x) - 1)], out[step - first]
        prefetch(x[min(step + AHEAD, len(x) - 1)], PART)
        if out.itemsize == 1 and len(mean) == PART:
            scales[step] = quantize_difference(PART, row, mean, numbers.view(np.int8))
        else:
            scaled_sum(mean, f32(-1), row, centred)
            scales[step] = quantize_row(centred, numbers)


@kernel
def place_keys(rows: Numbers, panel: Numbers) -> None:
    """Copy (LANES, size) into a panel."""
    if rows.itemsize == 1:
        transpose(rows.view(np.int16), panel.reshape(len(panel), -1).view(np.int16))
    else:
        transpose(rows, panel.reshape(len(panel), -1))


@kernel
def place_values(rows: Numbers, first: int, panels: Numbers) -> None:
    """Copy (LANES, size) into the panels, from the step `first` on."""
    together = 2 if rows.itemsize == 1 else 1
    for panel in range(len(panels)):
        for step in range(0, LANES, together):
            a, b = rows[step, panel * LANES :], rows[step + together - 1, panel * LANES :]
            target = panels[panel, (first + step) // together].reshape(-1)
            for lane in range(LANES):
                target[together * lane], target[together * lane + together - 1] = a[lane], b[lane]


@allocating_kernel
def store_head(head: int, x: Floats, store: KeyValueStore, slot: int) -> None:
    keys, values, size = x[-2, head], x[-1, head], x.shape[3]
    shares, scales = store.value_shares[slot, head], store.key_scales[slot, head]
    key_mean, value_mean = np.zeros(size, f32), store.value_means[slot, head]
    rows, centred = np.empty((LANES, size), store.keys.dtype), np.empty(size, f32)
    value_mean.fill(0)
    add_mean(keys, key_mean)
    add_mean(values, value_mean)
    for first in range(0, len(keys), LANES):
        quantize_steps(keys, first, key_mean, centred, rows, scales)
        place_keys(rows, store.keys[slot, head, first // LANES])
        quantize_steps(values, first, value_mean, centred, rows, shares)
        place_values(rows, first, store.values[slot, head])
    top = largest(shares[: len(keys)])
    store.value_scales[slot, head].fill(top)
    for step in range(len(keys)):
        shares[step] /= top
        scales[step] /= np.sqrt(f32(size))


@entry
def store_heads(x: Floats, slot: int, *store: Any) -> None:
    in_parallel(store_head, store[0].shape[1], 1, (x, KeyValueStore(*store), slot))


def by_heads(x: Floats, heads: int, size: int) -> Floats:
    """View (steps, channels) as (kinds, heads, steps, size).

    No such view is contiguous, so a kernel is compiled once for all of them.
    """
    return x.reshape(len(x), -1, heads, size).transpose(1, 2, 0, 3)


def fill_store(store: KeyValueStore, slot: int, x: Floats, offsets: Floats | None) -> None:
    """Fill a slot from (steps, channels), whose last channels are the keys and then the values."""
    store.steps[slot] = len(x)
    if offsets is not None:
        store.key_offsets[slot, :, : len(x)] = offsets
    store_heads(by_heads(x, *store.value_means.shape[1:]), slot, *store)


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
    return store_scaled(scores, min(f32(INT16_MAX), f32(ROW_BUDGET) / mass), out) / mass


@kernel
def add_terms(
    left: Numbers, scales: Floats, distances: Matrix, middle: int, terms: Floats, scores: Floats
) -> None:
    """Add the terms for distance. Output `middle` is the first query's for the first key."""
    count, steps = scores.shape
    for panel in range((middle - count + 1) // LANES, (middle + steps - 1) // LANES + 1):
        multiply_panel(left, scales, np.intp(0), count, distances, panel, left.shape[1], terms)
    for row in range(count):
        own, added = scores[row], terms[row, middle - row :]
        for i in range(steps):
            own[i] += added[i]


@allocating_kernel
def attend_task(
    task: int,
    batch: Floats,
    all_spans: Ints,
    store: KeyValueStore,
    slots: Ints,
    distances: Matrix,
    like: Numbers,
    out: Floats,
) -> None:
    _, heads, size = store.value_means.shape
    part, index = divmod(task, len(slots) * heads)
    item, head = divmod(index, heads)
    queries, spans, slot = batch[item], all_spans[item], slots[item]
    keys = Matrix(store.keys[slot, head], store.key_scales[slot, head], store.key_offsets[slot, head])
    values = Matrix(store.values[slot, head], store.value_scales[slot, head], store.value_means[slot, head])
    shares, first, width = store.value_shares[slot, head], head * size, len(keys.scales)
    left, weights = np.empty((QUERY_BLOCK, size), like.dtype), np.empty((QUERY_BLOCK, width), like.dtype)
    scores, mixed = np.empty((QUERY_BLOCK, width), f32), np.empty((QUERY_BLOCK, size), f32)
    scales, terms = np.empty(QUERY_BLOCK, f32), np.empty((QUERY_BLOCK, len(distances.scales)), f32)
    for start in range(part * QUERY_TASK, min((part + 1) * QUERY_TASK, len(queries)), QUERY_BLOCK):
        count = min(QUERY_BLOCK, len(queries) - start)
        reach = 0
        for row in range(count):
            scales[row] = quantize_row(queries[start + row, first : first + size], left[row])
            reach = max(reach, spans[start + row, 1])
        for panel in range((reach + LANES - 1) // LANES):
            for each in shares, keys.scales, keys.offsets:  # too short for the CPU to foresee
                prefetch(each[(panel + PANELS_AHEAD) * LANES :], LANES)
            multiply_panel(left, scales, np.intp(0), count, keys, panel, size, scores)
        if terms.size:
            middle = (2 * head + 1) * len(distances.scales) // (2 * heads) - start
            add_terms(left, scales, distances, middle, terms, scores[:count, :reach])
        reach += reach % 2
        for row in range(count):
            low, high = spans[start + row, 0], spans[start + row, 1]
            weights[row, :low].fill(0)
            scales[row] = weigh(scores[row, low:high], shares[low:high], weights[row, low:reach])
        for panel in range(size // LANES):
            multiply_panel(weights, scales, np.intp(0), count, values, panel, reach, mixed)
        for row in range(count):
            target = out[item, start + row, first : first + size]
            for i in range(size):
                target[i] = mixed[row, i]


@entry
def attend_heads(
    queries: Floats, spans: Ints, slots: Ints, like: Numbers, out: Floats, distances: Any, *store: Any
) -> None:
    tasks = len(slots) * store[0].shape[1] * ((queries.shape[1] + QUERY_TASK - 1) // QUERY_TASK)
    in_parallel(
        attend_task, tasks, 1, (queries, spans, KeyValueStore(*store), slots, Matrix(*distances), like, out)
    )


@cache
def no_distances(dtype: Any) -> Matrix:
    return Matrix(np.empty((0, 0, 0, 0), dtype), np.empty(0, f32), np.empty(0, f32))


def attend(
    queries: Floats, store: KeyValueStore, slots: Ints, spans: Ints, distances: Matrix | None = None
) -> Floats:
    """Attend from the first channels of (slots, count, channels), each query to the steps in its span."""
    out, like = np.empty((*queries.shape[:2], store.value_means[0].size), f32), activations_like(store.keys)
    attend_heads(queries, spans, slots, like, out, tuple(distances or no_distances(store.keys.dtype)), *store)
    return out


def self_attention(
    qkv: Floats,
    heads: int,
    dtype: Any,
    causal: bool = False,
    offsets: Floats | None = None,
    distances: Matrix | None = None,
) -> Floats:
    """`distances` is the layer of `PackedOps.relative_attention`."""
    batch, steps, channels = qkv.shape
    store = empty_store(batch, heads, steps, channels // 3 // heads, dtype)
    for slot in range(batch):
        fill_store(store, slot, qkv[slot], offsets)
    spans = np.zeros((batch, steps, 2), np.int64)
    spans[:, :, 1] = np.arange(1, steps + 1) if causal else steps
    return attend(qkv, store, np.arange(batch), spans, distances)
