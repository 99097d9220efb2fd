"""Runs a kernel's tasks on all threads.

Numba compiles the body of a `prange` three times over, so there is only one, which calls a pointer.
Threads take tasks as they come free, so a slow or busy core holds up little.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types

from wordclock.backends.cpu.vectors import intrinsic
from wordclock.backends.numba_internals import (
    call_compiled,
    cgutils,
    compiled_for,
    raise_in_kernel,
)

INT = cgutils.intp_t
WORKER = ir.FunctionType(ir.VoidType(), [INT])  # takes the address of what the threads share
NEXT, COUNT, SHARE, FAILED, ARGUMENTS = range(5)
MOST_THREADS = 64


@intrinsic
def work_at(_, worker, shared):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], WORKER.as_pointer()), values[1:])

    return types.void(types.intp, types.intp), generate


@numba.njit(parallel=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]
def launch(worker: int, shared: int, count: int, share: int) -> None:
    if count <= share:
        work_at(worker, shared)
        return
    for _ in numba.prange(min(count // share + 1, MOST_THREADS)):
        work_at(worker, shared)


def borrowed(builder: Any, kind: Any, value: Any) -> Any:
    """Strip the owner from each array in `value`, so that threads do not fight over reference counts."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    for place, inner in enumerate(getattr(kind, "types", ())):
        value = builder.insert_value(
            value, borrowed(builder, inner, builder.extract_value(value, place)), place
        )
    return value


def worker_of(context: Any, module: Any, task: Any, shared_type: Any) -> Any:
    """Generate a function that takes shares of the tasks until none is left."""
    worker = ir.Function(module, WORKER, module.get_unique_name("worker"))
    worker.linkage = "internal"
    builder = ir.IRBuilder(worker.append_basic_block())
    shared = builder.inttoptr(worker.args[0], shared_type.as_pointer())
    fields = [cgutils.gep_inbounds(builder, shared, 0, place) for place in range(len(shared_type.elements))]
    count, share = builder.load(fields[COUNT]), builder.load(fields[SHARE])
    arguments = cgutils.unpack_tuple(builder, builder.load(fields[ARGUMENTS]))
    take = worker.append_basic_block()
    builder.branch(take)
    builder.position_at_end(take)
    first = builder.atomic_rmw("add", fields[NEXT], share, "monotonic")
    with builder.if_then(builder.icmp_signed(">=", first, count)):
        builder.ret_void()
    stop = builder.add(first, share)
    stop = builder.select(builder.icmp_signed("<", stop, count), stop, count)
    with cgutils.for_range_slice(builder, first, stop, INT(1)) as (index, _):
        raised = call_compiled(context, builder, task, [index, *arguments])
        with cgutils.if_unlikely(builder, raised):
            builder.store(INT(1), fields[FAILED])
    builder.branch(take)
    return worker


@intrinsic
def in_parallel(_, kernel, count, share, arguments):  # type: ignore[no-untyped-def]
    """Call `kernel(task, *arguments)` for each task below `count`. A thread takes `share` at a time."""
    task = compiled_for(kernel.dispatcher, types.void(types.intp, *arguments))
    launcher = compiled_for(launch, types.void(*[types.intp] * 4))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = [INT(0), *values[1:3], INT(0), borrowed(builder, arguments, values[3])]
        shared = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, start))
        worker = worker_of(context, builder.module, task, shared.type.pointee)
        addresses = [builder.ptrtoint(pointer, INT) for pointer in (worker, shared)]
        aborted = call_compiled(context, builder, launcher, [*addresses, *values[1:3]])
        failed = builder.load(cgutils.gep_inbounds(builder, shared, 0, FAILED))
        with cgutils.if_unlikely(builder, builder.or_(aborted, cgutils.is_true(builder, failed))):
            raise_in_kernel(context, builder, MemoryError, "a kernel could not get its memory")

    return types.void(kernel, types.intp, types.intp, arguments), generate
