"""Copies to the device. They go through pinned memory, so that the host need not wait for them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordclock.backends.base import Floats, passes

COPIED_BY_ONE_THREAD = 32768  # numbers; PyTorch's grain size
SENT_INLINE = 1 << 15  # bytes; the driver queues so few with the command, and needs no pinned memory
STAGED_AT_ONCE = 1 << 22  # numbers. Pinning new memory is slow, and pieces of this size are soon free again.

_stagers = ThreadPoolExecutor(4, "wordclock-upload")  # one core copies only about 3 GB a second


def uploaded(values: NDArray[Any], device: str) -> Tensor:
    tensor = as_tensor(values)
    if device == "cpu":
        return tensor.clone()
    if tensor.nbytes <= SENT_INLINE:
        return tensor.to(device, non_blocking=True)
    with one_thread() if tensor.numel() > COPIED_BY_ONE_THREAD else nullcontext():
        return tensor.pin_memory().to(device, non_blocking=True)


def uploaded_rows(rows: Sequence[Floats], length: int, device: str) -> Tensor:
    """Return the rows padded with zeros."""
    stack, size = torch.zeros((len(rows), length), device=device), max(STAGED_AT_ONCE // max(length, 1), 1)
    groups, stage = passes(rows, size), partial(_staged, pinned=device != "cpu")
    with one_thread():
        parts = _stagers.map(stage, groups) if groups[1:] else map(stage, groups)
        for place, staged in zip(stack.split(size), parts, strict=False):
            place[:, : staged.shape[1]].copy_(staged, non_blocking=True)
    return stack


def _staged(rows: Sequence[Floats], pinned: bool) -> Tensor:
    """Stack the rows in one copy, which runs without the GIL."""
    width = max(map(len, rows))
    staged = torch.empty(len(rows) * width, pin_memory=pinned)
    padding = torch.from_numpy(np.zeros(width - min(map(len, rows)), np.float32))
    torch.cat([part for row in rows for part in (as_tensor(row), padding[: width - len(row)])], out=staged)
    return staged.view(len(rows), width)


def as_tensor(values: NDArray[Any]) -> Tensor:
    return torch.from_numpy(values if values.flags.carray else values.copy())


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep PyTorch from copying a window on all its threads. It would wait for the last of them, which takes
    milliseconds while other processes decode on every core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
