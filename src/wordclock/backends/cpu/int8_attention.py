"""The encoder's attention, with both of its products in int8."""

from typing import Any, NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.cpu.buffers import lined_up, recycled
from wordclock.backends.cpu.int8_block import LEAST_POWER, quantize_block, weigh_block
from wordclock.backends.cpu.int8_matrix import DEPTH, fill_panel, place_block, words_shape
from wordclock.backends.cpu.int8_tile import ROWS, int8_tile
from wordclock.backends.cpu.matrix import Numbers, padded
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import LOG2_E, allocating_kernel, entry, exp, f32, kernel
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import dot, fma, prefetch

SIZE = 64  # of a head; other sizes take the int16 kernels
SHARPNESS = LOG2_E / SIZE**0.5  # makes the scores powers of two
UNSEEN = -1e30  # the score of a step that only fills up a block
TASK = 42 * ROWS  # queries
SAMPLED = 128  # steps that the means are taken from; any centre gives the same result but for rounding
AHEAD = 6  # steps, which lie too far apart for the CPU to foresee


class Heads(NamedTuple):
    """Queries, keys and values lose their means over the steps, which makes the most of int8."""

    means: Floats  # (3, heads, SIZE)
    keys: Numbers
    offsets: Floats  # (heads, steps): with what the queries' mean adds to each key's score
    values: Numbers


@kernel
def subtract(x: Floats, mean: Floats, out: Floats) -> None:
    for i in range(SIZE):
        out[i] = x[i] - mean[i]


@allocating_kernel
def read_head(head: int, qkv: Floats, heads: Heads) -> None:
    means, offsets = heads.means[:, head], heads.offsets[head]
    sample = range(0, len(qkv), 1 + len(qkv) // SAMPLED)
    for step in sample:
        for part in range(3):
            source, mean = qkv[step, part, head], heads.means[part, head]
            for i in range(SIZE):
                mean[i] += source[i] * f32(1 / len(sample))
    row, numbers = np.empty(SIZE, f32), np.empty(DEPTH, np.int8)
    turned = np.empty((SIZE, len(offsets) + LANES), f32)
    for step in range(len(offsets)):
        known = min(step, len(qkv) - 1)
        for part in 1, 2:
            prefetch(qkv[min(step + AHEAD, len(qkv) - 1), part, head], SIZE)
        subtract(qkv[known, 1, head], heads.means[1, head], row)
        offsets[step] += dot(row, heads.means[0, head]) * f32(SHARPNESS)
        scale = quantize_block(SIZE, (row,), numbers) * f32(SHARPNESS)
        place_block(numbers[:SIZE], scale, step % LANES, heads.keys[head, step // LANES, 0])
        for i in range(SIZE):
            turned[i, step] = qkv[known, 2, head, i] - means[2, i]
    for panel in range(SIZE // LANES):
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
def attend_tile(head: int, qkv: Floats, heads: Heads, scratch: Scratch, out: Floats) -> None:
    """Attend from ROWS queries. Each block of steps has its own softmax, so its scores stay in the cache."""
    queries, query_scales, scores, weights, scales, sums, bests = scratch
    keys, offsets, values = heads.keys[head], heads.offsets[head], heads.values[head]
    for i in range(ROWS):
        subtract(qkv[min(i, len(qkv) - 1), 0, head], heads.means[0, head], scores[i])
        query_scales[0, i] = quantize_block(SIZE, (scores[i],), queries[0, i])
        prefetch(qkv[min(i + ROWS, len(qkv) - 1), 0, head], SIZE)
    for block in range(len(weights)):
        for column in range(0, DEPTH, LANES):
            step = block * DEPTH + column
            int8_tile(SIZE, queries, query_scales, keys[step // LANES], offsets[step:], scores[:, column:])
        weigh_block(DEPTH, scores, weights[block], scales[block], sums[block], bests[block])
    join_blocks(scales, sums, bests)
    for panel in range(len(values)):
        means, corner = heads.means[2, head, panel * LANES :], out[:, head, panel * LANES :]
        int8_tile(DEPTH, weights, scales, values[panel], means, corner)


@allocating_kernel
def attend_task(task: int, qkv: Floats, heads: Heads, out: Floats) -> None:
    head, part = divmod(task, (len(qkv) + TASK - 1) // TASK)
    blocks = heads.offsets.shape[1] // DEPTH
    scratch = Scratch(
        np.empty((1, ROWS, SIZE), np.uint8),
        np.empty((1, ROWS), f32),
        lined_up(ROWS * DEPTH * 4).view(f32).reshape(ROWS, DEPTH),
        lined_up(blocks * ROWS * DEPTH).reshape(blocks, ROWS, DEPTH),
        np.empty((blocks, ROWS), f32),
        np.empty((blocks, ROWS), f32),
        np.empty((blocks, ROWS), f32),
    )
    for first in range(part * TASK, min((part + 1) * TASK, len(qkv)), ROWS):
        attend_tile(head, qkv[first:], heads, scratch, out[first:])


@entry
def attend_heads(qkv: Floats, out: Floats, *heads: Any) -> None:
    in_parallel(read_head, out.shape[1], 1, (qkv, Heads(*heads)))
    in_parallel(attend_task, out.shape[1] * ((len(qkv) + TASK - 1) // TASK), 1, (qkv, Heads(*heads), out))


def int8_attention(qkv: Floats, offsets: Floats | None) -> Floats:
    """Attend: (steps, 3 x channels) -> (steps, channels). `offsets` are added to each step's logits."""
    steps, count, width = len(qkv), qkv.shape[1] // 3 // SIZE, padded(len(qkv), DEPTH)
    scores = np.full((count, width), UNSEEN, f32)
    scores[:, :steps] = 0 if offsets is None else offsets * LOG2_E
    keys = recycled(words_shape((count, width, SIZE), SIZE), np.int32)
    values = recycled(words_shape((count, SIZE, width), DEPTH), np.int32)
    out = recycled((padded(steps, ROWS), count, SIZE), f32)
    attend_heads(
        qkv.reshape(steps, 3, count, SIZE), out, np.zeros((3, count, SIZE), f32), keys, scores, values
    )
    return out[:steps].reshape(steps, -1)
