"""A request's job. It keeps nobody waiting for its reader, and its faults are its own."""

import asyncio
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from math import inf

from wordclock.asr.whisper.model import Whisper
from wordclock.hearing.job import Job
from wordclock.hearing.task import Task
from wordclock.media.mel import WINDOW_SECONDS
from wordclock.options import Options
from wordclock.server.api_errors import api_error
from wordclock.server.upload import Upload
from wordclock.transcript import Transcript


class ServedJob(Job):
    audio: Upload

    def __init__(self, whisper: Whisper, audio: Upload, options: Options) -> None:
        super().__init__(whisper, audio, options)
        self.news = asyncio.Event()
        self.is_short = (audio.expected_duration or inf) <= WINDOW_SECONDS
        self._out: deque[Task] = deque()  # in the batch that is being heard
        self._again: deque[Task] = deque()  # from a batch that failed

    @property
    def reading(self) -> Future:
        """Of its next window."""
        return self.clips.coming[0]

    @property
    def ready(self) -> bool:
        return not self.done and bool(self._again or self.reading.done())

    def next_task(self) -> Task | None:
        with self._guarded():
            if self.ready and (task := self._again.popleft() if self._again else super().next_task()):
                self._out.append(task)
                return task
        return None

    def accept(self, task: Task) -> None:
        with self._guarded():
            if not self.done:
                self._out.popleft()
                super().accept(task)

    def finish_if_over(self) -> None:
        with self._guarded():
            if self.ready:
                super().finish_if_over()

    def take_back(self) -> None:
        """Offer again, as if for the first time, the windows of a batch that failed."""
        while self._out:
            task = self._out.pop()
            self.languages.evidence.subtract(task.heard["languages"])
            self._again.appendleft(Task(self, task.clip, task.prompt))

    def fail(self, error: Exception) -> None:
        self.error = api_error(error)
        self.close()

    def transcript(self) -> Transcript:
        if self.error:
            raise api_error(self.error)
        return super().transcript()

    def close(self) -> None:
        self.audio.wanted, self.error = False, self.error and api_error(self.error)
        super().close()
        for held in self.clips.coming, self._out, self._again:
            held.clear()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fail(error)
