"""Read a recording's next windows while the model is busy with the present ones."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class AtOnce(Executor):
    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future:
        done: Future = Future()
        done.set_result(work(*arguments, **named))
        return done


class Ahead(Generic[T]):
    """Its thread only ever waits for work, so a job that is dropped leaves nothing running."""

    def __init__(self, items: Generator[T, None, None], depth: int, threaded: bool = True) -> None:
        """Without a thread it is one item ahead, and gets farther only by `work_ahead`."""
        self.items, self.depth, self.least = items, depth, depth if threaded else 1
        self.thread = ThreadPoolExecutor(1, "wordclock-reader") if threaded else AtOnce()
        self.coming: deque[Future[T | None]] = deque()
        for _ in range(self.least):
            self.ask()

    def ask(self) -> None:
        self.coming.append(self.thread.submit(next, self.items, None))

    def peek(self) -> T | None:
        """None at the end. Raises what the iterator raised."""
        return self.coming[0].result()

    def pop(self) -> None:
        self.coming.popleft()
        if len(self.coming) < self.least:
            self.ask()

    def rest(self) -> Generator[T, None, None]:
        with closing(self):
            while (item := self.peek()) is not None:
                self.pop()
                yield item

    def work_ahead(self) -> bool:
        """Whether there was anything to do."""
        if useful := self.least <= len(self.coming) < self.depth and self.coming[-1].result() is not None:
            self.ask()
        return useful

    def close(self) -> None:
        self.thread.shutdown(cancel_futures=True)
        self.items.close()
