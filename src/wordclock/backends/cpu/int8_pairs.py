"""Winograd's inner product, which gets two products out of one multiplication and two additions.

    a[x] * b[x] + a[y] * b[y] = (a[x] + b[y]) * (a[y] + b[x]) - a[x] * a[y] - b[x] * b[y]

The last two terms belong to one side each, and are worked out once. Zen 5 has four vector units, of which
only two multiply, so all are busy if half of a block is paired like this: its third quarter with its fourth.
The sums have to fit a byte, which leaves those values seven bits.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from wordclock.backends.cpu.buffers import CACHE_LINE
from wordclock.backends.cpu.int8_x86 import BYTES, INTS, SIDES, VNNI, WORDS, ZERO, add_products
from wordclock.backends.cpu.matrix import Numbers
from wordclock.backends.cpu.pointwise import kernel
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import (
    CPU_FEATURES,
    I32,
    arrays,
    call,
    fetch,
    intrinsic,
    load,
    load_across,
    row_of,
    times,
)
from wordclock.backends.numba_internals import cgutils

HAS_PAIRS = VNNI and {"sse4a", "avx512vp2intersect"} <= CPU_FEATURES  # which only AMD's have, from Zen 5 on
PAIRED_DEPTH = 256  # of a block
QUARTER = PAIRED_DEPTH // 16  # in words of four bytes
X, Y = 2 * QUARTER, 3 * QUARTER  # the first word of each side of the pairs
PARTS, PART_LINES = 11, 12  # a block of a right side has 132 cache lines


def paired_sums(
    builder: Any, left: Any, row_terms: Any, starts: Any, words: Any, height: int
) -> list[list[Any]]:
    """Generate the int32 sums for each row and register, as `int8_x86.block_sums` does."""

    def added(a: Any, b: Any) -> Any:
        return builder.bitcast(builder.add(builder.bitcast(a, BYTES), builder.bitcast(b, BYTES)), INTS)

    begun = [load(builder, starts, first, WORDS) for first in SIDES]
    terms = (load_across(builder, row_terms, row, WORDS, I32) for row in range(height))
    sums = [[cgutils.alloca_once_value(builder, builder.sub(each, term)) for each in begun] for term in terms]
    with cgutils.for_range(builder, cgutils.intp_t(QUARTER)) as loop:
        step, rows = (
            builder.gep(words, [times(builder, loop.index, LANES)]),
            builder.gep(left, [times(builder, loop.index, 4)]),
        )
        places = 0, QUARTER, X, Y
        columns = [[load(builder, step, place * LANES + first, WORDS) for place in places] for first in SIDES]
        for line in range(0, 2 * CACHE_LINE, CACHE_LINE):  # of the left side's next block
            coming = builder.gep(left, [times(builder, loop.index, 2 * CACHE_LINE)])
            fetch(builder, builder.gep(coming, [I32(height * PAIRED_DEPTH + line)]))
        for row, totals in enumerate(sums):
            a = [load_across(builder, rows, row * PAIRED_DEPTH + 4 * place, WORDS, I32) for place in places]
            for total, b in zip(totals, columns, strict=True):
                for sides in (a[0], b[0]), (added(a[2], b[3]), added(a[3], b[2])), (a[1], b[1]):
                    builder.store(add_products(builder, builder.load(total), *sides), total)
    return [[builder.load(total) for total in row] for row in sums]


def fetch_next_panel(builder: Any, panel: Any, block: Any, tile: Any) -> None:
    """Ask for a part of this block in the next panel, which at this speed would otherwise come too late."""
    place = builder.add(block, builder.extract_value(panel.shape, 0))
    part = times(builder, builder.urem(tile, tile.type(PARTS)), PART_LINES * CACHE_LINE)
    first = cgutils.pointer_add(builder, row_of(builder, panel, place), part)
    for line in range(PART_LINES):
        fetch(builder, cgutils.pointer_add(builder, first, line * CACHE_LINE), level=2)


@intrinsic
def row_term(_, block):  # type: ignore[no-untyped-def]
    """Return what the pairs add to each sum of a left side's block, whatever the right side."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (array,), wide = arrays(context, builder, [block], values), ir.VectorType(I32, 4 * QUARTER)
        x, y = (builder.zext(load(builder, array.data, 4 * first, wide.count), wide) for first in (X, Y))
        products = builder.mul(x, builder.sub(y, wide([ZERO] * wide.count)))
        return call(builder, f"llvm.vector.reduce.add.v{wide.count}i32", I32, products)

    return types.int32(block), generate


@kernel
def pair_up(starts: Numbers, words: Numbers) -> None:
    """Turn a finished block of a right side into a paired one."""
    for word in range(QUARTER):
        xs, ys = words[X + word].view(np.int8), words[Y + word].view(np.int8)
        for place in range(len(xs)):
            starts[place // 4] += ys[place] * (ZERO - xs[place])
            xs[place] ^= -ZERO  # so that adding an unsigned byte of the left side gives a signed one
