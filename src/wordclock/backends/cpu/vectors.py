"""Vector instructions for the kernels, in portable LLVM.

No kernel lets the compiler reorder or fuse arithmetic. It would do so differently in code that is fresh
and in code from Numba's cache, and the first run's results would then differ from the second's.
Sums and fused multiply-adds are spelled out here instead.
"""

import os
from functools import partial
from math import inf
from typing import Any

from llvmlite import ir
from numba import extending, types

from wordclock.backends.numba_internals import cgutils, cpu_features

CPU_FEATURES = cpu_features()
I8, I16, I32, F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
SUM_LANES = 32
intrinsic: Any = extending.intrinsic  # its stubs count the typing context among a caller's arguments


def graph_features() -> set[str]:
    """Return the CPU features that OpenVINO may use. It goes on listing the others among its capabilities."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    if limit in {"", "ALL", "DEFAULT"} or "AMX" in limit:
        return CPU_FEATURES
    return CPU_FEATURES - {"amx-int8", *([] if limit.endswith(("BF16", "FP16")) else ["avx512bf16"])}


def arrays(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value) for kind, value in zip(kinds, values, strict=True)
    ]


def shuffle(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(I32, len(places)), list(places)))


def spread(builder: Any, value: Any, length: int) -> Any:
    return shuffle(builder, builder.bitcast(value, ir.VectorType(value.type, 1)), [0] * length)


def vector_at(builder: Any, pointer: Any, offset: Any, length: int, kind: Any = None) -> Any:
    """Point to a vector. `offset` counts the pointer's elements, and `length` those of `kind`."""
    vector = ir.VectorType(kind or pointer.type.pointee, length)
    offset = I32(offset) if isinstance(offset, int) else offset
    return builder.bitcast(builder.gep(pointer, [offset]), vector.as_pointer())


def load(builder: Any, pointer: Any, offset: Any, length: int, kind: Any = None) -> Any:
    return builder.load(vector_at(builder, pointer, offset, length, kind), align=1)


def load_across(builder: Any, pointer: Any, offset: Any, length: int, kind: Any = None) -> Any:
    """Load one value into every lane of a vector."""
    return shuffle(builder, load(builder, pointer, offset, 1, kind), [0] * length)


def store(builder: Any, vector: Any, pointer: Any, offset: Any) -> None:
    builder.store(
        vector, vector_at(builder, pointer, offset, vector.type.count, vector.type.element), align=1
    )


def times(builder: Any, value: Any, factor: int) -> Any:
    return builder.mul(value, value.type(factor))


