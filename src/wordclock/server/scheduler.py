"""Which requests share the next batch."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

from wordclock import pipeline
from wordclock.asr.whisper.model import Whisper
from wordclock.server.heap import return_free_memory
from wordclock.server.job import ServedJob

# Freed memory goes back to the system after either of these.
IDLE_SECONDS, ENDED_JOBS = 0.5, 64


class Scheduler:
    """Its state belongs to the event loop. Batches are heard on one other thread."""

    def __init__(self, whisper: Whisper) -> None:
        self.whisper = whisper
        self.jobs: list[ServedJob] = []  # in the order of their next turns
        self._abandoned: set[ServedJob] = set()
        self._watched: dict[ServedJob, Future] = {}
        self._changed = asyncio.Event()
        self._short_ones_had_it, self._ended = False, 0

    def add(self, job: ServedJob) -> None:
        self.jobs.append(job)
        self._changed.set()

    def abandon(self, job: ServedJob) -> None:
        if job in self.jobs:
            self._abandoned.add(job)
            self._changed.set()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            with ThreadPoolExecutor(1, "wordclock-engine") as engine:
                while True:
                    await self._step(loop, engine)
        finally:
            for job in self.jobs:
                job.close()

    async def _step(self, loop: asyncio.AbstractEventLoop, engine: ThreadPoolExecutor) -> None:
        self._changed.clear()
        if gone := list(self._abandoned):
            self._abandoned.clear()
            for job in gone:
                await loop.run_in_executor(engine, job.close)
            self._had_turns(gone)
        elif chosen := self._next_batch():
            self._had_turns(await loop.run_in_executor(engine, _advance, self.whisper, chosen))
        else:
            await self._idle(loop)

    def _next_batch(self) -> list[ServedJob]:
        """Short requests get every other batch to themselves, so that they need not wait for a full one."""
        ready = [job for job in self.jobs if job.ready]
        short = [] if self._short_ones_had_it else [job for job in ready if job.is_short]
        self._short_ones_had_it = bool(short)
        return short or ready

    def _had_turns(self, jobs: list[ServedJob]) -> None:
        self.jobs = [job for job in self.jobs if job not in jobs] + [job for job in jobs if not job.done]
        for job in jobs:
            self._watched.pop(job, None)
            job.news.set()
        self._ended += sum(job.done for job in jobs)
        if self._ended >= ENDED_JOBS:
            self._ended = 0
            return_free_memory()

    async def _idle(self, loop: asyncio.AbstractEventLoop) -> None:
        """Until a request comes or goes, or a reader has a window."""
        for job in self.jobs:
            if self._watched.get(job) is not job.reading:
                self._watched[job] = job.reading
                job.reading.add_done_callback(lambda _: loop.call_soon_threadsafe(self._changed.set))
        tidying = loop.call_later(IDLE_SECONDS, return_free_memory)
        await self._changed.wait()
        tidying.cancel()


def _advance(whisper: Whisper, jobs: list[ServedJob]) -> list[ServedJob]:
    """If a batch fails, each job is heard alone, and only those fail that fail then too."""
    try:
        advanced = pipeline.advance(whisper, jobs)
        return [job for job in jobs if job in advanced]
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].fail(error)
            return jobs
    for job in jobs:
        job.take_back()
        _advance(whisper, [job])
    return jobs
