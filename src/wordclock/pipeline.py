"""The main job: windows of many recordings are encoded, decoded, timed, checked and handed back."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from math import inf
from threading import RLock

from wordclock.jobs.job import Job, Task
from wordclock.media.mel import FRAME_RATE, WINDOW_SECONDS
from wordclock.timing.lines import decoded_lines
from wordclock.timing.passage import Line, Passage
from wordclock.transcript import Notice, Segment, Span, Word
from wordclock.whisper.decoding import Request, decode, silent
from wordclock.whisper.glance import glance
from wordclock.whisper.model import Batch, Whisper
from wordclock.windows import holes, invented
from wordclock.windows.loudness import frame_at
from wordclock.windows.voice import ask, audible

__all__ = ["Job", "advance", "run"]

# One batch at a time: each uses every core, and Numba's plainest thread pool cannot be shared.
ENGINE = RLock()
LEAST_VOICE = 10  # frames, for a window to be worth decoding
SHORTEST_HALF = 300  # frames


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
        task.heard["segments"].sort(key=lambda segment: segment["start"])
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
    write_text(whisper, batch, tasks)
    time_words(whisper, batch, tasks)
    drop_invented(whisper, tasks)
    for task in tasks:
        keep_text(whisper, task)
    return missed_parts(whisper, tasks)


def with_voice(whisper: Whisper, tasks: list[Task], in_doubt: list[Task]) -> list[Task]:
    """Without those of `in_doubt` in which the detector hears nobody."""
    ask(whisper.detector, [(task.voice, [(0, task.clip.loudness.frames)]) for task in in_doubt])
    return [task for task in tasks if task not in in_doubt or task.voice.heard.sum() >= LEAST_VOICE]


def choose_languages(whisper: Whisper, batch: Batch, tasks: list[Task]) -> list[Task]:
    """Returns the tasks in which someone may speak."""
    glances = dict(zip(tasks, glance(whisper, batch, range(len(tasks))), strict=True))
    for slot, (task, seen) in enumerate(glances.items()):
        task.passage = Passage(slot, "", task.job.options, [])
        task.no_speech_prob, task.language_prob = seen.no_speech_prob, float(seen.languages.max())
    tasks = with_voice(whisper, tasks, [t for t in tasks if t.no_speech_prob > 0.3 or t.language_prob < 0.8])
    for task in tasks:
        if not task.is_part:
            task.heard["languages"] = task.job.languages.observe(
                glances[task], batch.seconds[task.passage.slot]
            )
        task.passage.language = task.language or task.job.languages.choose(glances[task])
    return tasks


def write_text(whisper: Whisper, batch: Batch, tasks: list[Task]) -> None:
    requests = [
        Request(
            t.passage.slot,
            t.passage.language,
            t.job.options,
            t.prompt,
            frame_at(t.clip.start),
            t.no_speech_prob,
        )
        for t in tasks
    ]
    for task, request, decoded in zip(tasks, requests, decode(whisper, batch, requests), strict=True):
        task.decoded = decoded
        if not silent(decoded, request):
            written = "en" if request.options.task == "translate" else request.language
            seconds = batch.seconds[request.slot]
            task.passage.lines = decoded_lines(whisper.tokenizer, decoded, seconds, written, request.options)
        task.passage = task.job.text_to_time(task)


def time_words(whisper: Whisper, batch: Batch, tasks: list[Task]) -> None:
    passages = [task.passage for task in tasks if task.passage.lines and task.job.options.word_timestamps]
    for name in sorted({passage.options.aligner for passage in passages}):
        aligner = import_module(f"wordclock.timing.{name}")
        aligner.align(whisper, batch, [passage for passage in passages if passage.options.aligner == name])


def drop_invented(whisper: Whisper, tasks: list[Task]) -> None:
    doubts = [invented.doubtful(task.passage.lines, task.clip.end - task.clip.start) for task in tasks]
    ask(
        whisper.detector,
        [(task.voice, map(invented.frames, lines)) for task, lines in zip(tasks, doubts, strict=True)],
    )
    for task in tasks:
        trust = (1 - task.no_speech_prob) * task.language_prob**0.5
        lines = [line for line in task.passage.lines if invented.spoken(task.voice, line, trust)]
        if (silence := task.job.options.hallucination_silence_threshold) is not None:
            lines = invented.without_strays(lines, task.clip.end - task.clip.start, silence)
        task.passage.lines = lines


def keep_text(whisper: Whisper, task: Task) -> None:
    """Move the window's lines to the media's clock."""
    clip = task.clip
    task.heard["segments"] += [segment(whisper, task, line) for line in task.passage.lines]
    sounds = (
        Span(start=clip.start + one["start"], end=clip.start + one["end"])
        for one in task.passage.untranscribed
    )
    task.heard["untranscribed"] += [
        one for one in sounds if clip.valid_start <= one["start"] < clip.valid_end
    ]


def segment(whisper: Whisper, task: Task, line: Line) -> Segment:
    start, decoded, stamp = task.clip.start, task.decoded, whisper.tokenizer.timestamp
    words: list[Word] = [
        {**word, "start": start + word["start"], "end": start + word["end"]} for word in line.words
    ]
    return Segment(
        id=0,
        seek=frame_at(start),
        start=words[0]["start"],
        end=words[-1]["end"],
        text="".join(word["word"] for word in words),
        tokens=line.tokens
        if task.job.options.without_timestamps
        else [stamp(line.start), *line.tokens, stamp(line.end)],
        temperature=decoded.temperature,
        avg_logprob=decoded.avg_logprob,
        compression_ratio=decoded.compression_ratio,
        no_speech_prob=task.no_speech_prob,
        language=task.passage.language,
        words=words,
    )


def missed_parts(whisper: Whisper, tasks: list[Task]) -> list[Task]:
    gaps = [holes.gaps(task.clip, task.passage.lines) for task in tasks]
    ask(whisper.detector, [(task.voice, spans) for task, spans in zip(tasks, gaps, strict=True)])
    return [
        part
        for task, spans in zip(tasks, gaps, strict=True)
        for hole in holes.holes(task.voice, spans)
        for part in retries(task, hole)
    ]


def retries(task: Task, hole: holes.Frames) -> list[Task]:
    """A hole by itself; in halves if nothing came of it whole; and a warning when that leads nowhere."""
    failures = 0 if task.passage.lines else task.failures + 1
    cut_short = not task.decoded.ended and not task.decoded.looped
    if not failures:
        spans = [hole]
    elif (failures == 1 and hole[1] - hole[0] >= 2 * SHORTEST_HALF) or (
        cut_short and hole[1] - hole[0] >= FRAME_RATE
    ):
        spans = holes.halves(task.clip, hole)
    else:
        start, end = (task.clip.start + frame / FRAME_RATE for frame in hole)
        message = "a voice is heard here, but no words could be made out"
        task.heard["warnings"].append(Notice(kind="hole", start=start, end=end, message=message))
        return []
    return [
        Task(task.job, task.clip.part(*span), task.prompt, task.heard, failures, is_part=True)
        for span in spans
    ]
