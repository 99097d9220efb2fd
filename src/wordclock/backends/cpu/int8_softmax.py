"""Turns one block of attention scores into int8 weights. Each query has a lane, so no sum crosses lanes."""

from functools import partial
from typing import Any

from numba import types

from wordclock.backends.cpu.fast_math import INTS, ONE, floats, ints, power_of_two
from wordclock.backends.cpu.int8_block import LENGTH
from wordclock.backends.cpu.int8_tile import HEADER, SCALES, WIDE_SUMS, ZERO
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import (
    F32,
    arrays,
    intrinsic,
    larger,
    load,
    multiply_add,
    on_floats,
    row_of,
    store,
    times,
)
from wordclock.backends.numba_internals import cgutils

TOP = 253 if ZERO else 126  # the best score's weight, with room for the error of `power_of_two`


def weigher(builder: Any, best: Any) -> Any:
    """Return a function that generates TOP * 2 ** (x - best)."""
    bias = builder.fmul(builder.fsub(floats(127), best), floats(ONE))
    return lambda x: power_of_two(builder, multiply_add(builder, x, floats(ONE), bias), TOP)


def store_word(builder: Any, four: list[Any], factor: Any, block: Any, step: Any) -> None:
    # From 2 ** 23 on a float has no fraction, so its last byte is the rounded number.
    # The first one's exponent stays in the word's top byte, and the last one's zero makes up for it.
    word = None
    for place, weights in enumerate(four):
        zero = floats(2**23 + (256 - 0x4B) * (place == 3))
        whole = multiply_add(builder, weights, factor, zero) if factor else builder.fadd(weights, zero)
        byte = builder.shl(builder.bitcast(whole, INTS), ints(8 * place))
        word = builder.add(word, byte) if word else byte
    store(builder, word, builder.gep(block, [times(builder, step, LANES)]), HEADER * LANES)


@intrinsic
def weigh_block(_, scores, block, sums, bests):  # type: ignore[no-untyped-def]
    """Write 2 ** (each score less its lane's best), from (steps, LANES), into a block of a right side.

    The steps are a multiple of four. `scores` is used up, and `sums` gets each lane's sum of weights.
    """
    kinds = scores, block, sums, bests

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        scores, block, sums, bests = arrays(context, builder, kinds, values)
        words = builder.udiv(builder.extract_value(scores.shape, 0), cgutils.intp_t(4))
        most = partial(larger, builder)

        def four_at(step: Any) -> tuple[Any, list[Any]]:
            first = builder.gep(scores.data, [times(builder, step, 4 * LANES)])
            return first, [load(builder, first, place * LANES, LANES) for place in range(4)]

        def take_in(join: Any, four: list[Any], total: Any) -> None:
            builder.store(join(builder.load(total), join(join(*four[:2]), join(*four[2:]))), total)

        best = cgutils.alloca_once_value(builder, load(builder, scores.data, 0, LANES))
        with cgutils.for_range(builder, words) as loop:
            take_in(most, four_at(loop.index)[1], best)
        weight_of = weigher(builder, builder.load(best))
        mass, *squares = (cgutils.alloca_once_value(builder, floats(0)) for _ in range(3))
        with cgutils.for_range(builder, words) as loop:
            first, four = four_at(loop.index)
            four = [weight_of(each) for each in four]
            take_in(builder.fadd, four, mass)
            if WIDE_SUMS:
                store_word(builder, four, None, block.data, loop.index)
            else:
                for place, weights in enumerate(four):
                    square = squares[place // 2]
                    builder.store(multiply_add(builder, weights, weights, builder.load(square)), square)
                    store(builder, weights, first, place * LANES)
        scale = floats(1)
        if not WIDE_SUMS:
            length = on_floats(builder, "sqrt", most(*map(builder.load, squares)))
            scale = builder.fmul(most(length, floats(LENGTH)), floats(1 / LENGTH))
            factor = builder.fdiv(floats(1), scale)
            with cgutils.for_range(builder, words) as loop:
                store_word(builder, four_at(loop.index)[1], factor, block.data, loop.index)
        store(builder, scale, block.data, SCALES * LANES)
        store(builder, builder.load(mass), sums.data, 0)
        store(builder, builder.load(best), bests.data, 0)

    return types.void(*kinds), generate


@intrinsic
def join_blocks(_, blocks, sums, bests):  # type: ignore[no-untyped-def]
    """Change the scales of the blocks so that each lane's weights add up to one over all of them."""
    kinds = blocks, sums, bests

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        blocks, sums, bests = arrays(context, builder, kinds, values)
        count = builder.extract_value(blocks.shape, 0)

        def row(array: Any, index: Any) -> Any:
            return load(builder, row_of(builder, array, index), 0, LANES)

        best, mass = (cgutils.alloca_once_value(builder, start) for start in (row(bests, 0), floats(0)))
        with cgutils.for_range(builder, count) as loop:
            builder.store(larger(builder, builder.load(best), row(bests, loop.index)), best)
        weight_of = weigher(builder, builder.load(best))
        with cgutils.for_range(builder, count) as loop:
            share = weight_of(row(bests, loop.index))
            builder.store(multiply_add(builder, row(sums, loop.index), share, builder.load(mass)), mass)
        factor = builder.fdiv(floats(1), builder.load(mass))
        with cgutils.for_range(builder, count) as loop:
            share, block = (
                weight_of(row(bests, loop.index)),
                row_of(builder, blocks, loop.index),
            )
            scale = builder.fmul(load(builder, block, SCALES * LANES, LANES, F32), share)
            store(builder, builder.fmul(scale, factor), block, SCALES * LANES)

    return types.void(*kinds), generate
