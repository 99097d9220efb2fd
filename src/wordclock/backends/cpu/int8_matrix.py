"""Matrix products in int8, for the encoder's layers. The layouts are described in `int8_tile`."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from wordclock.backends.base import Floats
from wordclock.backends.cpu.buffers import aligned, lined_up, recycled
from wordclock.backends.cpu.fast_math import fast_gelu
from wordclock.backends.cpu.int8_block import quantize_block, quantize_paired
from wordclock.backends.cpu.int8_pairs import HAS_PAIRS, PAIRED_DEPTH, pair_up, row_term
from wordclock.backends.cpu.int8_tile import HEADER, LEFT, ROWS, SCALES, WIDE_SUMS, finish_block, int8_tile
from wordclock.backends.cpu.matrix import BLOCK_BYTES, SHARE_BYTES, Numbers, padded
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, f32, kernel, normalize, silu_row
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import transpose

DEPTH = 128  # of a block
DEEP = 256 if WIDE_SUMS else DEPTH  # for layers that it divides; half as many sums have to be scaled
# Inputs and outputs. Pairs move the token probabilities of turbo a tenth further from float32's, but those of
# base and small twice as far.
NARROWEST_PAIRED = 1024
NO_NORM = np.empty(0, f32)


class Int8Matrix(NamedTuple):
    words: Numbers
    offsets: Floats
    gains: Floats  # each input is multiplied by its gain, and its shift is added
    shifts: Floats


class Left(NamedTuple):
    """A layer's inputs, quantised. The last row is repeated to fill the last tile."""

    values: Numbers
    scales: Floats
    rows: int


@register_jitable
def is_paired(words: Numbers) -> bool:
    """Return whether a matrix is multiplied as `int8_pairs` describes."""
    depth = 4 * (words.shape[2] - HEADER)
    return (
        HAS_PAIRS
        and depth == PAIRED_DEPTH
        and min(len(words) * LANES, words.shape[1] * depth) >= NARROWEST_PAIRED
    )


@kernel
def quantize(terms: Any, out: Numbers, paired: bool) -> f32:
    """Quantise one block, as deep as `out` is long, and return its scale."""
    if HAS_PAIRS and paired:
        return quantize_paired(PAIRED_DEPTH, terms, out)
    return quantize_block(DEEP, terms, out) if len(out) == DEEP else quantize_block(DEPTH, terms, out)


@kernel
def place_block(numbers: Numbers, block: Numbers) -> None:
    """Write (LANES, depth) int8 values into a block."""
    transpose(numbers.view(np.int32), block[HEADER:])
    finish_block(block)


@entry
def fill_panels(columns: Floats, numbers: Numbers, words: Numbers) -> None:
    """`numbers` is room for one block, (LANES, depth)."""
    for panel in range(len(words)):
        for place in range(words.shape[1]):
            block = words[panel, place]
            for lane in range(LANES):
                column = columns[panel * LANES + lane, place * numbers.shape[1] :]
                block[SCALES, lane] = f32(quantize((column,), numbers[lane], is_paired(words))).view(np.int32)
            place_block(numbers, block)
            if HAS_PAIRS and is_paired(words):
                pair_up(block[0], block[HEADER:])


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
    fill_panels(columns, np.empty((LANES, depth), np.int8), words)
    return Int8Matrix(words, offsets, gains, -centre * gains)