def call(builder: Any, name: str, result: Any, *arguments: Any, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


def on_floats(builder: Any, name: str, *arguments: Any) -> Any:
    """Call one of LLVM's functions whose result is like its arguments: float32, or vectors of that."""
    kind = arguments[0].type
    suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f32"
    return call(builder, f"llvm.{name}.{suffix}", kind, *arguments, flags=("nnan", "nsz"))


def halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [shuffle(builder, vector, range(first, first + half)) for first in (0, half)]


def folded(builder: Any, vector: Any, length: int, join: Any) -> Any:
    """Join its halves until it has this length."""
    while vector.type.count > length:
        vector = join(*halves(builder, vector))
    return vector


def joined(builder: Any, vector: Any, join: Any) -> Any:
    return builder.bitcast(folded(builder, vector, 1, join), F32)


@intrinsic
def fma(_, a, b, c):  # type: ignore[no-untyped-def]
    """Return a * b + c."""
    return types.float32(*[types.float32] * 3), lambda _, builder, __, abc: multiply_add(builder, *abc)


def fetch(builder: Any, pointer: Any, to_write: bool = False, level: int = 1) -> None:
    """Ask for a cache line, as far as the cache of this level."""
    address = builder.bitcast(pointer, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(int(to_write)), I32(4 - level), I32(1))


@intrinsic(prefer_literal=True)
def prefetch(_, x, count):  # type: ignore[no-untyped-def]
    """Ask for the first `count` floats of x ahead of their use."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (source,) = arrays(context, builder, [x], values[:1])
        for first in range(0, count.literal_value, 16):
            fetch(builder, builder.gep(source.data, [I32(first)]))

    return types.void(x, count), generate


def reduction(first: float, term: Any, join: Any) -> Any:
    """Generate a loop over contiguous arrays, as long as the first one.

    `term(builder, *values, so_far)` takes in a vector of each, and `join(builder, a, b)` joins two results.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sources = arrays(context, builder, signature.args, values)
        length = sources[0].nitems

        def run(start: Any, stop: Any, begun: Any) -> Any:
            lanes, so_far = begun.type.count, cgutils.alloca_once_value(builder, begun)
            with cgutils.for_range_slice(builder, start, stop, length.type(lanes)) as (place, _):
                vectors = (load(builder, array.data, place, lanes) for array in sources)
                builder.store(term(builder, *vectors, builder.load(so_far)), so_far)
            return folded(builder, builder.load(so_far), 1, partial(join, builder))

        whole = builder.and_(length, length.type(-SUM_LANES))
        most = run(length.type(0), whole, ir.VectorType(F32, SUM_LANES)([first] * SUM_LANES))
        return builder.bitcast(run(whole, length, most), F32)

    return generate


def add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return on_floats(builder, "fmuladd", a, b, c)


def larger(builder: Any, a: Any, b: Any) -> Any:
    return on_floats(builder, "maxnum", a, b)


@intrinsic
def total(_, x):  # type: ignore[no-untyped-def]
    return types.float32(x), reduction(0, add, add)


@intrinsic
def dot(_, x, y):  # type: ignore[no-untyped-def]
    return types.float32(x, y), reduction(0, multiply_add, add)


@intrinsic
def largest(_, x):  # type: ignore[no-untyped-def]
    return types.float32(x), reduction(-inf, larger, larger)


@intrinsic
def peak(_, x):  # type: ignore[no-untyped-def]
    """Return the largest magnitude, or a tiny number."""
    return types.float32(x), reduction(
        1e-20, lambda b, x, top: larger(b, on_floats(b, "fabs", x), top), larger
    )


@intrinsic
def scaled_sum(_, x, gain, y, out):  # type: ignore[no-untyped-def]
    """Fill `out`, a multiple of 16 long, with x * gain + y. The compiler leaves so short a loop scalar."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first, second, target = arrays(context, builder, (x, y, out), (values[0], *values[2:]))
        length = target.nitems
        with cgutils.for_range_slice(builder, length.type(0), length, length.type(16)) as (place, _):
            a, b = (load(builder, each.data, place, 16) for each in (first, second))
            store(builder, multiply_add(builder, a, spread(builder, values[1], 16), b), target.data, place)

    return types.void(x, types.float32, y, out), generate


def zipped(builder: Any, a: Any, b: Any, run: int = 1) -> list[Any]:
    """Take `run` elements from each of two vectors in turn, and return the two halves of the result."""
    count = a.type.count
    places = [side + first + i for first in range(0, count, run) for side in (0, count) for i in range(run)]
    return halves(builder, builder.shuffle_vector(a, b, ir.VectorType(I32, 2 * count)(places)))


def row_of(builder: Any, array: Any, index: Any) -> Any:
    """Point to a row of an array whose rows may lie apart."""
    index = cgutils.intp_t(index) if isinstance(index, int) else index
    return cgutils.pointer_add(
        builder, array.data, builder.mul(builder.extract_value(array.strides, 0), index)
    )


@intrinsic
def transpose(_, x, out):  # type: ignore[no-untyped-def]
    """Write x.T to the corner of `out`. Both sides of x are multiples of 8, and all rows are contiguous."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, target = arrays(context, builder, (x, out), values)
        (height, width), number = cgutils.unpack_tuple(builder, source.shape), cgutils.intp_t
        with (
            cgutils.for_range_slice(builder, number(0), height, number(8)) as (top, _),
            cgutils.for_range_slice(builder, number(0), width, number(8)) as (left, _),
        ):
            rows = [
                load(builder, row_of(builder, source, builder.add(top, number(i))), left, 8) for i in range(8)
            ]
            for _ in range(3):
                rows = [half for i in range(4) for half in zipped(builder, rows[i], rows[i + 4])]
            for i, row in enumerate(rows):
                store(builder, row, row_of(builder, target, builder.add(left, number(i))), top)

    return types.void(x, out), generate
