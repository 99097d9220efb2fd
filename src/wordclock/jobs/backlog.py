"""Windows that wait to be heard. On a GPU, the first batch of them sets out before its turn."""

from collections import deque
from collections.abc import Sequence

from wordclock.jobs.job import Job
from wordclock.jobs.task import Task
from wordclock.whisper.model import Batch, Spectra, Whisper
from wordclock.windows.voice import ask, audible


def with_voice(whisper: Whisper, tasks: list[Task], in_doubt: list[Task]) -> list[Task]:
    """Without those of `in_doubt` in which the detector hears nobody."""
    ask(whisper.detector, [(task.voice, [(0, task.clip.loudness.frames)]) for task in in_doubt])
    return [task for task in tasks if task not in in_doubt or task.voice.present]


class Backlog(list[Task]):
    """Begins as one batch, for which the jobs take turns. Parts to hear again are added at its end."""

    def __init__(self, whisper: Whisper, jobs: Sequence[Job] = ()) -> None:
        offering = deque(jobs)
        while offering and len(self) < whisper.batch_size:
            if task := offering.popleft().next_task():
                self.append(task)
                offering.append(task.job)
        unasked = set(offering) - {task.job for task in self}
        self.whisper, self.jobs = whisper, [job for job in jobs if job not in unasked]
        self.following: Backlog | None = None  # what a GPU is to begin on meanwhile
        self.rewind()

    def rewind(self) -> None:
        self.begun, self.voiced = 0, list[Task]()
        self.spectra: Spectra | None = None
        self.batch: Batch | None = None

    def prepare(self) -> None:
        """All that comes before the encoder."""
        if not self.begun:
            first = self[: self.whisper.batch_size]
            unclear = [task for task in first if not task.clip.loudness.like_speech]
            self.begun, self.voiced = len(first), with_voice(self.whisper, first, unclear)
            if self.voiced:
                self.spectra = self.whisper.spectra([audible(task.clip) for task in self.voiced])

    def encode(self) -> Batch | None:
        """Of the first batch, the windows that are `voiced`; None if there are none."""
        self.prepare()
        if self.spectra:
            self.batch, self.spectra = self.whisper.encode_spectra(self.spectra), None
        return self.batch

    def move_on(self, parts: list[Task]) -> None:
        self[:] = self[self.begun :] + parts
        self.rewind()

    def give_up_memory(self) -> None:
        if self.following:
            self.following.rewind()
        self.following = None
        self.rewind()
