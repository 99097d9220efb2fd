"""The encoder's attention, with both of its products in int8."""

from typing import Any, NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.cpu.buffers import aligned, lined_up, recycled
from wordclock.backends.cpu.int8_block import LEAST_POWER, quantize_block, weigh_block
from wordclock.backends.cpu.int8_matrix import DEPTH, Int8Matrix, fill_panel, place_block, words_shape
from wordclock.backends.cpu.int8_tile import ROWS, int8_tile
from wordclock.backends.cpu.matrix import Numbers, padded
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import LOG2_E, allocating_kernel, entry, exp, f32, kernel
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import dot, fma, prefetch

PART = 64  # channels of a head that share a scale; heads that it does not divide take the int16 kernels
UNSEEN = -1e30  # the score of a step that only fills up a block
TASK = 42 * ROWS  # queries
SAMPLED = 128  # steps that the means are taken from; any centre gives the same result but for rounding
AHEAD = 6  # steps, which lie too far apart for the CPU to foresee


class Heads(NamedTuple):
    """Queries, keys and values lose their means over the steps, which makes the most of int8."""

    means: Floats  # (3, heads, size)
    keys: Numbers
    offsets: Floats  # (heads, steps): with what the queries' mean adds to each key's score
    values: Numbers
    distances: Numbers  # see `pack_distances`; without such a term, these two are empty
    distance_offsets: Floats


@kernel
def subtract(x: Floats, mean: Floats, out: Floats) -> None:
    for i in range(PART):
        out[i] = x[i] - mean[i]


@kernel
def place_part(x: Floats, gain: f32, lane: int, numbers: Numbers, block: Numbers) -> None:
    place_block(numbers[:PART], quantize_block(PART, (x,), numbers) * gain, lane, block)


