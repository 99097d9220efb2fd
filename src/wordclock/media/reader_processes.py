"""Processes that decode recordings for the loader, and write long transcripts.

A GPU outruns the decoding of one compressed file several times over, and threads would share one GIL.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Semaphore
from typing import Any, NamedTuple, TypeVar

from wordclock.backends.base import Floats
from wordclock.errors import InputError, WordclockError
from wordclock.media.audio import Audio
from wordclock.pipes import closed_pipes_as_broken
from wordclock.transcript import SAMPLE_RATE

IN_ONE_TURN = 16  # windows
PROCESSES_A_TURN = 3
NICENESS = 10  # so that the process that feeds the GPU never waits for a core
PIPE_BYTES = 1 << 20  # half a window; each read of a pipe has to wait for the GIL
# By default, glibc gives back the memory of each block, and every page of the next one faults.
SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": "33554432",
    "MALLOC_TRIM_THRESHOLD_": "67108864",
}
T = TypeVar("T")
Cut = Callable[[Iterator[Floats]], Iterator[T]]  # turns a recording's blocks into items, such as windows
Work = Callable[[], Iterator[Any]]  # it is picklable, and ends with an Ending


class Ending(NamedTuple):
    value: Any


def counted_blocks(audio: Audio, is_wanted: Callable[[], bool] = lambda: True) -> Iterator[Floats]:
    """Yield the audio's blocks while they are wanted, hold it to its limit, and then note its length."""
    length = 0
    for block in audio.blocks():
        if not is_wanted():
            return
        length += len(block)
        audio.check_length(length / SAMPLE_RATE)  # a header can lack the length, or understate it
        yield block
    audio.length = length


class ReaderProcesses:
    """Processes are started as they are needed, and `at_once` of them begin on a recording at a time."""

    def __init__(self, at_once: int) -> None:
        self._turn, self._room = Semaphore(at_once), Semaphore(PROCESSES_A_TURN * at_once)
        self._idle = SimpleQueue[subprocess.Popen]()

    def read(self, audio: Audio, cut: Cut[T], share: int, fallback: Iterator[T]) -> Generator[T, None, None]:
        """Yield the items that a process cuts from the audio, or those of `fallback` if none is to be had.

        The process may have `share` others decode for it.
        """
        first, parts = deque[T](), fallback
        with ExitStack() as stack:
            # A longer recording keeps its process but not its turn. It stalls whenever it is far enough
            # ahead, perhaps until a batch has the windows of one that is waiting here.
            with self._turn:
                if process := self._process():
                    parts = stack.enter_context(
                        closing(self._parts_from(process, _read_by(process, audio, cut, share)))
                    )
                    first.extend(islice(parts, IN_ONE_TURN))
            while first:
                yield first.popleft()
            yield from parts

    def call(self, work: Callable[[], T]) -> T:
        """Return the result of picklable work. It is done here if no process is to be had, or that fails."""
        with suppress(WordclockError):
            if process := self._process():
                [result] = self._parts_from(process, _received(process, partial(_once, work), "a process"))
                return result
        return work()

    def _parts_from(self, process: subprocess.Popen, parts: Iterator[T]) -> Generator[T, None, None]:
        try:
            yield from parts
        except BaseException:
            self._retire(process)
            raise
        self._idle.put(process)

    def _process(self) -> subprocess.Popen | None:
        with suppress(Empty):
            while (process := self._idle.get_nowait()).poll() is not None:
                self._retire(process)
            return process
        if self._room.acquire(blocking=False):
            try:
                return _start()
            except OSError:  # the system has a limit of its own
                self._room.release()
        return None

    def _retire(self, process: subprocess.Popen) -> None:
        with suppress(BrokenPipeError), closed_pipes_as_broken(), process:
            process.kill()
        self._room.release()

    def close(self) -> None:
        while not self._idle.empty():
            self._retire(self._idle.get())


def _start() -> subprocess.Popen:
    # In a process group of its own, so that an interrupt from the terminal reaches only this process.
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as readers; readers.serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | SETTINGS | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0 if os.name == "posix" else None,  # in a new session, Linux would ignore its niceness
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
    )
    if sys.platform == "linux" and process.stdout:
        import fcntl

        # A user's pipes have a quota, and Popen's own option would fail on it.
        with suppress(PermissionError):
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return process


def _read_by(process: subprocess.Popen, audio: Audio, cut: Cut[T], share: int) -> Iterator[T]:
    work = partial(_cut_up, audio, cut, share)
    audio.length, audio.warnings[:] = yield from _received(
        process, work, f"{audio.name}: the process that was reading it"
    )


def _received(process: subprocess.Popen, work: Work, name: str) -> Generator[Any, None, Any]:
    """Yield what the work yields in that process, and return what it returns."""
    assert process.stdin and process.stdout
    try:
        pickle.dump(work, process.stdin)
        process.stdin.flush()
        while not isinstance(message := pickle.load(process.stdout), Ending | WordclockError):
            yield message
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{name} has died") from error
    if isinstance(message, WordclockError):
        raise message
    return message.value


def _cut_up(audio: Audio, cut: Cut[T], share: int) -> Iterator[T | Ending]:
    audio.processes = share
    yield from cut(counted_blocks(audio))
    yield Ending((audio.length, audio.warnings))


def _once(work: Callable[[], T]) -> Iterator[T | Ending]:
    yield from (work(), Ending(None))


def serve() -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    with suppress(EOFError, BrokenPipeError), closed_pipes_as_broken():
        while True:
            _answer(pickle.load(sys.stdin.buffer))
    os._exit(0)  # the command has gone, so there is nobody to flush to


def _answer(work: Work) -> None:
    def send(message: object) -> None:
        pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    try:
        for message in work():
            send(message)
    except WordclockError as error:
        send(error)
