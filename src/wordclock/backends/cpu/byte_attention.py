"""The encoder's attention, with both of its products in bytes."""

from typing import Any, NamedTuple

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.cpu.byte_matrix import DEPTH, empty_words, fill_panel, place_block
from wordclock.backends.cpu.byte_tile import ROWS, byte_tile, quantize_block
from wordclock.backends.cpu.matrix import Numbers, aligned, padded
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import (
    LOG2_E,
    allocating_kernel,
    entry,
    f32,
    kernel,
    rough_exp2,
)
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import dot, largest, total

SIZE = 64  # of a head, in every published Whisper
SHARPNESS = LOG2_E / SIZE**0.5  # makes the scores powers of two
UNSEEN = -1e30  # the score of a step that only fills up a block
TASK = 42 * ROWS  # queries


class Heads(NamedTuple):
    """Queries, keys and values lose their means over the steps, which makes the most of a byte."""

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
    for step in range(len(qkv)):
        for part in range(3):
            source, mean = qkv[step, part, head], heads.means[part, head]
            for i in range(SIZE):
                mean[i] += source[i] * f32(1 / len(qkv))
    row, numbers = np.empty(SIZE, f32), np.empty(DEPTH, np.int8)
    turned = np.empty((SIZE, len(offsets) + LANES), f32)
    for step in range(len(offsets)):
        known = min(step, len(qkv) - 1)
        subtract(qkv[known, 1, head], heads.means[1, head], row)
        offsets[step] += dot(row, heads.means[0, head]) * f32(SHARPNESS)
        scale = quantize_block(SIZE, (row,), numbers) * f32(SHARPNESS)
        place_block(numbers[:SIZE], scale, step % LANES, heads.keys[head, step // LANES, 0])
        for i in range(SIZE):
            turned[i, step] = qkv[known, 2, head, i] - means[2, i]
    for panel in range(SIZE // LANES):
        fill_panel(turned[panel * LANES :], numbers, heads.values[head, panel])


@kernel
def weigh(scores: Floats) -> f32:
    """A softmax in place, but for its divisor, which is returned."""
    best = largest(scores)
    for i in range(len(scores)):
        scores[i] = rough_exp2(scores[i] - best)
    return total(scores)


@allocating_kernel
def attend_task(task: int, qkv: Floats, heads: Heads, out: Floats) -> None:
    head, part = divmod(task, (len(qkv) + TASK - 1) // TASK)
    keys, offsets, values = heads.keys[head], heads.offsets[head], heads.values[head]
    width, blocks = len(offsets), len(offsets) // DEPTH
    row, scales = np.empty(SIZE, f32), np.empty((blocks, ROWS), f32)
    queries, weights = np.empty((1, ROWS, SIZE), np.uint8), np.empty((blocks, ROWS, DEPTH), np.uint8)
    scores = np.empty((ROWS, width + LANES), f32)  # not a multiple of the cache's ways apart
    for first in range(part * TASK, min((part + 1) * TASK, len(qkv)), ROWS):
        for i in range(ROWS):
            subtract(qkv[min(first + i, len(qkv) - 1), 0, head], heads.means[0, head], row)
            scales[0, i] = quantize_block(SIZE, (row,), queries[0, i])
        for panel in range(len(keys)):
            byte_tile(
                SIZE, queries, scales, keys[panel], offsets[panel * LANES :], scores[:, panel * LANES :]
            )
        for i in range(ROWS):
            share = f32(1) / weigh(scores[i, :width])
            for block in range(blocks):
                scales[block, i] = share * quantize_block(
                    DEPTH, (scores[i, block * DEPTH :],), weights[block, i]
                )
        for panel in range(len(values)):
            means, corner = heads.means[2, head, panel * LANES :], out[first:, head, panel * LANES :]
            byte_tile(DEPTH, weights, scales, values[panel], means, corner)


@entry
def attend_heads(qkv: Floats, out: Floats, *heads: Any) -> None:
    in_parallel(read_head, out.shape[1], 1, (qkv, Heads(*heads)))
    in_parallel(attend_task, out.shape[1] * ((len(qkv) + TASK - 1) // TASK), 1, (qkv, Heads(*heads), out))


def byte_attention(qkv: Floats, offsets: Floats | None) -> Floats:
    """(steps, 3 x channels) -> (steps, channels). `offsets` are added to each step's logits."""
    steps, count, width = len(qkv), qkv.shape[1] // 3 // SIZE, padded(len(qkv), DEPTH)
    scores = np.full((count, width), UNSEEN, f32)
    scores[:, :steps] = 0 if offsets is None else offsets * LOG2_E
    keys, values = empty_words((count, width, SIZE), SIZE), empty_words((count, SIZE, width), DEPTH)
    out = aligned((padded(steps, ROWS), count, SIZE), f32)
    attend_heads(
        qkv.reshape(steps, 3, count, SIZE), out, np.zeros((3, count, SIZE), f32), keys, scores, values
    )
    return out[:steps].reshape(steps, -1)
