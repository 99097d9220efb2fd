"""Read a recording's next windows while the model is busy with the present ones."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")


class Ahead(Generic[T]):
    """Its thread only ever waits for work, so a job that is dropped leaves nothing running."""

    def __init__(self, items: Iterator[T], depth: int) -> None:
        self.items, self.thread = items, ThreadPoolExecutor(1, "wordclock-reader")
        self.coming = deque(self.thread.submit(next, items, None) for _ in range(depth))

    def peek(self) -> T | None:
        """None at the end. Raises what the iterator raised."""
        return self.coming[0].result()

    def pop(self) -> None:
        self.coming.popleft()
        self.coming.append(self.thread.submit(next, self.items, None))

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)
