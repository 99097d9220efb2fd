"""The vector loops of a product of int8 with int8, which an x86 CPU does twice as fast as int16 with int8.

Both sides are cut into blocks along their depth, each with its own scale.

The left side is unsigned, with 128 for zero: (tiles, blocks, ROWS, depth), and scales (tiles, blocks, ROWS).
The right side is (panels, blocks, HEADER + depth / 4, LANES) words of four depths each. Its header holds
what the sums start from, which takes the 128s out again, and each column's scale.
"""

from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import (
    CPU_FEATURES,
    F32,
    I8,
    I16,
    I32,
    arrays,
    call,
    fetch,
    intrinsic,
    load,
    multiply_add,
    shuffle,
    store,
    times,
)
from wordclock.backends.numba_internals import (
    cgutils,
)

HAS_INT8 = "avx2" in CPU_FEATURES
ROWS, HEADER = 6, 2
WORDS = LANES // 2  # in a register
SIDES = 0, WORDS  # of a panel
VNNI = bool(CPU_FEATURES & ({"avx512vnni"} if WORDS == 16 else {"avxvnni"}))
INT8_DOT = f"llvm.x86.avx512.vpdpbusd.{32 * WORDS}"
ADD_BYTE_PAIRS, ADD_SHORT_PAIRS = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}[WORDS]
BYTES, SHORTS = ir.VectorType(I8, 4 * WORDS), ir.VectorType(I16, 2 * WORDS)
INTS, FLOATS = ir.VectorType(I32, WORDS), ir.VectorType(F32, WORDS)


def add_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    if VNNI:
        return call(builder, INT8_DOT, INTS, total, left, right)
    sides = (builder.bitcast(side, BYTES) for side in (left, right))
    return builder.add(total, call(builder, ADD_BYTE_PAIRS, SHORTS, *sides))


def widened(builder: Any, total: Any) -> Any:
    return total if VNNI else call(builder, ADD_SHORT_PAIRS, INTS, total, SHORTS([1] * SHORTS.count))


def block_sums(builder: Any, left: Any, right: Any, depth: int) -> list[list[Any]]:
    """Generate one block's int32 sums, for each row and each of the panel's two registers."""
    starts = [
        builder.bitcast(load(builder, right, first, WORDS), INTS if VNNI else SHORTS) for first in SIDES
    ]
    sums = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in range(ROWS)]
    with cgutils.for_range(builder, cgutils.intp_t(depth // 4)) as loop:
        step = builder.gep(right, [times(builder, loop.index, LANES)])
        columns = [load(builder, step, HEADER * LANES + first, WORDS) for first in SIDES]
        words = builder.gep(left, [times(builder, loop.index, 4)])
        for row, totals in enumerate(sums):
            word = shuffle(builder, load(builder, words, row * depth, 1, I32), [0] * WORDS)
            for total, column in zip(totals, columns, strict=True):
                builder.store(add_products(builder, builder.load(total), word, column), total)
    return [[widened(builder, builder.load(total)) for total in row] for row in sums]


@intrinsic(prefer_literal=True)
def int8_tile(_, depth, left, left_scales, right, offsets, out):  # type: ignore[no-untyped-def]
    """Write a tile of the left side times a panel of the right, plus `offsets`, to the corner of `out`."""
    arguments, size = (depth, left, left_scales, right, offsets, out), depth.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, left_scales, right, offsets, out = arrays(context, builder, arguments[1:], values[1:])
        row_bytes = builder.extract_value(out.strides, 0)
        rows = [cgutils.pointer_add(builder, out.data, times(builder, row_bytes, i)) for i in range(ROWS)]
        for row in rows:  # so that their lines are in the cache by the time the sums are done
            for first in range(0, LANES, 16):
                fetch(builder, builder.gep(row, [I32(first)]), to_write=True)
        starts = [load(builder, offsets.data, first, WORDS) for first in SIDES]
        totals = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:

            def block_of(array: Any, elements: int) -> Any:
                return builder.gep(array.data, [times(builder, loop.index, elements)])

            panel = block_of(right, (HEADER + size // 4) * LANES)
            sums = block_sums(builder, block_of(left, ROWS * size), panel, size)
            scales = [load(builder, panel, LANES + first, WORDS, F32) for first in SIDES]
            for place in range(ROWS):
                row_scale = shuffle(
                    builder, load(builder, block_of(left_scales, ROWS), place, 1), [0] * WORDS
                )
                for whole, scale, total in zip(sums[place], scales, totals[place], strict=True):
                    part = builder.fmul(builder.sitofp(whole, FLOATS), scale)
                    builder.store(multiply_add(builder, part, row_scale, builder.load(total)), total)
        for row, own in zip(rows, totals, strict=True):
            for first, total in zip(SIDES, own, strict=True):
                store(builder, builder.load(total), row, first)

    return types.void(*arguments), generate
