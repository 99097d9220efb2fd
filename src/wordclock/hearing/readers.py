"""A recording's windows, read in this process or in one of several beside it.

A GPU outruns the decoding of one compressed file several times over, and threads would share one GIL.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Semaphore

from wordclock.errors import InputError, WordclockError
from wordclock.media import Audio
from wordclock.options import Options
from wordclock.windows.plan import Clip, Tape, plan

IN_ONE_TURN = 16  # windows
PROCESSES_A_TURN = 3
PIPE_BYTES = 1 << 20  # half a window; each read of a pipe has to wait for the GIL

Clips = Generator[Clip, None, None]
Read = Callable[[Audio, Options], Clips]


def read_here(audio: Audio, options: Options) -> Clips:
    tape = Tape(audio.blocks())
    yield from plan(tape, options)
    audio.length = tape.length


class Readers:
    """Processes, started as they are needed. They give the same windows as `read_here`."""

    def __init__(self, at_once: int) -> None:
        self._turn, self._room = Semaphore(at_once), Semaphore(PROCESSES_A_TURN * at_once)
        self._idle = SimpleQueue[subprocess.Popen]()

    def read(self, audio: Audio, options: Options) -> Clips:
        """`audio` must be of a file that has a path. With no process to be had, it is read here."""
        first, clips = deque[Clip](), read_here(audio, options)
        with ExitStack() as stack:
            # A longer recording keeps its process but not its turn. It stalls whenever it is far enough
            # ahead, perhaps until a batch has the windows of one that is waiting here.
            with self._turn:
                if process := self._process():
                    clips = stack.enter_context(closing(self._clips(process, audio, options)))
                    first.extend(islice(clips, IN_ONE_TURN))
            while first:
                yield first.popleft()
            yield from clips

    def _clips(self, process: subprocess.Popen, audio: Audio, options: Options) -> Clips:
        try:
            yield from _received(process, audio, options)
        except BaseException:
            _stop(process)
            self._room.release()
            raise
        self._idle.put(process)

    def _process(self) -> subprocess.Popen | None:
        with suppress(Empty):
            return self._idle.get_nowait()
        if self._room.acquire(blocking=False):
            with suppress(OSError):  # the system has a limit of its own
                return _start()
        return None

    def close(self) -> None:
        while not self._idle.empty():
            _stop(self._idle.get())


def _start() -> subprocess.Popen:
    # In a session of its own, so that an interrupt from the terminal reaches only this process.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )
    if sys.platform == "linux" and process.stdout:
        import fcntl

        # A user's pipes have a quota, and Popen's own option would fail on it.
        with suppress(PermissionError):
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return process


def _stop(process: subprocess.Popen) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _received(process: subprocess.Popen, audio: Audio, options: Options) -> Clips:
    assert process.stdin and process.stdout
    try:
        pickle.dump((audio, options), process.stdin)
        process.stdin.flush()
        while isinstance(message := pickle.load(process.stdout), Clip):
            yield message
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{audio.name}: the process that was reading it has died") from error
    if isinstance(message, WordclockError):
        raise message
    audio.length, audio.warnings[:] = message.length, message.warnings


def _serve() -> None:
    """For each recording: its windows, then itself as it is at its end, or else an error."""

    def send(message: object) -> None:
        pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    while True:
        audio, options = pickle.load(sys.stdin.buffer)
        try:
            for clip in read_here(audio, options):
                send(clip)
            send(audio)
        except WordclockError as error:
            send(error)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve()
    os._exit(0)  # the command has gone, so there is nobody to flush to