def empty_left(rows: int, right: Int8Matrix) -> Left:
    shape = padded(rows, ROWS) // ROWS, right.words.shape[1], ROWS
    scales = np.empty((*shape[:2], ROWS * (1 + is_paired(right.words))), f32)
    return Left(recycled((*shape, len(right.gains) // shape[1]), LEFT), scales, rows)


@kernel
def place_inputs(x: Floats, right: Int8Matrix, tile: int, block: int, row: int, left: Left) -> None:
    """Quantise one row's block from the start of x."""
    own = slice(block * left.values.shape[3], None)
    terms = x, right.gains[own], right.shifts[own]
    numbers, paired = left.values[tile, block, row], left.scales.shape[2] > ROWS
    left.scales[tile, block, row] = quantize(terms, numbers, paired)
    if HAS_PAIRS and paired:
        left.scales[tile, block, ROWS + row] = np.int32(row_term(numbers)).view(f32)


@allocating_kernel
def fill_tile(tile: int, x: Floats, gain: Floats, bias: Floats, right: Int8Matrix, left: Left) -> None:
    normed = np.empty(len(gain), f32)
    for row in range(ROWS):
        source = x[min(tile * ROWS + row, len(x) - 1)]
        if len(gain):
            normalize(source, gain, bias, normed)
            source = normed
        for block in range(left.values.shape[1]):
            place_inputs(source[block * left.values.shape[3] :], right, tile, block, row, left)


@entry
def fill_tiles(x: Floats, gain: Floats, bias: Floats, right: Any, left: Any) -> None:
    in_parallel(fill_tile, len(left[0]), 8, (x, gain, bias, Int8Matrix(*right), Left(*left)))


def quantized(x: Floats, right: Int8Matrix, gain: Floats = NO_NORM, bias: Floats = NO_NORM) -> Left:
    """Quantise (rows, inputs) for a matrix, after a layer norm if its gain and bias are given."""
    left = empty_left(len(x), right)
    fill_tiles(x, gain, bias, tuple(right), tuple(left))
    return left


def group_size(left: Left) -> int:
    """Return how many tiles stay in a core's cache as the weights stream past."""
    room = BLOCK_BYTES * (2 if HAS_PAIRS else 1)  # such a CPU has 1 MB
    return -(-len(left.values) // -(-left.values.nbytes // room))


@kernel
def multiply_panel(left: Left, first: int, right: Int8Matrix, panel: int, adds: bool, out: Floats) -> None:
    """Fill the corner of `out`, down to its last row, from the tile `first` on."""
    words, offsets = right.words[panel], right.offsets[panel * LANES :]
    for row in range(0, len(out), ROWS):
        values, scales = left.values[first + row // ROWS], left.scales[first + row // ROWS]
        if HAS_PAIRS and left.scales.shape[2] > ROWS:
            int8_tile(DEEP, values, scales, words, offsets, adds, out[row:], HAS_PAIRS)
        elif left.values.shape[3] == DEEP:
            int8_tile(DEEP, values, scales, words, offsets, adds, out[row:], False)
        else:
            int8_tile(DEPTH, values, scales, words, offsets, adds, out[row:], False)


@kernel
def multiply_task(task: int, left: Left, right: Int8Matrix, group: int, adds: bool, out: Floats) -> None:
    place, panel = divmod(task, len(right.words))
    part, column = divmod(panel * LANES, out.shape[2])
    corner = out[part, place * group * ROWS : min((place + 1) * group * ROWS, left.rows), column:]
    multiply_panel(left, place * group, right, panel, adds, corner)


@entry
def multiply_groups(left: Any, right: Any, group: int, adds: bool, out: Floats) -> None:
    tasks, share = (len(left[0]) + group - 1) // group * len(right[0]), 1 + SHARE_BYTES // right[0][0].nbytes
    in_parallel(multiply_task, tasks, share, (Left(*left), Int8Matrix(*right), group, adds, out))


def product(left: Left, right: Int8Matrix, width: int) -> Floats:
    """Return (rows, parts, width) outputs. Each part lies together, so attention reads a head in one run."""
    shape = len(right.offsets) // width, left.rows + 1, width  # see `by_heads` for the spare row
    out = recycled(shape, f32)
    multiply_groups(tuple(left), tuple(right), group_size(left), False, out)
    return out[:, :-1].swapaxes(0, 1)


def add_product(left: Left, right: Int8Matrix, out: Floats) -> None:
    """Add to (rows, outputs), where the outputs fill whole panels."""
    multiply_groups(tuple(left), tuple(right), group_size(left), True, out[None])


def multiply_int8(x: Floats, right: Int8Matrix, outputs: int) -> Floats:
    """Multiply: (rows, inputs) -> (rows, outputs)."""
    return product(quantized(x, right), right, len(right.offsets))[:, 0, :outputs]


@allocating_kernel
def activated_task(
    task: int, left: Left, right: Int8Matrix, group: int, is_silu: bool, following: Int8Matrix, out: Left
) -> None:
    """Make one block of the following layer's inputs, for a group of tiles."""
    (place, block), depth = divmod(task, out.values.shape[1]), out.values.shape[3]
    rows = min(group, len(left.values) - place * group) * ROWS
    hidden = lined_up(rows * depth * 4).view(f32).reshape(rows, depth)
    for column in range(0, depth, LANES):
        multiply_panel(
            left, place * group, right, (block * depth + column) // LANES, False, hidden[:, column:]
        )
    for row in range(rows):
        if is_silu:
            silu_row(row, hidden)
        else:
            fast_gelu(hidden[row])
        place_inputs(hidden[row], following, place * group + row // ROWS, block, row % ROWS, out)


@entry
def activated_groups(left: Any, right: Any, group: int, is_silu: bool, following: Any, out: Any) -> None:
    tasks = (len(left[0]) + group - 1) // group * out[0].shape[1]
    arguments = Left(*left), Int8Matrix(*right), group, is_silu, Int8Matrix(*following), Left(*out)
    in_parallel(activated_task, tasks, 1, arguments)


def activated_product(left: Left, right: Int8Matrix, is_silu: bool, following: Int8Matrix) -> Left:
    """Multiply, apply SiLU or GELU, and quantise the result for the following layer."""
    out = empty_left(left.rows, following)
    activated_groups(tuple(left), tuple(right), group_size(left), is_silu, tuple(following), tuple(out))
    return out
