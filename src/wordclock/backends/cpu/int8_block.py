"""Quantises one block of floats to the int8 that `int8_tile` multiplies.

VNNI adds up a block in 32 bits. Without it, sums have to stay in 16 bits. One then takes the first two or the
last two of every four depths, and each such half is scaled to a length of at most LENGTH; by Cauchy and
Schwarz, no sum can overflow.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu.int8_tile import ROWS, VNNI
from wordclock.backends.cpu.pointwise import ROUNDER
from wordclock.backends.cpu.vectors import (
    F32,
    I8,
    I32,
    arrays,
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
)
from wordclock.backends.numba_internals import (
    cgutils,
)

LENGTH = 177.0  # rounding adds at most 4 in a block of 128, and 181 squared fits
LEAST_POWER = -40  # of two; its square is still a normal number, and others are slow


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


def store_int8(builder: Any, block: Any, scale: Any, signed: bool, target: Any) -> None:
    # From 2 ** 23 on a float has no fraction, so its last byte is the rounded number.
    count, factor, zero = block.type.count, builder.fdiv(F32(1), scale), F32(2**23 + (256 if signed else 128))
    whole = multiply_add(builder, block, *(spread(builder, v, count) for v in (factor, zero)))
    whole = builder.bitcast(whole, ir.VectorType(I32, count))
    store(builder, builder.trunc(whole, ir.VectorType(I8, count)), target, 0)


@intrinsic(prefer_literal=True)
def quantize_block(_, depth, terms, out):  # type: ignore[no-untyped-def]
    """Quantise `depth` values of x, for the terms (x,), or of x * y + z, for (x, y, z), into `out`.

    The type of `out` says which side it is. Returns the scale.
    """
    count, signed = depth.literal_value, out.dtype.signed

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = *cgutils.unpack_tuple(builder, values[1]), values[2]
        *sources, target = arrays(context, builder, (*terms, out), given)
        block, *others = (load(builder, source.data, 0, count) for source in sources)
        block = multiply_add(builder, block, *others) if others else block
        scale = block_scale(builder, block, signed)
        store_int8(builder, block, scale, signed, target.data)
        return scale

    return types.float32(depth, terms, out), generate


def rough_exp2(builder: Any, x: Any) -> Any:
    """Return 2 ** x for x <= 0, to two parts in a thousand."""

    def all_of(value: float, kind: Any = F32) -> Any:
        return spread(builder, kind(value), x.type.count)

    x = larger(builder, x, all_of(LEAST_POWER))
    rounded = builder.fadd(x, all_of(ROUNDER))
    rest = builder.fsub(x, builder.fsub(rounded, all_of(ROUNDER)))
    whole = builder.shl(builder.bitcast(rounded, ir.VectorType(I32, x.type.count)), all_of(23, I32))
    series = multiply_add(builder, rest, all_of(0.2384289), all_of(0.7034480))
    series = multiply_add(builder, rest, series, all_of(1.0004431))
    return builder.fmul(builder.bitcast(whole, x.type), series)


@intrinsic(prefer_literal=True)
def weigh_block(_, depth, scores, out, scales, sums, bests):  # type: ignore[no-untyped-def]
    """Write 2 ** (each score less its row's best), from (ROWS, depth), into a block of a left side."""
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
            store_int8(builder, weights, scale, False, builder.gep(out, [I32(row * size)]))
            mass = joined(builder, weights, builder.fadd)
            for value, result in zip((scale, mass, top), results, strict=True):
                builder.store(value, builder.gep(result, [I32(row)]))

    return types.void(*arguments), generate
