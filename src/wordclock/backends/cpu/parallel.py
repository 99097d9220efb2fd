"""Runs a kernel's tasks on all threads.

Numba compiles the body of a `prange` three times over, so there is only one, which calls a pointer.
Threads take tasks as they come free, so a slow or busy core holds up little.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils

from wordclock.backends.cpu.vectors import intrinsic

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
    """With arrays that have no owner, so that threads do not fight over a count of references."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    for place, inner in enumerate(getattr(kind, "types", ())):
        value = builder.insert_value(
            value, borrowed(builder, inner, builder.extract_value(value, place)), place
        )
    return value


def worker_of(context: Any, module: Any, task: Any, shared_type: Any) -> Any:
    """A function that takes shares of the tasks until none is left."""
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
        status, _ = context.call_internal_no_propagate(
            builder, task.fndesc, task.signature, [index, *arguments]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            builder.store(INT(1), fields[FAILED])
    builder.branch(take)
    return worker


@intrinsic
def in_parallel(_, kernel, count, share, arguments):  # type: ignore[no-untyped-def]
    """`kernel(task, *arguments)` for each task below `count`. A thread takes `share` of them at a time."""
    task = kernel.dispatcher.get_compile_result(types.void(types.intp, *arguments))
    launcher = launch.get_compile_result(types.void(*[types.intp] * 4))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        context.add_linking_libs([task.library, launcher.library])
        start = [INT(0), *values[1:3], INT(0), borrowed(builder, arguments, values[3])]
        shared = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, start))
        worker = worker_of(context, builder.module, task, shared.type.pointee)
        addresses = [builder.ptrtoint(pointer, INT) for pointer in (worker, shared)]
        context.call_internal(builder, launcher.fndesc, launcher.signature, [*addresses, *values[1:3]])
        failed = builder.load(cgutils.gep_inbounds(builder, shared, 0, FAILED))
        with cgutils.if_unlikely(builder, cgutils.is_true(builder, failed)):
            context.call_conv.return_user_exc(builder, MemoryError, ("a kernel could not get its memory",))

    return types.void(kernel, types.intp, types.intp, arguments), generate
