"""The int8 sums of one block on x86, whose instructions take one unsigned and one signed side."""

from typing import Any

from llvmlite import ir

from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import (
    CPU_FEATURES,
    I8,
    I16,
    I32,
    call,
    load,
    load_across,
    store,
    times,
)
from wordclock.backends.numba_internals import cgutils

WORDS = LANES // 2  # in a register
SIDES = 0, WORDS  # of a panel
VNNI = bool(CPU_FEATURES & ({"avx512vnni"} if WORDS == 16 else {"avxvnni"}))
NAME = "vnni" if VNNI else "avx2" if "avx2" in CPU_FEATURES else ""
WIDE_SUMS, ZERO = VNNI, 128
ROWS, TURNED_ROWS = (8, 8) if WORDS == 16 else (6, 4)  # AVX-512 has 32 registers, and AVX2 has 16

INT8_DOT = f"llvm.x86.avx512.vpdpbusd.{32 * WORDS}"
ADD_BYTE_PAIRS, ADD_SHORT_PAIRS = {
    8: ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"),
    16: ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512"),
}[WORDS]
BYTES, SHORTS, INTS = ir.VectorType(I8, 4 * WORDS), ir.VectorType(I16, 2 * WORDS), ir.VectorType(I32, WORDS)
SUMS = INTS if VNNI else SHORTS


def add_products(builder: Any, total: Any, unsigned: Any, signed: Any) -> Any:
    if VNNI:
        return call(builder, INT8_DOT, INTS, total, unsigned, signed)
    sides = (builder.bitcast(side, BYTES) for side in (unsigned, signed))
    return builder.add(total, call(builder, ADD_BYTE_PAIRS, SHORTS, *sides))


def widened(builder: Any, total: Any) -> Any:
    return total if VNNI else call(builder, ADD_SHORT_PAIRS, INTS, total, SHORTS([1] * SHORTS.count))


def block_sums(builder: Any, left: Any, starts: Any, words: Any, height: int, depth: int) -> list[list[Any]]:
    """Generate the int32 sums for each row and register. Without `starts`, the right is the unsigned side."""
    begun = [
        builder.bitcast(load(builder, starts, at, WORDS), SUMS) if starts else SUMS(None) for at in SIDES
    ]
    sums = [[cgutils.alloca_once_value(builder, start) for start in begun] for _ in range(height)]
    with cgutils.for_range(builder, cgutils.intp_t(depth // 4)) as loop:
        step = builder.gep(words, [times(builder, loop.index, LANES)])
        columns = [load(builder, step, first, WORDS) for first in SIDES]
        rows = builder.gep(left, [times(builder, loop.index, 4)])
        for row, totals in enumerate(sums):
            word = load_across(builder, rows, row * depth, WORDS, I32)
            for total, column in zip(totals, columns, strict=True):
                sides = (word, column) if starts else (column, word)
                builder.store(add_products(builder, builder.load(total), *sides), total)
    return [[widened(builder, builder.load(total)) for total in row] for row in sums]


def finish(builder: Any, starts: Any, words: Any, steps: Any) -> None:
    """Fill `starts` with what takes the left side's zero out of the sums again."""
    if not starts:
        return
    zeros = builder.bitcast(BYTES([-ZERO] * BYTES.count), INTS)
    for first in SIDES:
        total = cgutils.alloca_once_value(builder, SUMS(None))
        with cgutils.for_range(builder, steps) as loop:
            column = load(builder, builder.gep(words, [times(builder, loop.index, LANES)]), first, WORDS)
            builder.store(add_products(builder, builder.load(total), zeros, column), total)
        store(builder, builder.sub(SUMS(None), builder.load(total)), starts, first)
