"""A cluster's worker: the ordinary job, whose files and progress are kept by the process that began it."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from wordclock.batch.cluster.coordinator import Coordinator
from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.batch.resume import Journal
from wordclock.batch.runner import run_files
from wordclock.batch.store import Store, signature
from wordclock.errors import ModelError
from wordclock.pipeline.scheduler import load_scheduler
from wordclock.terminal import log
from wordclock.version import __version__

P = ParamSpec("P")
T = TypeVar("T")


class Call(NamedTuple):
    """A method of Coordinator with its arguments."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]
    needs_answer: bool


class Answer(NamedTuple):
    value: Any = None
    error: Exception | None = None


class Worker:
    """The Ray actor. Nothing can call the driver, so the driver keeps fetching the calls that wait here."""

    def __init__(self, recipe: Recipe, folder: str, version: str) -> None:
        self._calls: SimpleQueue[Call] = SimpleQueue()
        self._answers: SimpleQueue[Answer] = SimpleQueue()
        with suppress(OSError):
            os.chdir(folder)
        log.addHandler(RemoteLog(self))
        log.setLevel(logging.INFO)
        Thread(target=self._work, args=(recipe, version), daemon=True).start()

    def exchange(self, answer: Answer | None) -> list[Call]:
        """Take the answer to the last call that needed one, and wait for more calls."""
        if answer is not None:
            self._answers.put(answer)
        return [self._calls.get() for _ in range(max(self._calls.qsize(), 1))]

    def tell(self, method: Callable[Concatenate[Coordinator, P], None], *args: P.args, **_: P.kwargs) -> None:
        self._calls.put(Call(method, args, needs_answer=False))

    def ask(self, method: Callable[Concatenate[Coordinator, P], T], *args: P.args, **_: P.kwargs) -> T:
        self._calls.put(Call(method, args, needs_answer=True))
        value, error = self._answers.get()
        if error:
            raise error
        return value

    def _work(self, recipe: Recipe, version: str) -> None:
        try:
            if version != __version__:
                raise ModelError(f"a worker has wordclock {__version__}, but this machine has {version}")
            scheduler = load_scheduler(recipe.model_options)
            while True:
                entries: Iterator[Entry] = iter(lambda: self.ask(Coordinator.next_entry), None)
                for report in run_files(recipe, entries, scheduler, RemoteStore(self)):
                    self.tell(Coordinator.report, report)
        except Exception as error:
            self.tell(Coordinator.fail, error)


class RemoteLog(logging.Handler):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        self._worker.tell(Coordinator.log, record.levelno, record.getMessage())


class RemoteStore(Store):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def recording(self, path: Path) -> Any:
        here = signature(path)
        return (
            path
            if here and here == self._worker.ask(Coordinator.signature, path)
            else RemoteFile(self._worker, path)
        )

    def journal(self, key: str) -> Journal:
        return RemoteJournal(self._worker, key)

    def finished_outputs(self, key: str, entry: Entry) -> list[Path]:
        return self._worker.ask(Coordinator.finished_outputs, key, entry)

    def finish_beside(
        self, key: str, entry: Entry, language: str, texts: dict[Path, str | bytes]
    ) -> list[Path]:
        return self._worker.ask(Coordinator.finish_beside, key, entry, language, texts)

    def finish(self, key: str, texts: dict[Path, str | bytes]) -> None:
        self._worker.ask(Coordinator.finish, key, texts)


class RemoteFile:
    def __init__(self, worker: Worker, path: Path) -> None:
        self.name, self._worker, self._path, self._position = str(path), worker, path, 0

    def read(self, size: int) -> bytes:
        """Return a piece of the sender's choosing, which is all that copying a file needs."""
        piece = self._worker.ask(Coordinator.read, self._path, self._position)
        self._position += len(piece)
        return piece


class RemoteJournal(Journal):
    def __init__(self, worker: Worker, key: str) -> None:
        super().__init__(key)
        self._worker, self.records = worker, worker.ask(Coordinator.open_journal, key)

    def put(self, key: int | str, record: Any) -> None:
        # A copy, because the job goes on to change the segments before the call has left.
        self._worker.tell(Coordinator.put_record, self._key, key, deepcopy(record))

    def remove(self) -> None:
        self._worker.tell(Coordinator.remove_journal, self._key)
