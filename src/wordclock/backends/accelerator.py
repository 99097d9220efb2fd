"""What an engine on a device of its own offers besides the usual."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Accelerator(Protocol):
    """Its `encode` returns at once, so the host can finish one batch while the next is encoded."""

    def proceed(self, memory: Any) -> None:
        """`encode` starts on only a few windows. The rest follow now, or else when the memory is read."""

    def working(self, chores: Iterable[None] = ()) -> AbstractContextManager[None]:
        """Around a stretch of work with the model. If the device is full, it raises MemoryError.

        Whenever the host would wait for the device, it takes a step of `chores` instead.
        """

    def shrink(self, batch_size: int) -> None:
        """Let go of what was kept for larger batches."""
