"""Copies to the device. They go through pinned memory, so that the host need not wait for them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordclock.backends.base import Floats, passes

COPIED_BY_ONE_THREAD = 32768  # numbers; PyTorch's grain size
SENT_INLINE = 1 << 15  # bytes; the driver queues so few with the command, and needs no pinned memory
STAGED_AT_ONCE = 1 << 22  # numbers. Pinning new memory is slow, and pieces of this size are soon free again.


def uploaded(values: NDArray[Any], device: str) -> Tensor:
    tensor = as_tensor(values)
    if device == "cpu":
        return tensor.clone()
    if tensor.nbytes <= SENT_INLINE:
        return tensor.to(device, non_blocking=True)
    with one_thread() if tensor.numel() > COPIED_BY_ONE_THREAD else nullcontext():
        return tensor.pin_memory().to(device, non_blocking=True)


def uploaded_rows(rows: Sequence[Floats], length: int, device: str) -> Tensor:
    """Return the rows padded with zeros. Each copy takes many of them, and runs without the GIL."""
    stack, size = torch.zeros((len(rows), length), device=device), max(STAGED_AT_ONCE // max(length, 1), 1)
    with one_thread():
        padding = torch.from_numpy(np.zeros(length, np.float32))
        for place, some in zip(stack.split(size), passes(rows, size), strict=False):
            width = max(map(len, some))
            staged = torch.empty(len(some) * width, pin_memory=device != "cpu")
            torch.cat(
                [part for row in some for part in (as_tensor(row), padding[len(row) : width])], out=staged
            )
            place[:, :width].copy_(staged.view(len(some), width), non_blocking=True)
    return stack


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
