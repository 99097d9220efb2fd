"""Windows that wait to be heard. The first batch of them may set out before its turn."""

from collections import deque
from collections.abc import Iterator, Sequence

from wordclock.asr.whisper.model import Batch, Whisper
from wordclock.hearing.job import Job
from wordclock.hearing.task import Task
from wordclock.vad.speech_track import ask, audible


def with_voice(whisper: Whisper, tasks: list[Task], in_doubt: list[Task]) -> list[Task]:
    """Without those of `in_doubt` in which the detector hears nobody."""
    ask(whisper.detector, [(task.voice, [(0, task.clip.loudness.frames)]) for task in in_doubt])
    return [task for task in tasks if task not in in_doubt or task.voice.present]


class Backlog:
    """Begins as one batch: some parts to hear again, then new windows, for which the jobs take turns."""

    def __init__(self, whisper: Whisper, jobs: Sequence[Job] = (), parts: Sequence[Task] = ()) -> None:
        self.whisper, self.windows = whisper, list[Task]()  # until their jobs get them back
        offering = deque(jobs)
        while offering and len(parts) + len(self.windows) < whisper.batch_size:
            if task := offering.popleft().next_task():
                self.windows.append(task)
                offering.append(task.job)
        self.tasks = [*parts, *self.windows]
        unasked = set(offering) - {task.job for task in self.tasks}
        self.jobs = [job for job in jobs if job not in unasked]
        self.parts: list[Task] = []  # that came of its tasks
        self.following: Backlog | None = None
        self.rewind()

    def __bool__(self) -> bool:
        return bool(self.tasks)

    @property
    def ahead(self) -> "Backlog | None":
        """What the device is to begin on meanwhile."""
        return self.following if self.whisper.overlaps else None

    def rewind(self) -> None:
        self.begun, self.voiced = 0, list[Task]()
        self.batch: Batch | None = None

    def begin(self) -> None:
        if not self.begun:
            first = self.tasks[: self.whisper.batch_size]
            unclear = [task for task in first if not task.clip.loudness.like_speech]
            if voiced := with_voice(self.whisper, first, unclear):
                self.batch = self.whisper.encode([audible(task.clip) for task in voiced])
            self.begun, self.voiced = len(first), voiced

    def encode(self) -> Batch | None:
        """Of the first batch, the windows that are `voiced`; None if there are none."""
        self.begin()
        if self.batch:
            self.whisper.proceed(self.batch)
        return self.batch

    def move_on(self, parts: list[Task]) -> None:
        """A few parts take almost as long as a full batch, so they wait for one if more are due."""
        del self.tasks[: self.begun]
        (self.parts if self.following else self.tasks).extend(parts)
        self.rewind()

    def give_up_memory(self) -> None:
        self.rewind()
        if self.following:
            self.following.rewind()

    def finished(self) -> list[Task]:
        """Its windows, up to each job's first with a part unheard. The next backlog takes over the rest."""
        if not self.following:
            return self.windows
        unheard = {id(task.heard) for task in self.parts + self.following.tasks}
        done, held, held_jobs = list[Task](), list[Task](), set[Job]()
        for window in self.windows:
            if id(window.heard) in unheard:
                held_jobs.add(window.job)
            (held if window.job in held_jobs else done).append(window)
        self.following.windows[:0] = held
        return done

    def chores(self) -> Iterator[None]:
        """Work in small steps, for the host to do while it waits for a GPU."""
        for job in self.jobs:
            while job.clips.work_ahead():
                yield
