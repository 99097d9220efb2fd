"""The vector loops of a product of int8 with int8, which is at least twice as fast as int16 with int8.

Both sides are cut into blocks along their depth, each with its own scale.

The left side is (tiles, blocks, rows, depth) of LEFT, with ZERO for zero, and scales (tiles, blocks, rows).
The right side is (panels, blocks, HEADER + depth / 4, LANES) words of four depths each. Its header holds
what the sums start from, and each column's scale. A right side that is never negative, such as attention's
weights, is unsigned, and then the left side is int8. For a paired product (`int8_pairs`), each block's scales
are followed by the bits of its rows' terms.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from wordclock.backends.cpu import int8_arm, int8_x86
from wordclock.backends.cpu.int8_pairs import fetch_next_panel, paired_sums
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import (
    F32,
    I32,
    arrays,
    call,
    fetch,
    intrinsic,
    load,
    load_across,
    multiply_add,
    row_of,
    store,
    times,
)
from wordclock.backends.numba_internals import IS_ARM, cgutils

instructions: Any = int8_arm if IS_ARM else int8_x86
HAS_INT8, WIDE_SUMS, ZERO = bool(instructions.NAME), instructions.WIDE_SUMS, instructions.ZERO
ROWS, TURNED_ROWS, WORDS = instructions.ROWS, instructions.TURNED_ROWS, instructions.WORDS
LEFT = np.uint8 if ZERO else np.int8
HEADER, SCALES = 2, 1
SIDES = range(0, LANES, WORDS)

Tile = list[list[Any]]  # a value for each row and register


def header_and_words(builder: Any, block: Any, is_signed: bool) -> tuple[Any, Any]:
    return block if is_signed else None, builder.gep(block, [I32(HEADER * LANES)])


@intrinsic
def finish_block(_, block):  # type: ignore[no-untyped-def]
    """Make a block of a right side ready for the tiles, once its words are written."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (array,) = arrays(context, builder, [block], values)
        steps = builder.sub(builder.extract_value(array.shape, 0), cgutils.intp_t(HEADER))
        instructions.finish(builder, *header_and_words(builder, array.data, block.dtype.signed), steps)

    return types.void(block), generate


def add_block(
    builder: Any,
    sides: list[Any],
    is_signed: bool,
    depth: int,
    index: Any,
    totals: Tile,
    is_paired: bool = False,
) -> None:
    """Generate one block's product, and add it to the variables in `totals`."""
    sizes = len(totals) * depth, len(totals) * (1 + is_paired), (HEADER + depth // 4) * LANES
    left, row_scales, block = (
        builder.gep(side.data, [times(builder, index, size)]) for side, size in zip(sides, sizes, strict=True)
    )
    starts, words = header_and_words(builder, block, is_signed)
    if is_paired:
        sums = paired_sums(
            builder, left, builder.gep(row_scales, [I32(len(totals))]), starts, words, len(totals)
        )
    else:
        sums = instructions.block_sums(builder, left, starts, words, len(totals), depth)
    scales = [load(builder, block, SCALES * LANES + first, WORDS, F32) for first in SIDES]
    for row, own in enumerate(totals):
        row_scale = load_across(builder, row_scales, row, WORDS)
        for whole, scale, total in zip(sums[row], scales, own, strict=True):
            part = builder.fmul(builder.sitofp(whole, ir.VectorType(F32, WORDS)), scale)
            builder.store(multiply_add(builder, part, row_scale, builder.load(total)), total)


def store_tile(builder: Any, totals: Tile, rows: list[Any]) -> None:
    for row, own in zip(rows, totals, strict=True):
        for first, total in zip(SIDES, own, strict=True):
            store(builder, builder.load(total), row, first)


@intrinsic(prefer_literal=True)
def int8_tile(_, depth, left, left_scales, right, offsets, adds, out, is_paired):  # type: ignore[no-untyped-def]
    """Multiply ROWS rows with a panel, add each column's offset, and write or add that to `out`'s corner.

    If `out` has fewer rows, the left side must repeat its last one.
    """
    kinds = left, left_scales, right, offsets, out

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *sides, offsets, out = arrays(context, builder, kinds, [*values[1:5], values[6]])
        last = builder.sub(builder.extract_value(out.shape, 0), cgutils.intp_t(1))
        places = [call(builder, "llvm.smin.i64", last.type, last, last.type(row)) for row in range(ROWS)]
        rows = [row_of(builder, out, place) for place in places]
        for row in rows:  # so that their lines are in the cache by the time the sums are done
            for first in range(0, LANES, 16):
                fetch(builder, builder.gep(row, [I32(first)]), to_write=True)
        starts = [load(builder, offsets.data, first, WORDS) for first in SIDES]
        totals = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(sides[2].shape, 0)) as loop:
            if is_paired.literal_value:
                fetch_next_panel(builder, sides[2], loop.index, builder.udiv(last, last.type(ROWS)))
            add_block(builder, sides, True, depth.literal_value, loop.index, totals, is_paired.literal_value)
        with builder.if_then(values[5]):
            for row, own in zip(rows, totals, strict=True):
                for first, total in zip(SIDES, own, strict=True):
                    builder.store(builder.fadd(builder.load(total), load(builder, row, first, WORDS)), total)
        store_tile(builder, totals, rows)

    return types.void(depth, *kinds[:4], types.boolean, out, is_paired), generate


@intrinsic(prefer_literal=True)
def turned_tile(_, depth, left, left_scales, right, offsets, out):  # type: ignore[no-untyped-def]
    """Multiply TURNED_ROWS rows with a panel, add each row's offset, and write that to (rows, LANES)."""
    kinds = left, left_scales, right, offsets, out

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        *sides, offsets, out = arrays(context, builder, kinds, values[1:])
        rows = [builder.gep(out.data, [I32(row * LANES)]) for row in range(TURNED_ROWS)]
        starts = [load_across(builder, offsets.data, row, WORDS) for row in range(TURNED_ROWS)]
        totals = [[cgutils.alloca_once_value(builder, start) for _ in SIDES] for start in starts]
        add = partial(add_block, builder, sides, right.dtype.signed, depth.literal_value)
        add(cgutils.intp_t(0), totals)  # often the only one, and then the totals need no registers meanwhile
        blocks = builder.extract_value(sides[2].shape, 0)
        with cgutils.for_range(builder, blocks, start=cgutils.intp_t(1)) as loop:
            add(loop.index, totals)
        store_tile(builder, totals, rows)

    return types.void(depth, *kinds), generate
