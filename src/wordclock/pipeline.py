"""The main job: windows of many recordings are encoded, decoded, timed, checked and handed back."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from math import inf
from threading import RLock

from wordclock.asr.passage import Passage
from wordclock.asr.whisper.decoding import decode, silent
from wordclock.asr.whisper.language_id import glance
from wordclock.asr.whisper.model import Batch, Whisper
from wordclock.asr.whisper.timestamps import decoded_lines
from wordclock.backends import readers_for
from wordclock.hearing.backlog import Backlog, with_voice
from wordclock.hearing.job import Job
from wordclock.hearing.task import Task
from wordclock.media.mel import WINDOW_SECONDS
from wordclock.timing import aligners
from wordclock.vad.speech_track import ask
from wordclock.verify import hallucinations as invented
from wordclock.verify import missed_speech as holes

# One batch at a time: each uses every core, and Numba's plainest thread pool cannot be shared.
ENGINE = RLock()
LANGUAGE_STRETCHES = 9
TRUSTED = 0.8  # below this, the detector is asked about the whole window


def run(whisper: Whisper, jobs: Iterable[Job]) -> Generator[Job, None, None]:
    """Yield a job each time that it has advanced. Jobs are started as batches have room for them."""
    waiting, active, started = iter(jobs), list[Job](), deque[Job]()
    coming, parts = Backlog(whisper), list[Task]()
    try:
        while True:
            while has_room(whisper, active) and (
                job := started.popleft() if started else next(waiting, None)
            ):
                active.append(job)
            # These only read ahead, so that they keep no batch waiting when their turn comes.
            started.extend(islice(waiting, readers_for(whisper.backend.device) - 1 - len(started)))
            if not active:
                return
            present = coming or Backlog(whisper, active)
            coming = present.following = next_backlog(present, active, parts)
            yield from settle(whisper, present)
            parts = present.parts
            active = [job for job in active if not job.done]
    finally:
        coming.rewind()  # or the process could not end before that batch is encoded
        for job in chain(active, started):
            job.close()


def has_room(whisper: Whisper, active: Sequence[Job]) -> bool:
    return sum(map(windows_left, active)) < 2 * whisper.batch_size or len(active) < readers_for(
        whisper.backend.device
    )


def next_backlog(present: Backlog, jobs: Sequence[Job], parts: list[Task]) -> Backlog:
    """Empty where a batch is not begun before its turn."""
    whisper = present.whisper
    if whisper.overlaps:
        # The first batch of all is not under way yet. If it does not fit, `hear` will find that out again.
        with ENGINE, suppress(MemoryError), whisper.working():
            present.encode()
    return Backlog(whisper, jobs if whisper.overlaps or parts else (), parts)


def windows_left(job: Job) -> float:
    if job.options.condition_on_previous_text:
        return 1  # it has only ever one to offer
    return max(((job.audio.expected_duration or inf) - job.heard_seconds) / WINDOW_SECONDS, 1)


def advance(whisper: Whisper, jobs: Sequence[Job]) -> list[Job]:
    """Hear one batch, for which the jobs take turns. Returns those that had a part in it or have ended."""
    return settle(whisper, Backlog(whisper, jobs))


def settle(whisper: Whisper, backlog: Backlog) -> list[Job]:
    jobs = [job for job in backlog.jobs if not job.done]
    with ENGINE:
        hear(whisper, backlog)
    for task in backlog.finished():
        task.finish()
        task.job.accept(task)
    for job in jobs:
        job.finish_if_over()
    return jobs


def hear(whisper: Whisper, backlog: Backlog) -> None:
    """Fill in what each task has heard. Parts of windows that were missed go round again."""
    while backlog:
        with suppress(MemoryError), whisper.working(backlog.chores()):
            backlog.move_on(hear_once(whisper, backlog))
            continue
        # Only here, with the error gone, does nothing else hold on to the device's memory.
        backlog.give_up_memory()
        whisper.halve_batch()


def hear_once(whisper: Whisper, backlog: Backlog) -> list[Task]:
    """Returns the parts to hear again. No text is kept until the device has done all its work."""
    if not (batch := backlog.encode()):
        return []
    if backlog.ahead:
        backlog.ahead.begin()  # enough to keep a GPU busy until decoding is under way
    tasks = choose_languages(whisper, batch, backlog.voiced)
    tasks, bilingual = split(tasks, Task.parts_by_language)
    write_text(whisper, batch, tasks)
    if backlog.ahead:
        backlog.ahead.encode()  # from here on it is mostly the host that works
    find_words(whisper, tasks)
    put_in_scripts(whisper, batch, tasks)
    time_words(whisper, batch, tasks)
    tasks, miscounted = split(tasks, Task.parts_by_repeat)
    drop_invented(whisper, tasks)
    missed = missed_parts(whisper, tasks)
    for task in tasks:
        task.keep_text()
    return bilingual + miscounted + missed


def split(tasks: list[Task], parts_of: Callable[[Task], list[Task]]) -> tuple[list[Task], list[Task]]:
    """The tasks that stay whole, and the parts of the others."""
    parts = {task: parts_of(task) for task in tasks}
    return [task for task in tasks if not parts[task]], list(chain.from_iterable(parts.values()))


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
    for task, decoded in zip(tasks, decode(whisper, batch, [task.request() for task in tasks]), strict=True):
        task.decoded = decoded


def find_words(whisper: Whisper, tasks: list[Task]) -> None:
    for task in tasks:
        if not silent(task.decoded, request := task.request()):
            task.passage.lines = decoded_lines(whisper.tokenizer, request, task.decoded, task.clip)


def put_in_scripts(whisper: Whisper, batch: Batch, tasks: list[Task]) -> None:
    if scripted := [(task.job.script, task.passage) for task in tasks if task.job.script is not None]:
        from wordclock.timing.script.correcting import correct

        correct(whisper, batch, scripted)


def time_words(whisper: Whisper, batch: Batch, tasks: list[Task]) -> None:
    passages = [task.passage for task in tasks if task.passage.lines and task.job.options.word_timestamps]
    aligners.time_words(whisper, batch, passages)


def drop_invented(whisper: Whisper, tasks: list[Task]) -> None:
    doubts = [invented.doubtful(task.clip, task.passage.lines, task.passage.speech) for task in tasks]
    ask(whisper.detector, zip((task.voice for task in tasks), doubts, strict=True))
    for task in tasks:
        task.drop_invented()


def missed_parts(whisper: Whisper, tasks: list[Task]) -> list[Task]:
    gaps = [(task, gap) for task in tasks for gap in holes.gaps(task.voice, task.passage.lines)]
    ask(whisper.detector, [(gap.voice, [gap.span]) for _, gap in gaps])
    return [part for task, gap in gaps if (hole := holes.hole(gap)) for part in task.retries(hole)]
