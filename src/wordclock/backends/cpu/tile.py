"""The vector loop of a matrix product in float32, or of int16 with int8, in portable LLVM instructions.

The right-hand matrix is stored in panels, (columns / LANES, depth / n, LANES, n). With int16 times int8,
n is 2: a load holds two neighbouring depths of LANES columns, which is what a CPU's instruction for
multiplying and adding pairs takes. With float32, n is 1.
"""

from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu import int8_arm
from wordclock.backends.cpu.vectors import (
    CPU_FEATURES,
    F32,
    I32,
    arrays,
    call,
    fetch,
    intrinsic,
    load,
    load_across,
    multiply_add,
    shuffle,
    store,
    times,
)
from wordclock.backends.numba_internals import IS_ARM, cgutils

# A tile is two registers wide, and as tall as the remaining registers allow.
LANES, TILE_ROWS = (32, 8) if "avx512bw" in CPU_FEATURES else (16, 3 if IS_ARM else 4)
SPLITS = bool(int8_arm.NAME)
INT16_MAX = int8_arm.LARGEST_SPLIT if SPLITS else 32767
AHEAD = 4096  # bytes of a panel to ask for early; the CPU by itself stops at the end of each page


def add_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """Generate total[i] + left . right[i], for the n depths that `left` holds."""
    left = shuffle(builder, left, [*range(left.type.count)] * LANES)
    if total.type.element == F32:
        return multiply_add(builder, left, right, total)
    wide = ir.VectorType(I32, 2 * LANES)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    evens, odds = (shuffle(builder, products, range(first, 2 * LANES, 2)) for first in (0, 1))
    return builder.add(total, builder.add(evens, odds))


@intrinsic(prefer_literal=True)
def tile(  # type: ignore[no-untyped-def]
    _, height, left, left_scales, row, panels, scales, offsets, panel, depth, out, stop
):
    """Fill `height` rows of one panel of `out`, from `row` on, with left @ panels, scaled and offset.

    The arrays are contiguous. `height` is a constant and `depth` is even. A panel that would reach past the
    last column of `out` ends there instead, and rows from `stop` on are the one before it again.
    """
    arguments = height, left, left_scales, row, panels, scales, offsets, panel, depth, out, stop
    rows = range(height.literal_value)
    number, n = (F32, 1) if left.dtype == types.float32 else (I32, 2)
    sums_type = ir.VectorType(number, LANES)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def side(of: Any, axis: int) -> Any:
            return builder.extract_value(of.shape, axis)

        kinds, given = ([each[i] for i in (1, 2, 4, 5, 6, 9)] for each in (arguments, values))
        left, left_scales, panels, scales, offsets, out = arrays(context, builder, kinds, given)
        row, panel, depth, stop = (
            context.cast(builder, values[i], arguments[i], types.intp) for i in (3, 7, 8, 10)
        )
        bottom = builder.sub(stop, stop.type(1))
        indices = [
            call(builder, "llvm.smin.i64", row.type, builder.add(row, row.type(i)), bottom) for i in rows
        ]
        starts = [builder.gep(left.data, [builder.mul(index, side(left, 1))]) for index in indices]
        column = times(builder, panel, LANES)
        first = builder.gep(panels.data, [builder.mul(column, times(builder, side(panels, 1), n))])

        begun, done = [sums_type(None) for _ in rows], depth.type(0)
        if SPLITS and number == I32:
            runs = builder.udiv(depth, depth.type(int8_arm.SPLIT_DEPTH))
            begun, done = (
                int8_arm.split_sums(builder, starts, first, runs),
                times(builder, runs, int8_arm.SPLIT_DEPTH // n),
            )
        sums = [cgutils.alloca_once_value(builder, each) for each in begun]
        with cgutils.for_range(builder, builder.udiv(depth, depth.type(n)), start=done) as loop:
            step = builder.gep(first, [times(builder, loop.index, n * LANES)])
            fetch(builder, cgutils.pointer_add(builder, step, AHEAD))
            right = load(builder, step, 0, n * LANES)
            for start, total in zip(starts, sums, strict=True):
                part = load(builder, start, times(builder, loop.index, n), n)
                builder.store(add_products(builder, builder.load(total), part, right), total)

        scale, offset = load(builder, scales.data, column, LANES), load(builder, offsets.data, column, LANES)
        last = builder.sub(side(out, 1), column.type(LANES))
        place = builder.select(builder.icmp_signed("<", column, last), column, last)
        for index, total in zip(indices, map(builder.load, sums), strict=True):
            if number == I32:
                total = builder.sitofp(total, scale.type)
            row_scale = load_across(builder, left_scales.data, index, LANES)
            result = multiply_add(builder, builder.fmul(total, row_scale), scale, offset)
            store(builder, result, out.data, builder.add(builder.mul(index, side(out, 1)), place))

    return types.void(*arguments), generate
