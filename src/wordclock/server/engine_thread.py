"""The thread that runs the scheduler's batches, so that the event loop stays free."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from wordclock.pipeline.scheduler import Scheduler


@contextmanager
def running_batches(scheduler: Scheduler) -> Iterator[None]:
    stop = Event()

    def run() -> None:
        seen = scheduler.changes.count
        while not stop.is_set():
            scheduler.advance(seen)
            seen = scheduler.changes.count

    thread = Thread(target=run, name="wordclock-engine")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        scheduler.changes.add()
        thread.join()
        scheduler.loader.close()
