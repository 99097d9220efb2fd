"""The main job: windows of many recordings are encoded, decoded, timed, checked and handed back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain
from math import inf
from threading import RLock

from wordclock.jobs.job import Job
from wordclock.jobs.task import Task
from wordclock.media.mel import WINDOW_SECONDS
from wordclock.timing.lines import decoded_lines
from wordclock.timing.passage import Passage
from wordclock.whisper.decoding import decode, silent
from wordclock.whisper.glance import glance
from wordclock.whisper.model import Batch, Whisper
from wordclock.windows import holes, invented
from wordclock.windows.voice import ask, audible

__all__ = ["Job", "advance", "run"]

# One batch at a time: each uses every core, and Numba's plainest thread pool cannot be shared.
ENGINE = RLock()
LANGUAGE_STRETCHES = 9
TRUSTED = 0.8  # below this, the detector is asked about the whole window


def run(whisper: Whisper, jobs: Iterable[Job]) -> Iterator[Job]:
    """Yield a job each time that it has advanced. Jobs are started as batches have room for them."""
    waiting, active = iter(jobs), list[Job]()
    try:
        while True:
            while sum(map(windows_left, active)) < 2 * whisper.batch_size and (job := next(waiting, None)):
                active.append(job)
            if not active:
                return
            yield from advance(whisper, active)
            active = [job for job in active if not job.done]
    finally:
        for job in active:
            job.close()


def windows_left(job: Job) -> float:
    if job.options.condition_on_previous_text:
        return 1  # it has only ever one to offer
    return max(((job.audio.expected_duration or inf) - job.heard_seconds) / WINDOW_SECONDS, 1)


def advance(whisper: Whisper, jobs: Sequence[Job]) -> list[Job]:
    """Hear one batch, for which the jobs take turns. Returns those that had a part in it or have ended."""
    tasks: list[Task] = []
    offering = list(jobs)
    while offering and len(tasks) < whisper.batch_size:
        if task := offering.pop(0).next_task():
            tasks.append(task)
            offering.append(task.job)
    with ENGINE:
        hear(whisper, tasks)
    for task in tasks:
        task.finish()
        task.job.accept(task)
    served = {task.job for task in tasks}
    asked = [job for job in jobs if job in served or job not in offering]
    for job in asked:
        job.finish_if_over()
    return asked


def hear(whisper: Whisper, tasks: list[Task]) -> None:
    """Fill in what each task has heard. Parts of windows that were missed go round again."""
    while tasks:
        now, later = tasks[: whisper.batch_size], tasks[whisper.batch_size :]
        now = with_voice(whisper, now, [task for task in now if not task.clip.loudness.like_speech])
        tasks = later + (hear_once(whisper, now) if now else [])


def hear_once(whisper: Whisper, tasks: list[Task]) -> list[Task]:
    """Returns the parts to hear again."""
    batch = whisper.encode([audible(task.clip) for task in tasks])
    tasks = choose_languages(whisper, batch, tasks)
    tasks, bilingual = split(tasks, Task.parts_by_language)
    write_text(whisper, batch, tasks)
    time_words(whisper, batch, tasks)
    tasks, miscounted = split(tasks, Task.parts_by_repeat)
    drop_invented(whisper, tasks)
    for task in tasks:
        task.keep_text()
    return bilingual + miscounted + missed_parts(whisper, tasks)


def split(tasks: list[Task], parts_of: Callable[[Task], list[Task]]) -> tuple[list[Task], list[Task]]:
    """The tasks that stay whole, and the parts of the others."""
    parts = {task: parts_of(task) for task in tasks}
    return [task for task in tasks if not parts[task]], list(chain.from_iterable(parts.values()))


def with_voice(whisper: Whisper, tasks: list[Task], in_doubt: list[Task]) -> list[Task]:
    """Without those of `in_doubt` in which the detector hears nobody."""
    ask(whisper.detector, [(task.voice, [(0, task.clip.loudness.frames)]) for task in in_doubt])
    return [task for task in tasks if task not in in_doubt or task.voice.present]


def choose_languages(whisper: Whisper, batch: Batch, tasks: list[Task]) -> list[Task]:
    """Returns the tasks in which someone may speak."""
    stretches = LANGUAGE_STRETCHES if any(len(task.job.languages.allowed) > 1 for task in tasks) else 0
    for slot, seen in enumerate(glance(whisper, batch, range(len(tasks)), stretches)):
        tasks[slot].glance, tasks[slot].passage = seen, Passage(slot, "", tasks[slot].job.options, [])
    tasks = with_voice(whisper, tasks, [task for task in tasks if task.trust < TRUSTED])
    for task in tasks:
        task.choose_language()
    return tasks


def write_text(whisper: Whisper, batch: Batch, tasks: list[Task]) -> None:
    requests = [task.request() for task in tasks]
    for task, request, decoded in zip(tasks, requests, decode(whisper, batch, requests), strict=True):
        task.decoded = decoded
        if not silent(decoded, request):
            task.passage.lines = decoded_lines(whisper.tokenizer, request, decoded, task.clip)
        task.passage = task.job.text_to_time(task)


def time_words(whisper: Whisper, batch: Batch, tasks: list[Task]) -> None:
    passages = [task.passage for task in tasks if task.passage.lines and task.job.options.word_timestamps]
    for name in sorted({passage.options.aligner for passage in passages}):
        aligner = import_module(f"wordclock.timing.{name}")
        aligner.align(whisper, batch, [passage for passage in passages if passage.options.aligner == name])


def drop_invented(whisper: Whisper, tasks: list[Task]) -> None:
    ask(whisper.detector, [(task.voice, invented.doubtful(task.clip, task.passage.lines)) for task in tasks])
    for task in tasks:
        task.drop_invented()


def missed_parts(whisper: Whisper, tasks: list[Task]) -> list[Task]:
    gaps = [(task, gap) for task in tasks for gap in holes.gaps(task.voice, task.passage.lines)]
    ask(whisper.detector, [(gap.voice, [gap.span]) for _, gap in gaps])
    return [part for task, gap in gaps if (hole := holes.hole(gap)) for part in task.retries(hole)]
