"""Quantises one block of floats to the int8 that `int8_tile` multiplies.

VNNI and Arm add up a block in 32 bits. Otherwise sums have to stay in 16 bits. One then takes the first two
or the last two of every four depths, and each such half is scaled to a length of at most LENGTH; by Cauchy
and Schwarz, no sum can overflow.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu.int8_tile import WIDE_SUMS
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
from wordclock.backends.numba_internals import cgutils

LENGTH = 177.0  # rounding adds at most 4 in a block of 128, and 181 squared fits


def full_scale(builder: Any, x: Any) -> Any:
    peak = joined(builder, on_floats(builder, "fabs", x), partial(larger, builder))
    return larger(builder, builder.fmul(peak, F32(1 / 127)), F32(1e-12))


def block_scale(builder: Any, x: Any, signed: bool) -> Any:
    if WIDE_SUMS:
        return full_scale(builder, x)
    most, sizes = partial(larger, builder), on_floats(builder, "fabs", x)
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


def paired_scale(builder: Any, x: Any, signed: bool) -> Any:
    """The second half has to stay within seven bits."""
    whole, paired = halves(builder, on_floats(builder, "fabs", x))
    return full_scale(
        builder,
        larger(builder, whole, builder.fmul(paired, spread(builder, F32(127 / 63), paired.type.count))),
    )


def quantizer(scale_of: Any) -> Any:
    """Return an intrinsic that quantises `depth` values into `out`, and returns their scale.

    They are x, for the terms (x,), or x * y + z, for (x, y, z). An unsigned `out` has 128 for zero.
    """

    def quantize(_, depth, terms, out):  # type: ignore[no-untyped-def]
        count, signed = depth.literal_value, out.dtype.signed

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = *cgutils.unpack_tuple(builder, values[1]), values[2]
            *sources, target = arrays(context, builder, (*terms, out), given)
            block, *others = (load(builder, source.data, 0, count) for source in sources)
            block = multiply_add(builder, block, *others) if others else block
            scale = scale_of(builder, block, signed)
            store_int8(builder, block, scale, signed, target.data)
            return scale

        return types.float32(depth, terms, out), generate

    return intrinsic(prefer_literal=True)(quantize)


quantize_block, quantize_paired = quantizer(block_scale), quantizer(paired_scale)


@intrinsic(prefer_literal=True)
def quantize_difference(_, depth, x, y, out):  # type: ignore[no-untyped-def]
    """Quantise `depth` values of x - y to the whole range of int8, for 32-bit sums. Returns the scale."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        *sources, target = arrays(context, builder, (x, y, out), values[1:])
        block = builder.fsub(*(load(builder, source.data, 0, depth.literal_value) for source in sources))
        scale = full_scale(builder, block)
        store_int8(builder, block, scale, True, target.data)
        return scale

    return types.float32(depth, x, y, out), generate
