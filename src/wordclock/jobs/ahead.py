"""Read a recording's next windows while the model is busy with the present ones."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class AtOnce(Executor):
    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future:
        done: Future = Future()
        done.set_result(work(*arguments, **named))
        return done


class Ahead(Generic[T]):
    """Its thread only ever waits for work, so a job that is dropped leaves nothing running."""

    def __init__(self, items: Iterator[T], depth: int) -> None:
        """With a depth of 0 there is no thread."""
        self.items, self.thread = items, ThreadPoolExecutor(1, "wordclock-reader") if depth else AtOnce()
        self.coming = deque(self.thread.submit(next, items, None) for _ in range(depth or 1))

    def peek(self) -> T | None:
        """None at the end. Raises what the iterator raised."""
        return self.coming[0].result()

    def pop(self) -> None:
        self.coming.popleft()
        self.coming.append(self.thread.submit(next, self.items, None))

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)
