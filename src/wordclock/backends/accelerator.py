"""What an engine on a device of its own offers besides the usual."""

from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable


@runtime_checkable
class Accelerator(Protocol):
    """Its `encode` returns at once, so the host can finish one batch while the next is encoded."""

    def working(self) -> AbstractContextManager[None]:
        """Around a stretch of work with the model. If the device is full, it raises MemoryError."""

    def shrink(self, batch_size: int) -> None:
        """Let go of what was kept for larger batches."""
