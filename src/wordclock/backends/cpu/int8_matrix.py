"""Matrix products in int8, for the encoder's layers. The layouts are described in `int8_tile`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats
from wordclock.backends.cpu.buffers import aligned, recycled
from wordclock.backends.cpu.int8_block import quantize_block
from wordclock.backends.cpu.int8_tile import HEADER, ROWS, VNNI, int8_tile
from wordclock.backends.cpu.matrix import BLOCK_BYTES, SHARE_BYTES, Numbers, padded
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import entry, f32, kernel
from wordclock.backends.cpu.tile import LANES

DEPTH = 128  # of a block
DEEP = 256 if VNNI else DEPTH  # for layers that it divides; half as many sums have to be scaled


class Int8Matrix(NamedTuple):
    words: Numbers
    offsets: Floats
    gains: Floats  # each input is multiplied by its gain, and its shift is added
    shifts: Floats


@kernel
def quantize(terms: Any, out: Numbers) -> f32:
    """Quantise one block, as deep as `out` is long, and return its scale."""
    return quantize_block(DEEP, terms, out) if len(out) == DEEP else quantize_block(DEPTH, terms, out)


@kernel
def place_block(numbers: Numbers, scale: f32, lane: int, block: Numbers) -> None:
    """Write one column's int8 values and their header into a block."""
    words, first, second = numbers.view(np.int32), 0, 0
    for step in range(len(words)):
        block[HEADER + step, lane] = words[step]
        first += numbers[4 * step] + numbers[4 * step + 1]
        second += numbers[4 * step + 2] + numbers[4 * step + 3]
    block[0, lane] = -128 * (first + second) if VNNI else (-128 * first & 0xFFFF) | (-128 * second << 16)
    block[1, lane] = f32(scale).view(np.int32)


@kernel
def fill_panel(columns: Floats, scratch: Numbers, panel: Numbers) -> None:
    """Quantise (LANES, depth) into a panel. `scratch` holds one block."""
    for lane in range(LANES):
        for block in range(len(panel)):
            scale = quantize((columns[lane, block * len(scratch) :],), scratch)
            place_block(scratch, scale, lane, panel[block])


@entry
def fill_panels(columns: Floats, scratch: Numbers, words: Numbers) -> None:
    for panel in range(len(words)):
        fill_panel(columns[panel * LANES :], scratch, words[panel])


def words_shape(shape: tuple[int, ...], depth: int) -> tuple[int, ...]:
    """Return the packed shape of matrices of (..., outputs, inputs), in blocks of this depth."""
    *many, outputs, inputs = shape
    return *many, outputs // LANES, inputs // depth, HEADER + depth // 4, LANES


def pack_int8(weight: Floats, bias: NDArray[Any] | None, centre: Any, gains: Any) -> Int8Matrix:
    """Pack (outputs, inputs). The inputs will lose `centre` and grow by `gains` before they are rounded."""
    columns = np.zeros((padded(len(weight), LANES), weight.shape[1]), f32)
    depth = DEPTH if weight.shape[1] % DEEP else DEEP
    offsets, words = np.zeros(len(columns), f32), aligned(words_shape(columns.shape, depth), np.int32)
    centre, gains = (np.full(weight.shape[1], each, f32) for each in (centre, gains))
    np.divide(weight, gains, out=columns[: len(weight)])
    offsets[: len(weight)] = np.einsum("ij,j", weight, centre) + (0 if bias is None else bias)
    fill_panels(columns, np.empty(depth, np.int8), words)
    return Int8Matrix(words, offsets, gains, -centre * gains)


@kernel
def fill_tile(tile: int, x: Floats, right: Int8Matrix, left: Numbers, scales: Floats) -> None:
    """Quantise one tile of x, repeating the last row for those that are missing."""
    for row in range(ROWS):
        source = x[min(tile * ROWS + row, len(x) - 1)]
        for block in range(left.shape[1]):
            own = slice(block * left.shape[3], None)
            terms = source[own], right.gains[own], right.shifts[own]
            scales[tile, block, row] = quantize(terms, left[tile, block, row])


@kernel
def multiply_task(
    task: int, left: Numbers, scales: Floats, right: Int8Matrix, group: int, out: Floats
) -> None:
    """Multiply one panel with a group of tiles, which stays in a core's cache as the weights stream past."""
    place, panel = divmod(task, len(right.words))
    column = panel * LANES
    for tile in range(place * group, min((place + 1) * group, len(left))):
        words, offsets, corner = right.words[panel], right.offsets[column:], out[tile * ROWS :, column:]
        if left.shape[3] == DEEP:
            int8_tile(DEEP, left[tile], scales[tile], words, offsets, corner)
        else:
            int8_tile(DEPTH, left[tile], scales[tile], words, offsets, corner)


@entry
def multiply_groups(x: Floats, left: Numbers, scales: Floats, group: int, out: Floats, *right: Any) -> None:
    in_parallel(fill_tile, len(left), 8, (x, Int8Matrix(*right), left, scales))
    tasks, share = (len(left) + group - 1) // group * len(right[0]), 1 + SHARE_BYTES // right[0][0].nbytes
    in_parallel(multiply_task, tasks, share, (left, scales, Int8Matrix(*right), group, out))


def multiply_int8(x: Floats, right: Int8Matrix, outputs: int) -> Floats:
    """Multiply: (rows, inputs) -> (rows, outputs)."""
    tiles, blocks = padded(len(x), ROWS) // ROWS, right.words.shape[1]
    left, scales = (
        recycled((tiles, blocks, ROWS, x.shape[1] // blocks), np.uint8),
        np.empty((tiles, blocks, ROWS), f32),
    )
    out = recycled((tiles * ROWS, len(right.offsets)), f32)
    groups = -(-left.nbytes // BLOCK_BYTES)
    multiply_groups(x, left, scales, -(-tiles // groups), out, *right)
    return out[: len(x), :outputs]
