"""Quick powers of two, and a GELU made of them, for results that are about to be rounded to int8."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import (
    F32,
    I32,
    arrays,
    intrinsic,
    larger,
    load,
    multiply_add,
    on_floats,
    store,
)
from wordclock.backends.numba_internals import cgutils

LEAST_POWER = -40  # of two; its square is still a normal number, and others are slow
ONE = 2**23  # in a float's exponent
# Minimax fits, highest power first.
CORRECTION = 0.2336999, -0.6942114, 1.4570674  # 2 ** (m - 1) / m for m from 1 to 2, to 3.5 parts in 1000
NORMAL_TAIL = -0.0221554, -0.5051861, -1.1279353, -1.0020566  # its log2, which gives a GELU within 0.0002
FLOATS, INTS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)


def floats(value: float) -> Any:
    return FLOATS([float(value)] * LANES)


def ints(value: int) -> Any:
    return INTS([value] * LANES)


def polynomial(builder: Any, x: Any, terms: list[float]) -> Any:
    return reduce(lambda series, term: multiply_add(builder, series, x, term), map(floats, terms))


def power_of_two(builder: Any, exponent: Any, gain: float) -> Any:
    """Return gain * 2 ** x, for the exponent (x + 127) * ONE.

    Read as a float's bits, that is 2 ** x with straight lines between the whole powers.
    """
    bits = builder.fptosi(larger(builder, exponent, floats((127 + LEAST_POWER) * ONE)), INTS)
    mantissa = builder.bitcast(builder.or_(builder.and_(bits, ints(ONE - 1)), ints(127 * ONE)), FLOATS)
    correction = polynomial(builder, mantissa, [gain * term for term in CORRECTION])
    return builder.fmul(builder.bitcast(bits, FLOATS), correction)


@intrinsic
def fast_gelu(_, x):  # type: ignore[no-untyped-def]
    """Apply GELU in place, to within 0.001. The length of x is a multiple of LANES."""
    terms = [term * ONE for term in (*NORMAL_TAIL[:-1], NORMAL_TAIL[-1] + 127)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (array,) = arrays(context, builder, [x], values)
        length = array.nitems
        with cgutils.for_range_slice(builder, length.type(0), length, length.type(LANES)) as (place, _):
            given = load(builder, array.data, place, LANES)
            size = on_floats(builder, "fabs", given)
            tail = power_of_two(builder, polynomial(builder, size, terms), -1)
            store(
                builder,
                multiply_add(builder, size, tail, larger(builder, given, floats(0))),
                array.data,
                place,
            )

    return types.void(x), generate
