"""The sums of products on Arm, with `smmla` or `sdot`. Both sides are signed.

The instructions are written as assembly, because LLVM refuses their intrinsics on a core unknown to it.
"""

from itertools import product
from typing import Any

from llvmlite import binding, ir

from wordclock.backends.cpu.vectors import CPU_FEATURES, I8, I16, I32, load, shuffle, store, times, zipped
from wordclock.backends.numba_internals import cgutils

WORDS, LANES = 4, 16  # in a register, and in a panel
SIDES = range(0, LANES, WORDS)
NAME = "smmla" if "i8mm" in CPU_FEATURES else "sdot" if "dotprod" in CPU_FEATURES else ""
WIDE_SUMS, ZERO = True, 0
ROWS = TURNED_ROWS = 4  # their sums take half of the registers
INTS = ir.VectorType(I32, WORDS)
DOT = ".arch_extension dotprod\nsdot $0.4s, $2.16b, $3.4b[{}]"
SPLIT_DEPTH = 8  # the int16 of one register
LARGEST_SPLIT = 127 * 256 + 127  # the largest int16 that is made of two signed bytes

binding.initialize_native_asmparser()


def add_products(builder: Any, text: str, total: Any, a: Any, b: Any) -> None:
    kind = ir.FunctionType(INTS, [INTS] * 3)
    builder.store(builder.asm(kind, text, "=w,0,w,w", [builder.load(total), a, b], False), total)


def add_dots(builder: Any, rows: list[Any], words: Any, sums: list[list[Any]]) -> None:
    """`sdot` multiplies four columns with one word of a row."""
    for step in range(WORDS):
        for place, first in enumerate(SIDES):
            columns = load(builder, words, step * LANES + first, WORDS)
            for row, totals in zip(rows, sums, strict=True):
                add_products(builder, DOT.format(step), totals[place], columns, row)


def add_squares(builder: Any, rows: list[Any], words: Any, sums: list[list[Any]]) -> None:
    """`smmla` multiplies two words of two rows with those of two columns, which gives 2 x 2 sums."""
    text = ".arch_extension i8mm\nsmmla $0.4s, $2.16b, $3.16b"
    pairs = [zipped(builder, rows[top], rows[top + 1], run=2) for top in range(0, len(rows), 2)]
    for half in range(2):
        for place in range(LANES // 2):
            columns = load(builder, words, 2 * half * LANES + place * WORDS, WORDS)
            for number, pair in enumerate(pairs):
                add_products(builder, text, sums[2 * number + place % 2][place // 2], pair[half], columns)


def block_sums(builder: Any, left: Any, starts: Any, words: Any, height: int, depth: int) -> list[list[Any]]:
    """Generate the int32 sums for each row and register."""
    sums = [[cgutils.alloca_once_value(builder, INTS(None)) for _ in SIDES] for _ in range(height)]
    with cgutils.for_range(builder, cgutils.intp_t(depth // 16)) as loop:
        part = builder.gep(left, [times(builder, loop.index, 16)])
        rows = [load(builder, part, row * depth, WORDS, I32) for row in range(height)]
        add = add_squares if NAME == "smmla" else add_dots
        add(builder, rows, builder.gep(words, [times(builder, loop.index, WORDS * LANES)]), sums)
    found = [[builder.load(total) for total in row] for row in sums]
    if NAME == "smmla":
        for upper, lower in zip(found[::2], found[1::2], strict=True):
            for place in range(len(SIDES)):
                upper[place], lower[place] = zipped(builder, upper[place], lower[place], run=2)
    return found


def finish(builder: Any, starts: Any, words: Any, steps: Any) -> None:
    """For `smmla`, put each column's words of two steps side by side."""
    if NAME == "smmla":
        with cgutils.for_range_slice(builder, steps.type(0), steps, steps.type(2)) as (step, _):
            both = builder.gep(words, [times(builder, step, LANES)])
            halves = zipped(builder, load(builder, both, 0, LANES), load(builder, both, LANES, LANES))
            for first, half in zip((0, LANES), halves, strict=True):
                store(builder, half, both, first)


def split_bytes(builder: Any, shorts: Any) -> Any:
    """Return two words of low bytes and two of high ones, all signed, for eight numbers low + 256 * high."""
    carry = shorts.type([128] * SPLIT_DEPTH)
    both = builder.bitcast(builder.xor(builder.add(shorts, carry), carry), ir.VectorType(I8, 16))
    return builder.bitcast(shuffle(builder, both, [*range(0, 16, 2), *range(1, 16, 2)]), INTS)


def split_sums(builder: Any, rows: list[Any], panel: Any, runs: Any) -> list[Any]:
    """Generate LANES sums for each row of int16 with a panel of `tile`, over so many runs of SPLIT_DEPTH.

    Two `sdot` on a number's bytes are several times as fast as Arm's products of int16.
    """
    sums = [[[cgutils.alloca_once_value(builder, INTS(None)) for _ in range(2)] for _ in SIDES] for _ in rows]
    with cgutils.for_range(builder, runs) as loop:
        depth = times(builder, loop.index, SPLIT_DEPTH)
        lefts = [split_bytes(builder, load(builder, row, depth, SPLIT_DEPTH)) for row in rows]
        run = builder.gep(panel, [times(builder, depth, LANES)])
        for word, half in product(range(2), repeat=2):
            pairs = (load(builder, run, (4 * word + 2 * step + half) * LANES, 8, I16) for step in range(2))
            for place, columns in enumerate(zipped(builder, *pairs), 2 * half):
                for (left, own), byte in product(zip(lefts, sums, strict=True), range(2)):
                    add_products(
                        builder,
                        DOT.format(2 * byte + word),
                        own[place][byte],
                        builder.bitcast(columns, INTS),
                        left,
                    )

    def whole(low: Any, high: Any) -> Any:
        return builder.add(builder.load(low), builder.shl(builder.load(high), INTS([8] * WORDS)))

    return [side_by_side(builder, [whole(*each) for each in own]) for own in sums]


def side_by_side(builder: Any, vectors: list[Any]) -> Any:
    if len(vectors) == 1:
        return vectors[0]
    first, second = (
        side_by_side(builder, half) for half in (vectors[: len(vectors) // 2], vectors[len(vectors) // 2 :])
    )
    return builder.shuffle_vector(
        first, second, ir.VectorType(I32, 2 * first.type.count)([*range(2 * first.type.count)])
    )
