"""The vector loops of a product of bytes with bytes, which an x86 CPU does twice as fast as int16 with bytes.

Both sides are cut into blocks along their depth, each with its own scale. VNNI adds up a block in 32 bits.
Without it, that speed needs sums that stay in 16 bits. One then takes the first two or the last two of every
four depths, and each such half is scaled to a length of at most LENGTH; by Cauchy and Schwarz, no sum can
overflow.

The left side is unsigned, with 128 for zero: (tiles, blocks, ROWS, depth), and scales (tiles, blocks, ROWS).
The right side is (panels, blocks, HEADER + depth / 4, LANES) words of four depths each. Its header holds
what the sums start from, which takes the 128s out again, and each column's scale.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from wordclock.backends.cpu.pointwise import ROUNDER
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
    folded,
    halves,
    intrinsic,
    joined,
    larger,
    load,
    multiply_add,
    on_floats,
    shuffle,
    spread,
    store,
    times,
)

MULTIPLIES_BYTES = "avx2" in CPU_FEATURES
ROWS, HEADER = 6, 2
LENGTH = 177.0  # rounding adds at most 4 in a block of 128, and 181 squared fits
WORDS = LANES // 2  # in a register
SIDES = 0, WORDS  # of a panel
VNNI = bool(CPU_FEATURES & ({"avx512vnni"} if WORDS == 16 else {"avxvnni"}))
ADD_BYTE_FOURS = f"llvm.x86.avx512.vpdpbusd.{32 * WORDS}"
ADD_BYTE_PAIRS, ADD_SHORT_PAIRS = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}[WORDS]
BYTES, SHORTS = ir.VectorType(I8, 4 * WORDS), ir.VectorType(I16, 2 * WORDS)
INTS, FLOATS = ir.VectorType(I32, WORDS), ir.VectorType(F32, WORDS)


def block_scale(builder: Any, x: Any, signed: bool) -> Any:
    most = partial(larger, builder)
    sizes = on_floats(builder, "fabs", x)
    if VNNI:
        return most(builder.fmul(joined(builder, sizes, most), F32(1 / 127)), F32(1e-12))
    if signed:  # two neighbours' products are added with saturation, so 255 times their sum must fit
        pairs = builder.fadd(x, shuffle(builder, x, [place ^ 1 for place in range(x.type.count)]))
        sizes = most(sizes, on_floats(builder, "fabs", pairs))
    low, high = halves(builder, x)
    squares = multiply_add(builder, low, low, builder.fmul(high, high))
    squares = folded(builder, squares, 4, builder.fadd)
    squares = builder.fadd(shuffle(builder, squares, [0, 2]), shuffle(builder, squares, [1, 3]))
    peak, square = (joined(builder, each, most) for each in (sizes, squares))
    length = builder.fmul(on_floats(builder, "sqrt", square), F32(1 / LENGTH))
    return most(most(length, builder.fmul(peak, F32(1 / 127))), F32(1e-12))


def store_bytes(builder: Any, block: Any, scale: Any, signed: bool, target: Any) -> None:
    # From 2 ** 23 on a float has no fraction, so its last byte is the rounded number.
    count, factor, zero = block.type.count, builder.fdiv(F32(1), scale), F32(2**23 + (256 if signed else 128))
    whole = multiply_add(builder, block, *(spread(builder, v, count) for v in (factor, zero)))
    whole = builder.bitcast(whole, ir.VectorType(I32, count))
    store(builder, builder.trunc(whole, ir.VectorType(I8, count)), target, 0)


@intrinsic(prefer_literal=True)
def quantize_block(_, depth, terms, out):  # type: ignore[no-untyped-def]
    """The first `depth` values of x, for the terms (x,), or of x * y + z, for (x, y, z), into `out`.

    The type of `out` says which side it is. Returns the scale.
    """
    count, signed = depth.literal_value, out.dtype.signed

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = *cgutils.unpack_tuple(builder, values[1]), values[2]
        *sources, target = arrays(context, builder, (*terms, out), given)
        block, *others = (load(builder, source.data, 0, count) for source in sources)
        block = multiply_add(builder, block, *others) if others else block
        scale = block_scale(builder, block, signed)
        store_bytes(builder, block, scale, signed, target.data)
        return scale

    return types.float32(depth, terms, out), generate


def rough_exp2(builder: Any, x: Any) -> Any:
    """For x <= 0, to two parts in a thousand. It stops at a size whose square is still a normal number."""

    def all_of(value: float, kind: Any = F32) -> Any:
        return spread(builder, kind(value), x.type.count)

    x = larger(builder, x, all_of(-40))
    rounded = builder.fadd(x, all_of(ROUNDER))
    rest = builder.fsub(x, builder.fsub(rounded, all_of(ROUNDER)))
    whole = builder.shl(builder.bitcast(rounded, ir.VectorType(I32, x.type.count)), all_of(23, I32))
    series = multiply_add(builder, rest, all_of(0.2384289), all_of(0.7034480))
    series = multiply_add(builder, rest, series, all_of(1.0004431))
    return builder.fmul(builder.bitcast(whole, x.type), series)


@intrinsic(prefer_literal=True)
def weigh_block(_, depth, scores, out, scales, sums, bests):  # type: ignore[no-untyped-def]
    """2 to the power of each score less its row's best, from (ROWS, depth) into a block of a left side."""
    arguments, size = (depth, scores, out, scales, sums, bests), depth.literal_value

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        scores, out, *results = (array.data for array in arrays(context, builder, arguments[1:], values[1:]))
        most = partial(larger, builder)
        # Every row's best comes first, so that no row waits for its own.
        tops = [joined(builder, load(builder, scores, row * size, size), most) for row in range(ROWS)]
        for row, top in enumerate(tops):
            block = builder.fsub(load(builder, scores, row * size, size), spread(builder, top, size))
            weights = rough_exp2(builder, block)
            scale = F32(1 / 127) if VNNI else block_scale(builder, weights, False)
            store_bytes(builder, weights, scale, False, builder.gep(out, [I32(row * size)]))
            for value, result in zip(
                (scale, joined(builder, weights, builder.fadd), top), results, strict=True
            ):
                builder.store(value, builder.gep(result, [I32(row)]))

    return types.void(*arguments), generate


def add_products(builder: Any, total: Any, left: Any, right: Any) -> Any:
    if VNNI:
        return call(builder, ADD_BYTE_FOURS, INTS, total, left, right)
    sides = (builder.bitcast(side, BYTES) for side in (left, right))
    return builder.add(total, call(builder, ADD_BYTE_PAIRS, SHORTS, *sides))


def widened(builder: Any, total: Any) -> Any:
    return total if VNNI else call(builder, ADD_SHORT_PAIRS, INTS, total, SHORTS([1] * SHORTS.count))


def block_sums(builder: Any, left: Any, right: Any, depth: int) -> list[list[Any]]:
    """For each row and each of the panel's two registers, in int32."""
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
def byte_tile(_, depth, left, left_scales, right, offsets, out):  # type: ignore[no-untyped-def]
    """One tile of the left side times one panel of the right, plus `offsets`, into the corner of `out`."""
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
