"""The encoder's attention, with both of its products in int8.

Both are turned on their side: keys and values are the left sides, and a panel of queries the right one.
"""

from typing import Any, NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.cpu.attention import AHEAD, PART, add_mean, by_heads
from wordclock.backends.cpu.buffers import lined_up, recycled
from wordclock.backends.cpu.int8_block import quantize_block
from wordclock.backends.cpu.int8_matrix import DEPTH, place_block
from wordclock.backends.cpu.int8_softmax import join_blocks, weigh_block
from wordclock.backends.cpu.int8_tile import HEADER, LEFT, SCALES, TURNED_ROWS, finish_block, turned_tile
from wordclock.backends.cpu.matrix import Numbers, padded
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import LOG2_E, allocating_kernel, entry, f32, kernel
from wordclock.backends.cpu.skewing import add_skewed, skew
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import dot, prefetch, scaled_sum, transpose

UNSEEN = -1e30  # the score of a step that only fills up a tile
TASK = 256  # queries


class Rows(NamedTuple):
    """Each head's left side for `turned_tile`."""

    values: Numbers  # (heads, tiles, blocks, TURNED_ROWS, depth)
    scales: Floats
    offsets: Floats  # (heads, rows)


class Distances(NamedTuple):
    """The layer of `PackedOps.relative_attention` as `Rows`, for queries that lose these means."""

    values: Numbers
    scales: Floats
    offsets: Floats
    query_means: Floats


class Heads(NamedTuple):
    """Queries, keys and values lose their means over the steps, which makes the most of int8."""

    query_means: Floats  # (heads, size)
    keys: Rows  # their offsets hold what the queries' mean adds to each score
    values: Rows  # a row for each channel, with its mean as the offset
    distances: Rows  # empty without such a term


@allocating_kernel
def zeros(rows: int, columns: int) -> Floats:
    room = lined_up(np.intp(rows * columns * 4)).view(f32)
    room.fill(0)
    return room.reshape(rows, columns)


@kernel
def place_part(x: Floats, gain: f32, rows: Rows, head: int, row: int, part: int) -> None:
    tile, place = row // TURNED_ROWS, row % TURNED_ROWS
    scale = quantize_block(PART, (x,), rows.values[head, tile, part, place])
    rows.scales[head, tile, part, place] = scale * gain


