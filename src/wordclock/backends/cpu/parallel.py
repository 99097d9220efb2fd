"""Runs a kernel's tasks on the pool's threads, which take them as they come free."""

from typing import Any

from llvmlite import ir
from numba import types

from wordclock.backends.cpu.pool import INT, WORKER, launch
from wordclock.backends.cpu.vectors import intrinsic
from wordclock.backends.numba_internals import call_compiled, cgutils, compiled_for, raise_in_kernel

FUNCTION, NEXT, COUNT, SHARE, FAILED, ARGUMENTS = range(6)  # the fields of a job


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
    launcher = compiled_for(launch, types.void(*[types.intp] * 3))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = [INT(0), INT(0), *values[1:3], INT(0), borrowed(builder, arguments, values[3])]
        shared = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, start))
        worker = worker_of(context, builder.module, task, shared.type.pointee)
        builder.store(builder.ptrtoint(worker, INT), cgutils.gep_inbounds(builder, shared, 0, FUNCTION))
        call_compiled(context, builder, launcher, [builder.ptrtoint(shared, INT), *values[1:3]])
        failed = builder.load(cgutils.gep_inbounds(builder, shared, 0, FAILED))
        with cgutils.if_unlikely(builder, cgutils.is_true(builder, failed)):
            raise_in_kernel(context, builder, MemoryError, "a kernel could not get its memory")

    return types.void(kernel, types.intp, types.intp, arguments), generate
