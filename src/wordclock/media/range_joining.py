"""Joining a recording's ranges, which this process or several others decode."""

import multiprocessing
import pickle
import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from copy import copy
from itertools import count, cycle
from socket import socket, socketpair
from typing import Any

import numpy as np

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media.audio import BLOCK_SAMPLES
from wordclock.media.downmix import Downmix, Mixed
from wordclock.media.ranges import Head, Range, RangeReader
from wordclock.media.source import has_descriptor_paths

OpenReader = Callable[[], AbstractContextManager[RangeReader]]  # it must be picklable


def joined_ranges(
    open_reader: OpenReader, head: Head, least_end: float, processes: int
) -> Generator[Floats, None, int | None]:
    """Yield blocks for as long as the ranges fit together. If they stop short, return the samples given."""
    downmix, drift, given = Downmix(head.channels, head.rate), None, 0
    with ExitStack() as stack:
        own = stack.enter_context(open_reader())
        made = stack.enter_context(closing(_in_processes(open_reader, processes if processes > 1 else 0)))
        for number in count():
            found = next(made, None) or own.read(number)
            following = found and _after(downmix, found)
            if found and not following:
                found = own.read(number, copy(downmix))
                following = found and _after(downmix, found)
            if not found or not following or (number and found.drifts[:1] != [drift]):
                break
            if found.end is not None and found.end < least_end:
                break
            yield from np.split(found.samples, range(BLOCK_SAMPLES, len(found.samples), BLOCK_SAMPLES))
            given += len(found.samples)
            if found.end is not None:
                return None
            downmix, drift = following, found.drifts[1]
    return given


def _after(downmix: Downmix, found: Range) -> Downmix | None:
    """Return the downmix where the next range begins, unless it would have weighed this one otherwise."""

    def agrees(state: Downmix, mixes: list[Mixed]) -> bool:
        return all(np.array_equal(state.follow(levels), weights) for levels, weights in mixes)

    following = copy(downmix)
    is_alike = agrees(following, found.mixes[:-1]) and agrees(copy(following), found.mixes[-1:])
    return following if is_alike else None


def _in_processes(open_reader: OpenReader, processes: int) -> Generator[Range | None, None, None]:
    """Yield ranges that the processes decode in turn, each one ahead. They end if a process cannot go on.

    Only a reader process calls this. It has one thread, so it can fork, which takes no time.
    """
    context: Any = multiprocessing.get_context("fork" if has_descriptor_paths() else "spawn")
    with ExitStack() as stack, suppress(OSError, EOFError, pickle.UnpicklingError):
        sockets: list[socket] = []
        for first in range(processes):
            receiving, sending = socketpair()  # a Connection would copy each range four more times
            sockets.append(stack.enter_context(receiving))
            with sending:
                numbers = range(first, sys.maxsize, processes)
                process = context.Process(target=_send, args=(open_reader, numbers, sending, sockets))
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        yield from map(pickle.load, cycle([stack.enter_context(each.makefile("rb")) for each in sockets]))


def _send(open_reader: OpenReader, numbers: range, sending: socket, inherited: list[socket]) -> None:
    for other in inherited:  # so that sending fails when the reader is killed
        other.close()
    with suppress(ConnectionError, InputError), open_reader() as reader, sending.makefile("wb") as file:
        for number in numbers:
            pickle.dump(found := reader.read(number), file, pickle.HIGHEST_PROTOCOL)
            file.flush()
            if not found or found.end is not None:
                return
