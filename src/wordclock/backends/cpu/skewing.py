"""Adds the diagonals of (rows, LANES) to scores: each query's terms for distance begin one row earlier.

One value at a time, that costs as much as the rest of attention. So `skew` moves the lanes within each
group, and `add_skewed` then takes whole groups from different rows.
"""

from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import I32, arrays, intrinsic, load, row_of, store
from wordclock.backends.numba_internals import cgutils

GROUP = 4  # lanes


@intrinsic
def skew(_, terms):  # type: ignore[no-untyped-def]
    """Give each lane, from row GROUP on, the value that lies `lane % GROUP` rows above it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (array,) = arrays(context, builder, [terms], values)
        count = builder.extract_value(array.shape, 0)
        with cgutils.for_range(builder, builder.sub(count, count.type(GROUP))) as loop:
            row = row_of(builder, array, builder.sub(builder.sub(count, count.type(1)), loop.index))
            mixed = load(builder, row, 0, LANES)
            for up in range(1, GROUP):
                places = [lane + LANES * (lane % GROUP == up) for lane in range(LANES)]
                above = load(builder, row, -up * LANES, LANES)
                mixed = builder.shuffle_vector(mixed, above, ir.VectorType(I32, LANES)(places))
            store(builder, mixed, row, 0)

    return types.void(terms), generate


@intrinsic
def add_skewed(_, terms, scores):  # type: ignore[no-untyped-def]
    """Add to scores[step, lane] what was terms[LANES + step - lane, lane] before `skew`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, target = arrays(context, builder, (terms, scores), values)
        with cgutils.for_range(builder, builder.extract_value(target.shape, 0)) as loop:
            given, own = (row_of(builder, each, loop.index) for each in (source, target))
            for lane in range(0, LANES, GROUP):
                added = load(builder, given, (LANES - lane) * LANES + lane, GROUP)
                store(builder, builder.fadd(load(builder, own, lane, GROUP), added), own, lane)

    return types.void(terms, scores), generate
