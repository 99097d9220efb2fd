"""The one scheduler. The command, Python, the server and Ray workers all run their jobs through it.

Whichever thread waits for a result starts the next batch, for every job. On a GPU, other threads finish it.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from math import ceil
from threading import Event, Lock
from typing import Any, TypeVar

from wordclock.asr.base import too_large
from wordclock.asr.loading import load_recognizer
from wordclock.backends import open_backend
from wordclock.backends.base import passes
from wordclock.errors import CancelledError, DeviceFullError
from wordclock.media.loader import Loader
from wordclock.options import ModelOptions
from wordclock.pipeline.base import Job, Models, Route, Started
from wordclock.pipeline.batch_sizes import next_batch_size, stretched_size
from wordclock.speakers.loading import SpeakerModel
from wordclock.vad.segmentation import load_vad

log = logging.getLogger("wordclock")

SHARE_BESIDE_LIVE = 1 / 8  # of a batch: one window on a CPU, and on a GPU about 70 ms of turbo's time
BATCHES_AHEAD = 3  # two may be collected at once, and a third shows that neither is the last
J = TypeVar("J", bound=Job)
T = TypeVar("T")


@dataclass(eq=False)
class Batch:
    """Tasks of one route, from any jobs."""

    route: Route
    owners: dict[Any, Job]  # by task, in order
    started: Started | None = None
    outcome: Future[Mapping[Any, Any] | Exception] = field(default_factory=Future)

    @property
    def is_urgent(self) -> bool:
        return any(job.is_urgent for job in self.owners.values())

    @property
    def is_interactive(self) -> bool:
        return any(job.is_interactive for job in self.owners.values())

    @property
    def is_wanted(self) -> bool:
        return not all(job.done for job in self.owners.values())

    def start(self, models: Models) -> Started:
        self.started = self.started or self.route.start(models, list(self.owners))
        return self.started

    def part(self, tasks: Iterable[Any]) -> "Batch":
        return Batch(self.route, {task: self.owners[task] for task in tasks})


class Scheduler:
    def __init__(self, models: Models, loader: Loader, batch_size: int | None = None) -> None:
        self.models, self.loader, self.changes = models, loader, loader.changes
        self.batch_size = batch_size or models.recognizer.batch_size
        self._has_size_limit = bool(batch_size) or models.recognizer.backend.device != "cpu"
        loader.read_ahead(self.batch_size)
        self._turn = Lock()  # held by the thread that runs a batch; it alone touches what follows
        self._jobs: dict[Job, None] = {}  # in the order in which they are asked for tasks
        self._queue: deque[Batch] = deque()  # the next batch, and then one that is encoded early
        self._running: deque[Batch] = deque()  # in `finish`, or waiting for those before them to be done
        self._threads = ThreadPoolExecutor(models.recognizer.backend.concurrent_batches, "wordclock-batch")
        self._urgent_went_first = False
        self._added: deque[Job] = deque()

    def run(self, jobs: Iterable[J], cancel: Event | None = None) -> Generator[tuple[J, bool], None, None]:
        """Yield a job each time that it has advanced, with True the last time.

        Jobs are taken from `jobs` as batches have room. Setting `cancel` or closing the generator ends them.
        """
        waiting, reading, active = iter(jobs), deque[J](), dict[J, int]()  # with the updates yielded so far
        try:
            while True:
                room = self._room - sum(job.tasks_left() for job in active)
                while (room > 0 or len(active) < self.loader.readers) and (
                    job := reading.popleft() if reading else next(waiting, None)
                ):
                    active[job], room = 0, room - job.tasks_left()
                    self.add(job)
                # These only read ahead, so that they keep no batch waiting when their turn comes.
                reading.extend(islice(waiting, self.loader.readers - 1 - len(reading)))
                if not active:
                    return
                if cancel and cancel.is_set():
                    raise CancelledError("the job was cancelled")
                seen = self.changes.count
                if all(job.updates == yielded for job, yielded in active.items()):
                    self.advance(seen)
                for job in [job for job, yielded in active.items() if job.updates != yielded]:
                    active[job] = job.updates
                    if is_last := job.done:
                        del active[job]
                    yield job, is_last
        finally:
            self.cancel(chain(active, reading))

    @property
    def jobs(self) -> Iterable[Job]:
        """The jobs in hand. Only a job that is being asked for a task may look."""
        return self._jobs

    def add(self, job: Job) -> None:
        self._added.append(job)
        self.changes.add()

    def cancel(self, jobs: Iterable[Job]) -> None:
        """End these jobs. A batch that is running goes on, but its results for them are dropped."""
        for job in jobs:
            job.close(CancelledError("the job was cancelled"))
        if self._turn.acquire(blocking=False):
            self._drop_ended()
            self._turn.release()
        self.changes.add()

    def advance(self, seen: int) -> None:
        """Move a batch on. If none can, or another thread is at it, wait for `changes` after `seen`."""
        if self._turn.acquire(blocking=False):
            try:
                has_run = self._run_next_batch()
            except BaseException:  # an interrupt can leave any job half updated, other threads' too
                has_run = True
                for job in self._jobs:
                    job.close(CancelledError("the job was interrupted"))
                raise
            finally:
                has_ended = self._drop_ended()
                self._turn.release()
                if has_run or has_ended or self.changes.count != seen:
                    self.changes.add()
        self.changes.wait(seen)

    def _run_next_batch(self) -> bool:
        """Launch a batch, and take the oldest one's results once there is no room or no other to launch.

        Which results a batch can build on thus never depends on how long anything took.
        """
        self._drop_ended()
        if has_lane := sum(not batch.outcome.done() for batch in self._running) < self._most_running:
            self._fill_queue()
        if has_launched := has_lane and bool(self._queue):
            self._launch(batch := self._queue.popleft())
            self._running.appendleft(batch) if batch.is_urgent else self._running.append(batch)
        if not self._running:
            return False
        first, is_full = self._running[0], len(self._running) >= self._most_held
        is_awaited = first.is_interactive or (has_lane and not has_launched)
        if is_full or first.is_urgent or (is_awaited and first.outcome.done()):
            self._conclude(self._running.popleft())
            return True
        return has_launched

    def _launch(self, batch: Batch) -> None:
        """Begin to finish a batch, and let the encoder begin on the following one meanwhile."""
        started = _caught(partial(self._prepare, batch))
        batch.started = None
        if isinstance(started, Exception):
            batch.outcome.set_result(started)
        elif self._most_running == 1 or batch.is_urgent:
            batch.outcome.set_result(_caught(partial(self._finish, batch.route, started)))
        else:
            batch.outcome = self._threads.submit(_caught, partial(self._finish, batch.route, started))
            batch.outcome.add_done_callback(lambda _: self.changes.add())

    def _prepare(self, batch: Batch) -> Started:
        """Do what must come in order. The next batch is started first, so that the encoder never waits."""
        started = self._start(batch)
        if self._overlaps and not self._queue:
            # A GPU encodes short tasks at once, so they gain more from sharing a batch with later ones.
            early = [job for job in self._jobs if not job.is_urgent or self._most_running == 1]
            self._queue += self._collect(early, len(batch.owners))
        if self._overlaps and self._queue:
            self._start_early(self._queue[0])
        with self.models.recognizer.backend.working():
            return batch.route.identify(self.models, started) if started.inputs else started

    def _finish(self, route: Route, started: Started) -> Mapping[Any, Any]:
        with self.models.recognizer.backend.working():
            return route.finish(self.models, started) if started.inputs else {}

    def _conclude(self, batch: Batch) -> None:
        """Wait for a batch, and hand its results to their jobs. If it failed, arrange for another try."""
        if not isinstance(outcome := batch.outcome.result(), Exception):
            for task, job in batch.owners.items():
                with _failing_alone(job):
                    if not job.done:
                        job.accept(task, outcome.get(task))
            return
        wait(later.outcome for later in self._running)
        self._queue.extendleft(later.part(later.owners) for later in reversed(self._running))
        self._running.clear()
        if isinstance(outcome, MemoryError) and self.batch_size > 1:
            self._halve_batches(batch)
        else:
            self._isolate_failure(batch, outcome)

    def _start(self, batch: Batch) -> Started:
        with self.models.recognizer.backend.working():
            return batch.start(self.models)

    def _start_early(self, batch: Batch) -> None:
        try:
            self._start(batch)
        except MemoryError:
            raise
        except Exception as error:  # it is met again in the batch's turn, and is no fault of the one before
            log.debug("the next batch could not start early: %s", error)

    @property
    def _most_running(self) -> int:
        return self.models.recognizer.backend.concurrent_batches if self._overlaps else 1

    @property
    def _most_held(self) -> int:
        """Of batches whose results are not yet taken. Later ones keep the device busy during a slow one."""
        return 2 * self._most_running - 1

    @property
    def _overlaps(self) -> bool:
        return self.models.recognizer.overlaps and self.batch_size > 1

    @property
    def _room(self) -> int:
        """How many tasks the jobs in hand should have, to fill the batches that are on their way.

        At first that is fewer, so that the first batches do not wait for recordings that were just opened.
        """
        out = len(self._running) + len(self._queue)
        return min(out + BATCHES_AHEAD, self._most_held + self._most_running) * self.batch_size

    def _fill_queue(self) -> None:
        """Queue the next batch. Urgent jobs get every other one."""
        may_go_first = not self._urgent_went_first and not all(job.is_urgent for job in self._jobs)
        urgent = self._collect([job for job in self._jobs if job.is_urgent]) if may_go_first else []
        self._urgent_went_first = bool(urgent)
        self._queue.extendleft(urgent)
        if not self._queue:
            self._queue += self._collect(list(self._jobs))

    def _next_size(self, in_hand: int) -> int:
        if any(job.is_urgent for job in self._jobs):
            return self.batch_size
        out = in_hand + sum(len(batch.owners) for batch in chain(self._queue, self._running))
        retries = sum(job.retries_waiting() for job in self._jobs)
        fresh = sum(job.tasks_left() for job in self._jobs) - out - retries
        if self._most_running > 1:
            return next_batch_size(self.batch_size, out, fresh, retries)
        is_bound = self._has_size_limit or any(job.is_interactive for job in self._jobs)
        return self.batch_size if is_bound else stretched_size(self.batch_size, fresh + retries)

    def _collect(self, jobs: list[Job], in_hand: int = 0) -> list[Batch]:
        """Take up to a batch of tasks, from the jobs in turn. Each route gets a batch of its own."""
        offering = deque(job for job in jobs if not job.is_gathering())
        room, owners = self._next_size(in_hand), defaultdict[Route, dict[Any, Job]](dict)
        share = ceil(room * SHARE_BESIDE_LIVE) if any(job.is_live for job in self._jobs) else room
        while offering and room:
            job = offering.popleft()
            with _failing_alone(job):
                if not job.done and (share or job.is_live) and (offer := job.next_task()):
                    route, task = offer
                    owners[route][task], room = job, room - 1
                    share -= not job.is_live
                    offering.append(job)
                    self._jobs[job] = self._jobs.pop(job)
        return [Batch(*entry) for entry in owners.items()]

    def _halve_batches(self, failed: Batch) -> None:
        self.batch_size, self._has_size_limit = self.batch_size // 2, True
        self.loader.read_ahead(self.batch_size)
        log.info("out of memory; going on with %d windows at a time", self.batch_size)
        batches = [failed, *self._queue]
        self._queue = deque(b.part(some) for b in batches for some in passes(list(b.owners), self.batch_size))
        batches.clear()
        self.models.recognizer.shrink(self.batch_size)
        self.models.recognizer.backend.free_memory()

    def _isolate_failure(self, batch: Batch, error: Exception) -> None:
        """Run each job's tasks again by themselves, so that only a job that fails alone gets the error."""
        jobs = list(dict.fromkeys(batch.owners.values()))
        if len(jobs) == 1:
            recognizer = self.models.recognizer
            is_full = isinstance(error, MemoryError)
            jobs[0].close(too_large(recognizer.name, recognizer.backend.device) if is_full else error)
            return
        for job in reversed(jobs):
            self._queue.appendleft(batch.part(task for task, owner in batch.owners.items() if owner is job))

    def _drop_ended(self) -> bool:
        """Take in new jobs and forget those that have ended. Return whether any had."""
        while self._added:
            self._jobs[self._added.popleft()] = None
        count, self._jobs = len(self._jobs), {job: None for job in self._jobs if not job.done}
        self._queue = deque(b for b in self._queue if b.is_wanted)
        self._running = deque(b for b in self._running if b.is_wanted)
        return len(self._jobs) < count


def _caught(work: Callable[[], T]) -> T | Exception:
    try:
        return work()
    except MemoryError:
        return MemoryError()  # a new one, since a traceback would keep the device's memory
    except Exception as error:
        return error


@contextmanager
def _failing_alone(job: Job) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        job.close(error)


def load_scheduler(options: ModelOptions, loader: Loader | None = None) -> Scheduler:
    """Load the models. A `loader` may already be reading the first recording."""
    backend = open_backend(options)
    try:
        recognizer = load_recognizer(options, backend)
    except DeviceFullError:
        if options.device != "auto" or backend.device == "cpu":
            raise
        recognizer = None
    if recognizer is None:  # only now has the error let go of what was on the card
        log.warning(
            "using the CPU, since %s has too little free memory for %s", backend.device, options.model
        )
        backend.free_memory()
        return load_scheduler(replace(options, device="cpu"), loader)
    models = Models(recognizer, load_vad(backend, options.model_dir), SpeakerModel(backend, options))
    return Scheduler(models, loader or Loader(backend.device), options.batch_size)