@kernel
def read_block(
    head: int, number: int, qkv: Floats, heads: Heads, key_mean: Floats, block: Floats, turned: Floats
) -> None:
    """Quantise the keys and values of DEPTH steps, repeating the last step for those that are missing."""
    (query_means, keys, values, _), size, last = heads, len(key_mean), qkv.shape[2] - 1
    sharpness, key = f32(LOG2_E / np.sqrt(size)), turned.reshape(-1)[:size]
    for place in range(DEPTH):
        step = number * DEPTH + place
        own, coming = qkv[:, head, min(step, last)], qkv[:, head, min(step + AHEAD, last)]
        scaled_sum(key_mean, f32(-1), own[1], key)
        scaled_sum(values.offsets[head], f32(-1), own[2], block[place])
        keys.offsets[head, step] += dot(key, query_means[head]) * sharpness
        for first in range(0, size, PART):
            prefetch(coming[1, first:], PART)
            prefetch(coming[2, first:], PART)
            place_part(key[first:], sharpness, keys, head, step, first // PART)
    transpose(block, turned)
    for channel in range(size):
        where = head, channel // TURNED_ROWS, number, channel % TURNED_ROWS
        values.scales[where] = quantize_block(DEPTH, (turned[channel],), values.values[where])


@allocating_kernel
def read_head(head: int, qkv: Floats, heads: Heads) -> None:
    size = qkv.shape[3]
    key_mean, block, turned = np.zeros(size, f32), zeros(DEPTH, size), zeros(size, DEPTH)
    if not heads.distances.values.size:  # they come with the queries' mean
        add_mean(qkv[0, head], heads.query_means[head])
    add_mean(qkv[1, head], key_mean)
    add_mean(qkv[2, head], heads.values.offsets[head])
    for number in range(heads.values.values.shape[2]):
        read_block(head, number, qkv, heads, key_mean, block, turned)


class Scratch(NamedTuple):
    """For one panel of queries."""

    numbers: Numbers  # (LANES, PART): one part of the queries, on its way to the panel
    queries: Numbers
    scores: Floats  # (DEPTH, LANES): of one block of steps
    weights: Numbers
    sums: Floats  # (blocks, LANES), as are the best scores
    bests: Floats
    terms: Floats  # (distances, LANES)
    mixed: Floats  # (size, LANES)


@kernel
def read_queries(queries: Floats, mean: Floats, scratch: Scratch) -> None:
    """Fill the panel from the first of (steps, size), repeating the last for those that are missing."""
    centred, last = scratch.scores.reshape(-1)[:PART], len(queries) - 1
    for part in range(len(scratch.queries)):
        own, block = slice(part * PART, None), scratch.queries[part]
        for lane in range(LANES):
            scaled_sum(mean[own], f32(-1), queries[min(lane, last)][own], centred)
            scale = quantize_block(PART, (centred,), scratch.numbers[lane])
            block[SCALES, lane] = f32(scale).view(np.int32)
            prefetch(queries[min(lane + LANES, last)][own], PART)
        place_block(scratch.numbers, block)


@kernel
def fill_scores(rows: Rows, head: int, first: int, queries: Numbers, out: Floats) -> None:
    """Multiply the rows from `first` on, which begins a tile, with the queries."""
    values, scales, offsets = rows.values[head], rows.scales[head], rows.offsets[head]
    for done in range(0, len(out), TURNED_ROWS):
        row = np.uintp(first + done)
        tile = row // np.uintp(TURNED_ROWS)
        turned_tile(PART, values[tile], scales[tile], queries, offsets[row:], out[np.uintp(done) :])


@kernel
def weigh_steps(head: int, top: int, steps: int, heads: Heads, scratch: Scratch) -> None:
    """Each block of steps has its own softmax, so its scores stay in the cache."""
    _, queries, scores, weights, sums, bests, terms, _ = scratch
    start = heads.distances.offsets.shape[1] // 2 - top  # the first query's term for the first key
    if len(terms):
        low = max(start - LANES, 0) // TURNED_ROWS * TURNED_ROWS
        fill_scores(heads.distances, head, low, queries, terms[LANES + low : LANES + start + steps])
        skew(terms[low : LANES + start + steps])
    for block in range(len(weights)):
        known = min(DEPTH, steps - block * DEPTH)
        own = scores[: (known + 7) // 8 * 8]
        fill_scores(heads.keys, head, block * DEPTH, queries, own)
        if len(terms):
            add_skewed(terms[start + block * DEPTH :], own[:known])
        weigh_block(own, weights[block], sums[block], bests[block])
        finish_block(weights[block])


@kernel
def attend_panel(head: int, top: int, qkv: Floats, heads: Heads, scratch: Scratch, out: Floats) -> None:
    values, scales, means = heads.values.values[head], heads.values.scales[head], heads.values.offsets[head]
    read_queries(qkv[0, head, top:], heads.query_means[head], scratch)
    weigh_steps(head, top, qkv.shape[2], heads, scratch)
    join_blocks(scratch.weights, scratch.sums, scratch.bests)
    for tile in range(len(values)):
        own = slice(tile * TURNED_ROWS, None)
        turned_tile(DEPTH, values[tile], scales[tile], scratch.weights, means[own], scratch.mixed[own])
    transpose(scratch.mixed, out[top:, head])


@allocating_kernel
def attend_task(task: int, qkv: Floats, heads: Heads, out: Floats) -> None:
    head, part = divmod(task, (qkv.shape[2] + TASK - 1) // TASK)
    blocks, size, reach = heads.values.values.shape[2], qkv.shape[3], heads.distances.offsets.shape[1]
    scratch = Scratch(
        np.empty((LANES, PART), np.int8),
        zeros(size // PART * (HEADER + PART // 4), LANES).view(np.int32).reshape(size // PART, -1, LANES),
        zeros(DEPTH, LANES),
        zeros(blocks * (HEADER + DEPTH // 4), LANES).view(np.uint32).reshape(blocks, -1, LANES),
        zeros(blocks, LANES),
        zeros(blocks, LANES),
        zeros(reach + LANES if reach else 0, LANES),
        zeros(size, LANES),
    )
    for top in range(part * TASK, min((part + 1) * TASK, qkv.shape[2]), LANES):
        attend_panel(head, top, qkv, heads, scratch, out)


@entry
def attend_heads(
    qkv: Floats, out: Floats, query_means: Floats, keys: Any, values: Any, distances: Any
) -> None:
    heads = Heads(query_means, Rows(*keys), Rows(*values), Rows(*distances))
    in_parallel(read_head, out.shape[1], 1, (qkv, heads))
    in_parallel(attend_task, out.shape[1] * ((qkv.shape[2] + TASK - 1) // TASK), 1, (qkv, heads, out))


@entry
def place_distances(weight: Floats, *rows: Any) -> None:
    for head, row, part in np.ndindex(*weight.shape[:3]):
        place_part(weight[head, row, part], f32(LOG2_E), Rows(*rows), head, row, part)


def empty_rows(heads: int, rows: int, depth: int, block: int, dtype: Any) -> Rows:
    shape = heads, rows // TURNED_ROWS, depth // block, TURNED_ROWS
    return Rows(recycled((*shape, block), dtype), np.empty(shape, f32), np.zeros((heads, rows), f32))


def pack_distances(weight: Floats, bias: Floats, means: Floats) -> Distances:
    """Pack the layer of `PackedOps.relative_attention`, for queries that lose these (heads, size) means."""
    by_head = weight.reshape(len(means), -1, means.shape[1])
    rows = empty_rows(*by_head.shape, PART, LEFT)
    place_distances(by_head.reshape(*by_head.shape[:2], -1, PART), *rows)
    rows.offsets[:] = (bias.reshape(len(means), -1) + np.einsum("hos,hs->ho", by_head, means)) * LOG2_E
    return Distances(*rows, means.astype(f32))


def int8_attention(
    qkv: Floats, heads: int, offsets: Floats | None = None, distances: Distances | None = None
) -> Floats:
    """Attend: (steps, 3 x channels) -> (steps, channels). `offsets` are added to each step's logits."""
    steps, size, width = len(qkv), qkv[0].size // 3 // heads, padded(len(qkv), DEPTH)
    keys, values = empty_rows(heads, width, size, PART, LEFT), empty_rows(heads, size, width, DEPTH, np.int8)
    keys.offsets[:, :steps], keys.offsets[:, steps:] = 0 if offsets is None else offsets * LOG2_E, UNSEEN
    *terms, means = distances or (*empty_rows(0, 0, size, PART, LEFT), np.zeros((heads, size), f32))
    out = recycled((padded(steps, LANES), heads, size), f32)
    attend_heads(by_heads(qkv, heads, size), out, means, tuple(keys), tuple(values), tuple(terms))
    return out[:steps].reshape(steps, -1)
