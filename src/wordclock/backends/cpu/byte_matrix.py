"""Products of bytes with bytes, for the encoder's layers. The layouts are described in `byte_tile`."""

from typing import Any, NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from wordclock.backends.base import Floats
from wordclock.backends.cpu.byte_tile import HEADER, ROWS, byte_tile, quantize_block
from wordclock.backends.cpu.matrix import BLOCK_BYTES, Numbers, padded
from wordclock.backends.cpu.pointwise import f32, kernel, parallel_kernel
from wordclock.backends.cpu.tile import LANES

DEPTH = 128  # of a block


class ByteMatrix(NamedTuple):
    words: Numbers
    offsets: Floats


@kernel
def place_block(numbers: Numbers, scale: f32, lane: int, block: Numbers) -> None:
    """One column's bytes, with their header."""
    words, first, second = numbers.view(np.int32), 0, 0
    for step in range(len(words)):
        block[HEADER + step, lane] = words[step]
        first += numbers[4 * step] + numbers[4 * step + 1]
        second += numbers[4 * step + 2] + numbers[4 * step + 3]
    block[0, lane] = (-128 * first & 0xFFFF) | (-128 * second << 16)
    block[1, lane] = f32(scale).view(np.int32)


@kernel
def fill_panel(columns: Floats, scratch: Numbers, panel: Numbers) -> None:
    """From (LANES, depth)."""
    for lane in range(LANES):
        for block in range(len(panel)):
            scale = quantize_block(DEPTH, columns[lane, block * DEPTH :], scratch)
            place_block(scratch[:DEPTH], scale, lane, panel[block])


@kernel
def fill_tile(rows: Floats, tile: Numbers, scales: Floats) -> None:
    """From up to ROWS rows; the last is repeated for those that are missing."""
    for row in range(ROWS):
        source = rows[min(row, len(rows) - 1)]
        for block in range(len(tile)):
            scales[block, row] = quantize_block(DEPTH, source[block * DEPTH :], tile[block, row])


@parallel_kernel
def fill_panels(columns: Floats, scratch: Numbers, words: Numbers) -> None:
    for panel in prange(len(words)):
        fill_panel(columns[np.intp(panel) * LANES :], scratch[panel], words[panel])


def empty_words(shape: tuple[int, ...], depth: int) -> Numbers:
    """For matrices of (..., outputs, inputs), in blocks of this depth."""
    *many, outputs, inputs = shape
    return np.empty((*many, outputs // LANES, inputs // depth, HEADER + depth // 4, LANES), np.int32)


def pack_bytes(weight: NDArray[Any], bias: NDArray[Any] | None) -> ByteMatrix:
    """From (outputs, inputs)."""
    columns = np.zeros((padded(len(weight), LANES), weight.shape[1]), f32)
    offsets, words = np.zeros(len(columns), f32), empty_words(columns.shape, DEPTH)
    columns[: len(weight)], offsets[: len(weight)] = weight, 0 if bias is None else bias
    fill_panels(columns, np.empty((len(words), DEPTH), np.int8), words)
    return ByteMatrix(words, offsets)


@parallel_kernel
def multiply_groups(
    x: Floats, group: int, left: Numbers, scales: Floats, words: Numbers, offsets: Floats, out: Floats
) -> None:
    """A group of tiles stays in a core's own cache while the weights stream past."""
    for tile in prange(len(left)):
        fill_tile(x[np.intp(tile) * ROWS :], left[tile], scales[tile])
    for task in prange((len(left) + group - 1) // group * len(words)):
        place, panel = divmod(np.intp(task), len(words))
        column, first = panel * LANES, int(place * group)
        for tile in range(first, min(first + group, len(left))):
            corner = out[tile * ROWS :, column:]
            byte_tile(DEPTH, left[tile], scales[tile], words[panel], offsets[column:], corner)


def multiply_bytes(x: Floats, right: ByteMatrix) -> Floats:
    """(rows, inputs) -> (rows, outputs padded to whole panels)."""
    tiles, blocks = padded(len(x), ROWS) // ROWS, x.shape[1] // DEPTH
    left, scales = np.empty((tiles, blocks, ROWS, DEPTH), np.uint8), np.empty((tiles, blocks, ROWS), f32)
    out = np.empty((tiles * ROWS, len(right.offsets)), f32)
    groups = -(-left.nbytes // BLOCK_BYTES)
    multiply_groups(x, -(-tiles // groups), left, scales, *right, out)
    return out[: len(x)]
