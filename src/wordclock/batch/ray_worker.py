"""A cluster's worker: the ordinary job, whose files and progress are kept by the process that began it."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from wordclock.asr.whisper.model import load_whisper
from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.batch.resume import Journal
from wordclock.batch.runner import run_files
from wordclock.batch.store import Store
from wordclock.errors import ModelError
from wordclock.version import __version__

log = logging.getLogger("wordclock")


class Message(NamedTuple):
    subject: str
    details: tuple[Any, ...]
    is_question: bool = False


class Answer(NamedTuple):
    value: Any = None
    error: Exception | None = None


def signature(path: Path) -> tuple[int, int] | None:
    """By which two machines tell that they see the same file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


class Worker:
    """Nothing can call the process that began the job, so that one keeps asking here for messages."""

    def __init__(self, recipe: Recipe, folder: str, version: str) -> None:
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self._answers: SimpleQueue[Answer] = SimpleQueue()
        with suppress(OSError):
            os.chdir(folder)
        log.addHandler(_DistantLog(self))
        log.setLevel(logging.INFO)
        Thread(target=self._work, args=(recipe, version), daemon=True).start()

    def exchange(self, answer: Answer | None) -> list[Message]:
        """Takes the answer to its last question, if it had one, and waits for more to say."""
        if answer is not None:
            self._answers.put(answer)
        return [self._messages.get() for _ in range(max(self._messages.qsize(), 1))]

    def tell(self, subject: str, *details: Any) -> None:
        self._messages.put(Message(subject, details))

    def ask(self, subject: str, *details: Any) -> Any:
        self._messages.put(Message(subject, details, is_question=True))
        value, error = self._answers.get()
        if error:
            raise error
        return value

    def _work(self, recipe: Recipe, version: str) -> None:
        try:
            if version != __version__:
                raise ModelError(f"a worker has wordclock {__version__}, but this machine has {version}")
            whisper = load_whisper(recipe.model_options)
            while True:
                entries: Iterator[Entry] = iter(partial(self.ask, "entry"), None)
                for report in run_files(recipe, entries, whisper, _DistantStore(self)):
                    self.tell("report", report)
        except Exception as error:
            self.tell("error", error)


class _DistantLog(logging.Handler):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    def emit(self, record: logging.LogRecord) -> None:
        self._worker.tell("log", record.levelno, record.getMessage())


class _DistantStore(Store):
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def recording(self, path: Path) -> Any:
        here = signature(path)
        return (
            path if here and here == self._worker.ask("signature", path) else _DistantFile(self._worker, path)
        )

    def journal(self, key: str) -> Journal:
        return _DistantJournal(self._worker, key)

    def is_finished(self, key: str, paths: list[Path]) -> bool:
        return bool(self._worker.ask("is_finished", key, paths))

    def finish(self, key: str, texts: dict[Path, str]) -> None:
        self._worker.ask("finish", key, texts)


class _DistantFile:
    def __init__(self, worker: Worker, path: Path) -> None:
        self.name, self._worker, self._path, self._position = str(path), worker, path, 0

    def read(self, size: int) -> bytes:
        """A piece of the sender's choosing, which is all that copying a file needs."""
        piece: bytes = self._worker.ask("read", self._path, self._position)
        self._position += len(piece)
        return piece


class _DistantJournal(Journal):
    def __init__(self, worker: Worker, key: str) -> None:
        super().__init__(key)
        self._worker, self._earlier = worker, worker.ask("journal_records", key)

    def put(self, index: int, record: dict[str, Any]) -> None:
        # A copy, because the job goes on to change the segments before the message has left.
        self._worker.tell("journal_put", self._key, index, deepcopy(record))

    def remove(self) -> None:
        self._worker.tell("journal_remove", self._key)