@allocating_kernel
def read_head(head: int, qkv: Floats, heads: Heads) -> None:
    means, offsets, size = heads.means[:, head], heads.offsets[head], qkv.shape[3]
    sample, sharpness = range(0, len(qkv), 1 + len(qkv) // SAMPLED), f32(LOG2_E / np.sqrt(size))
    for step in sample:
        for kind in range(1 if heads.distances.size else 0, 3):  # distances come with the queries' mean
            source, mean = qkv[step, kind, head], heads.means[kind, head]
            for i in range(size):
                mean[i] += source[i] * f32(1 / len(sample))
    row, numbers = np.empty(PART, f32), np.empty(DEPTH, np.int8)
    turned = np.empty((size, len(offsets) + LANES), f32)
    for step in range(len(offsets)):
        known = min(step, len(qkv) - 1)
        for first in range(0, size, PART):
            for kind in 1, 2:
                prefetch(qkv[min(step + AHEAD, len(qkv) - 1), kind, head, first:], PART)
            subtract(qkv[known, 1, head, first:], heads.means[1, head, first:], row)
            offsets[step] += dot(row, heads.means[0, head, first:]) * sharpness
            place_part(row, sharpness, step % LANES, numbers, heads.keys[head, step // LANES, first // PART])
        for i in range(size):
            turned[i, step] = qkv[known, 2, head, i] - means[2, i]
    for panel in range(size // LANES):
        fill_panel(turned[panel * LANES :], numbers, heads.values[head, panel])


class Scratch(NamedTuple):
    """For one tile of queries."""

    queries: Numbers
    query_scales: Floats
    scores: Floats  # of one block of steps
    weights: Numbers
    scales: Floats  # (blocks, ROWS), as are the sums and the best scores
    sums: Floats
    bests: Floats
    terms: Floats  # (ROWS, distances)


@kernel
def join_blocks(scales: Floats, sums: Floats, bests: Floats) -> None:
    """Change `scales` so that each query's weights add up to one over all blocks."""
    for row in range(ROWS):
        best, mass = f32(UNSEEN), f32(0)
        for block in range(len(bests)):
            best = max(best, bests[block, row])
        for block in range(len(bests)):
            share = exp(max(bests[block, row] - best, f32(LEAST_POWER)) * f32(1 / LOG2_E))
            scales[block, row] *= share
            mass = fma(sums[block, row], share, mass)
        for block in range(len(bests)):
            scales[block, row] *= f32(1) / mass


@kernel
def add_terms(terms: Floats, first: int, scores: Floats) -> None:
    """Add each query's terms, which begin one place earlier than those of the query before."""
    for row in range(ROWS):
        own, added = scores[row], terms[row, max(first - row, 0) :]
        for i in range(min(DEPTH, len(added))):
            own[i] += added[i]


@kernel
def attend_tile(head: int, top: int, qkv: Floats, heads: Heads, scratch: Scratch, out: Floats) -> None:
    """Attend from ROWS queries. Each block of steps has its own softmax, so its scores stay in the cache."""
    queries, query_scales, scores, weights, scales, sums, bests, terms = scratch
    keys, offsets, values, last = heads.keys[head], heads.offsets[head], heads.values[head], len(qkv) - 1
    for i in range(ROWS):
        for part in range(len(queries)):
            own = slice(part * PART, None)
            subtract(qkv[min(top + i, last), 0, head][own], heads.means[0, head][own], scores[i])
            query_scales[part, i] = quantize_block(PART, (scores[i],), queries[part, i])
            prefetch(qkv[min(top + i + ROWS, last), 0, head][own], PART)
    start = terms.shape[1] // 2 - top  # the first query's term for the first key
    if heads.distances.size:
        for panel in range(max(start - ROWS, 0) // LANES, (start + last) // LANES + 1):
            words, starts = heads.distances[head, panel], heads.distance_offsets[head, panel * LANES :]
            int8_tile(PART, queries, query_scales, words, starts, terms[:, panel * LANES :])
    for block in range(len(weights)):
        for column in range(0, DEPTH, LANES):
            step = block * DEPTH + column
            int8_tile(PART, queries, query_scales, keys[step // LANES], offsets[step:], scores[:, column:])
        if heads.distances.size:
            add_terms(terms, start + block * DEPTH, scores)
        weigh_block(DEPTH, scores, weights[block], scales[block], sums[block], bests[block])
    join_blocks(scales, sums, bests)
    for panel in range(len(values)):
        means, corner = heads.means[2, head, panel * LANES :], out[top:, head, panel * LANES :]
        int8_tile(DEPTH, weights, scales, values[panel], means, corner)


@allocating_kernel
def attend_task(task: int, qkv: Floats, heads: Heads, out: Floats) -> None:
    head, part = divmod(task, (len(qkv) + TASK - 1) // TASK)
    blocks, parts = heads.offsets.shape[1] // DEPTH, qkv.shape[3] // PART
    scratch = Scratch(
        np.empty((parts, ROWS, PART), np.uint8),
        np.empty((parts, ROWS), f32),
        lined_up(ROWS * DEPTH * 4).view(f32).reshape(ROWS, DEPTH),
        lined_up(blocks * ROWS * DEPTH).reshape(blocks, ROWS, DEPTH),
        np.empty((blocks, ROWS), f32),
        np.empty((blocks, ROWS), f32),
        np.empty((blocks, ROWS), f32),
        np.zeros((ROWS, heads.distance_offsets.shape[1]), f32),
    )
    for first in range(part * TASK, min((part + 1) * TASK, len(qkv)), ROWS):
        attend_tile(head, first, qkv, heads, scratch, out)


@entry
def attend_heads(qkv: Floats, out: Floats, *heads: Any) -> None:
    in_parallel(read_head, out.shape[1], 1, (qkv, Heads(*heads)))
    in_parallel(attend_task, out.shape[1] * ((len(qkv) + TASK - 1) // TASK), 1, (qkv, Heads(*heads), out))


@entry
def place_distances(weight: Floats, numbers: Numbers, words: Numbers) -> None:
    for output in range(len(weight)):
        for part in range(words.shape[1]):
            block = words[output // LANES, part]
            place_part(weight[output, part * PART :], f32(LOG2_E), output % LANES, numbers, block)


def pack_distances(weight: Floats, bias: Floats, means: Floats) -> Int8Matrix:
    """Pack the layer of `PackedOps.relative_attention`, for queries that lose these (heads, size) means."""
    words, size = aligned(words_shape(weight.shape, PART), np.int32), means.shape[1]
    place_distances(weight, np.empty(PART, np.int8), words)
    offsets = bias + np.einsum("hos,hs->ho", weight.reshape(len(means), -1, size), means).ravel()
    return Int8Matrix(words, (offsets * LOG2_E).astype(f32), np.ones_like(means), -means)


def int8_attention(
    qkv: Floats, heads: int, offsets: Floats | None = None, distances: Int8Matrix | None = None
) -> Floats:
    """Attend: (steps, 3 x channels) -> (steps, channels). `offsets` are added to each step's logits."""
    steps, size, width = len(qkv), qkv.shape[1] // 3 // heads, padded(len(qkv), DEPTH)
    scores, means = np.full((heads, width), UNSEEN, f32), np.zeros((3, heads, size), f32)
    scores[:, :steps] = 0 if offsets is None else offsets * LOG2_E
    keys = recycled(words_shape((heads, width, size), PART), np.int32)
    values = recycled(words_shape((heads, size, width), DEPTH), np.int32)
    out, terms = recycled((padded(steps, ROWS), heads, size), f32), (keys[:0], scores[:0, :0].copy())
    if distances:
        means[0] -= distances.shifts
        terms = distances.words.reshape(heads, -1, *keys.shape[2:]), distances.offsets.reshape(heads, -1)
    attend_heads(qkv.reshape(steps, 3, heads, size), out, means, keys, scores, values, *terms)
    return out[:steps].reshape(steps, -1)
