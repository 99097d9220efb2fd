"""Matrices in panels, and products with them.

Weights are int8 with a scale for each output. Activations are int16 with a scale for each row, so that
nothing needs calibrating and outlying channels cost no accuracy.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats
from wordclock.backends.cpu.buffers import recycled
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import entry, f32, kernel, rows_at_once
from wordclock.backends.cpu.tile import INT16_MAX, LANES, TILE_ROWS, tile
from wordclock.backends.cpu.vectors import dot, peak

Numbers = NDArray[Any]  # whole numbers with a scale, or float32 with a scale of 1
INT8_MAX = 127
# The most that the sizes of a row's activations may add up to, if its sums are to fit 32 bits.
ROW_BUDGET = 0.99 * 2**31 / INT8_MAX
BLOCK_BYTES = 200_000  # of activations, to stay in a core's own cache while the weights stream past
SHORT_TILE = TILE_ROWS // 2 + 1  # rows
SHARE_BYTES = 50_000  # of weights, that a thread takes at a time


class Matrix(NamedTuple):
    panels: Numbers
    scales: Floats
    offsets: Floats


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def panel_shape(columns: int, depth: int, dtype: Any) -> tuple[int, int, int, int]:
    together = 2 if dtype == np.int8 else 1
    return padded(columns, LANES) // LANES, padded(depth, 2) // together, LANES, together


def activations_like(panels: Numbers) -> Numbers:
    """Return an empty array that tells a kernel the type of the activations for these panels."""
    return np.empty(0, np.int16 if panels.dtype == np.int8 else f32)


@kernel
def store_scaled(x: Floats, factor: f32, out: Numbers) -> f32:
    """Write x to `out`, times `factor` if that holds whole numbers; return the scale that undoes it."""
    if out.itemsize == 4:
        for i in range(len(x)):
            out[i] = x[i]
        return f32(1)
    for i in range(len(x)):
        out[i] = np.int32(np.rint(x[i] * factor))
    return f32(1) / factor


@kernel
def quantize_row(x: Floats, out: Numbers) -> f32:
    factor = f32(INT8_MAX if out.itemsize == 1 else INT16_MAX) / peak(x)
    if len(x) * INT16_MAX > ROW_BUDGET and out.itemsize == 2:
        factor = min(factor, f32(ROW_BUDGET) / np.sqrt(dot(x, x) * f32(len(x))))
    return store_scaled(x, factor, out)


@kernel
def quantize_task(row: int, x: Floats, out: Numbers, scales: Floats) -> None:
    scales[row] = quantize_row(x[row], out[row])


@entry
def quantize_rows(x: Floats, out: Numbers, scales: Floats) -> None:
    in_parallel(quantize_task, len(x), rows_at_once(x), (x, out, scales))


def pack(weight: Floats, bias: NDArray[Any] | None, dtype: Any) -> Matrix:
    """Pack a weight of (outputs, inputs) into panels."""
    shape = panel_shape(len(weight), weight.shape[1], dtype)
    columns = np.zeros((shape[0] * LANES, shape[1] * shape[3]), dtype)
    scales, offsets = np.zeros((2, len(columns)), f32)
    quantize_rows(weight, columns, scales)
    if bias is not None:
        offsets[: len(bias)] = bias
    if len(weight) > LANES:  # the last panel overlaps the one before, so that products need no padding
        for values in columns, scales, offsets:
            values[-LANES:] = values[len(weight) - LANES : len(weight)].copy()
    steps = columns.view(f"V{shape[3] * columns.itemsize}")  # so that neighbouring depths move as one
    panels = np.ascontiguousarray(steps.reshape(shape[0], LANES, -1).swapaxes(1, 2))
    return Matrix(panels.view(dtype).reshape(shape), scales, offsets)


@kernel
def multiply_panel(
    left: Numbers, scales: Floats, row: int, stop: int, right: Matrix, panel: int, depth: int, out: Floats
) -> None:
    """The last rows take one tile, even if it has rows to spare: a second would wait for the panel again."""
    panels, gains, offsets = right
    while stop - row > SHORT_TILE:
        tile(TILE_ROWS, left, scales, row, panels, gains, offsets, panel, depth, out, stop)
        row += TILE_ROWS
    if stop - row > 2:
        tile(SHORT_TILE, left, scales, row, panels, gains, offsets, panel, depth, out, stop)
    elif stop - row == 2:
        tile(2, left, scales, row, panels, gains, offsets, panel, depth, out, stop)
    elif stop - row == 1:
        tile(1, left, scales, row, panels, gains, offsets, panel, depth, out, stop)


@kernel
def multiply_task(task: int, left: Numbers, scales: Floats, right: Matrix, block: int, out: Floats) -> None:
    place, panel = divmod(task, len(right.panels))
    stop = min((place + 1) * block, len(left))
    multiply_panel(left, scales, place * block, stop, right, panel, left.shape[1], out)


@entry
def multiply_blocks(x: Floats, left: Numbers, scales: Floats, block: int, out: Floats, *right: Any) -> None:
    in_parallel(quantize_task, len(x), rows_at_once(x), (x, left, scales))
    tasks, share = (len(x) + block - 1) // block * len(right[0]), 1 + SHARE_BYTES // right[0][0].nbytes
    in_parallel(multiply_task, tasks, share, (left, scales, Matrix(*right), block, out))


def multiply(x: Floats, right: Matrix, outputs: int) -> Floats:
    """Multiply: (rows, inputs) -> (rows, outputs)."""
    (rows, depth), dtype = x.shape, activations_like(right.panels).dtype
    left = (np.zeros if depth % 2 else np.empty)((rows, padded(depth, 2)), dtype)
    scales, out = np.empty(rows, f32), recycled((rows, max(outputs, LANES)), f32)
    blocks = -(-left.nbytes // BLOCK_BYTES)
    multiply_blocks(x, left, scales, padded(-(-rows // blocks), TILE_ROWS), out, *right)
    return out[:, :outputs]
