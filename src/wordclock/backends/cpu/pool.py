"""The threads that help kernels, and how a job reaches them without the GIL.

Each of Numba's own pools is missing on some system, aborts when two threads use it, or dies in a fork.
Here each worker has a mailbox. A caller offers its job to the workers that are free and begins on it too.
Then it takes back the offers that were not accepted, so a worker that has no core holds nobody up.
"""

import ctypes
import os
import threading
from typing import Any

from llvmlite import binding, ir
from numba import njit, types

from wordclock.backends.cpu.vectors import I32, call, intrinsic
from wordclock.backends.numba_internals import IS_ARM, cached, cgutils

MOST_THREADS = 64
SPINS = 4000  # about 0.1 ms, which outlasts the Python between two kernels

INT = cgutils.intp_t
WORKER = ir.FunctionType(ir.VoidType(), [INT])  # takes the address of a job, whose first field points to it

# The first row of the table is the pool's own, and each other row is a mailbox in cache lines of its own.
ROW = 16
SIZE, LIMIT_KEY = range(2)
STATE, WAKE_LOCK, DONE_LOCK = range(3)
# A mailbox's state is FREE, ASLEEP or the address of a job, to which these two bits are added in turn.
FREE, ASLEEP, ACCEPTED, AWAITED = 0, 4, 1, 2

for_kernels: Any = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)  # type: ignore[call-overload]


def python_api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


# Python's locks and thread-local values work on every system, also without the GIL.
_new_lock = python_api("PyThread_allocate_lock", ctypes.c_void_p)
_acquire = python_api("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_set_local = python_api("PyThread_tss_set", ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)

# Never freed, since workers still read it while the interpreter shuts down.
_address = python_api("PyMem_RawCalloc", ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)(
    MOST_THREADS, 8 * ROW
)
_table = (ctypes.c_int64 * ROW * MOST_THREADS).from_address(_address)
_table[0][LIMIT_KEY] = python_api("PyThread_tss_alloc", ctypes.c_void_p)()
python_api("PyThread_tss_create", ctypes.c_int, ctypes.c_void_p)(_table[0][LIMIT_KEY])
binding.add_symbol("wordclock_pool", _address)


def cell(builder: Any, row: Any, field: Any) -> Any:
    module, name = builder.module, "wordclock_pool"
    table = module.globals.get(name) or ir.GlobalVariable(
        module, ir.ArrayType(ir.ArrayType(INT, ROW), 0), name
    )
    return builder.gep(table, [INT(0), row, field])


@intrinsic
def read(_, row, field):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(cell(builder, *values), "acquire", 8)

    return types.intp(types.intp, types.intp), generate


@intrinsic
def change(_, worker, old, new):  # type: ignore[no-untyped-def]
    """Give a mailbox a new state if it still has the old one, and return whether it had."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        state = cell(builder, values[0], INT(STATE))
        return builder.extract_value(builder.cmpxchg(state, *values[1:], "acq_rel", "acquire"), 1)

    return types.boolean(*[types.intp] * 3), generate


def binding_of(name: str, result: Any, *constants: Any) -> Any:
    """Let kernels call a function of Python's C API whose first argument is a pointer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = call(builder, name, result, builder.inttoptr(values[0], cgutils.voidptr_t), *constants)
        return builder.ptrtoint(found, INT) if result.is_pointer else INT(0)

    return intrinsic(lambda _, pointer: (types.intp(types.intp), generate))


acquire = binding_of("PyThread_acquire_lock", I32, I32(1))
release = binding_of("PyThread_release_lock", ir.VoidType())
get_local = binding_of("PyThread_tss_get", cgutils.voidptr_t)


@intrinsic
def pause(_):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if IS_ARM:
            call(builder, "llvm.aarch64.isb", ir.VoidType(), I32(15))  # its `yield` takes no time
        else:
            call(builder, "llvm.x86.sse2.pause", ir.VoidType())

    return types.void(), generate


@intrinsic
def work_at(_, job):  # type: ignore[no-untyped-def]
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.load(builder.inttoptr(values[0], WORKER.as_pointer().as_pointer())), values)

    return types.void(types.intp), generate


@for_kernels
def next_state(worker: int, state: int) -> int:
    """Wait a little for a mailbox's state to change, and return its state then."""
    for _ in range(SPINS):
        if read(worker, STATE) != state:
            break
        pause()
    return read(worker, STATE)


@cached
def serve(worker: int) -> None:
    while worker:
        job = next_state(worker, FREE)
        if job == FREE:
            if change(worker, FREE, ASLEEP):
                acquire(read(worker, WAKE_LOCK))
        elif not job & ACCEPTED and change(worker, job, job | ACCEPTED):
            work_at(job)
            if not change(worker, job | ACCEPTED, FREE):
                release(read(worker, DONE_LOCK))


@for_kernels
def offer(worker: int, job: int) -> bool:
    if change(worker, ASLEEP, job):
        release(read(worker, WAKE_LOCK))
        return True
    return change(worker, FREE, job)


@for_kernels
def take_back(worker: int, job: int) -> None:
    """Return when the worker is not at this job, and never will be."""
    busy = job | ACCEPTED
    if not change(worker, job, FREE) and next_state(worker, busy) == busy:  # noqa: SIM102
        if change(worker, busy, busy | AWAITED):
            acquire(read(worker, DONE_LOCK))
            change(worker, busy | AWAITED, FREE)


@for_kernels
def launch(job: int, count: int, share: int) -> None:
    """Do a job of `count` tasks, with a thread for each `share` of them, up to the calling thread's limit."""
    wanted, asked = min((count - 1) // max(share, 1), get_local(read(0, LIMIT_KEY)) - 1), 0
    while wanted > 0 and asked < read(0, SIZE):
        asked += 1
        wanted -= offer(asked, job)
    work_at(job)
    for worker in range(1, asked + 1):
        take_back(worker, job)


class Workers:
    """The Python side of the pool. The child of a fork has none of its parent's threads, and starts anew."""

    def __init__(self) -> None:
        self.forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        _table[0][SIZE], self.growing, self.own = 0, threading.Lock(), threading.local()

    @property
    def limit(self) -> int:
        """Return how many threads, its own among them, the calling thread's kernels use."""
        return getattr(self.own, "limit", 1)

    def set_limit(self, threads: int) -> None:
        if threads != getattr(self.own, "limit", None):
            with self.growing:
                while _table[0][SIZE] < threads - 1:
                    self.start(_table[0][SIZE] + 1)
            _set_local(_table[0][LIMIT_KEY], threads)
            self.own.limit = threads

    def start(self, worker: int) -> None:
        serve(0)  # loads it here; a fork must not find the new thread holding Numba's lock
        mailbox = _table[worker]
        mailbox[STATE] = FREE
        for field in WAKE_LOCK, DONE_LOCK:
            mailbox[field] = _new_lock()
            _acquire(mailbox[field], 1)
        threading.Thread(target=serve, args=(worker,), name="wordclock-kernels", daemon=True).start()
        _table[0][SIZE] = worker


workers = Workers()
