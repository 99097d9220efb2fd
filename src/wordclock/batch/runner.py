"""Many recordings through one model in shared batches, each with its own progress, failure and resuming."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe, Texts
from wordclock.batch.report import Report
from wordclock.batch.resume import Journal, fingerprint, prune_journals
from wordclock.batch.store import Store
from wordclock.errors import InputError, OutputError
from wordclock.media import Audio, open_audio
from wordclock.media.loader import Loader
from wordclock.pipeline.scheduler import Scheduler, load_scheduler
from wordclock.pipeline.tally import Tally
from wordclock.pipeline.transcribe_job import Input, TranscribeJob, channels_of
from wordclock.subtitles.segment_text import text_language
from wordclock.transcript import Transcript

log = logging.getLogger("wordclock")

WORTH_A_PROCESS = 300  # seconds of sound, whose transcript takes 15 ms to write


class Opened(NamedTuple):
    entry: Entry
    audio: Audio
    sources: list[Input]  # if it is being read already


@dataclass
class FileWork:
    """A recording on its way: one job, or one for each channel."""

    entry: Entry
    audio: Audio
    key: str  # of its outputs
    journals: dict[TranscribeJob, Journal] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    outputs: list[Path] = field(default_factory=list)  # once they are there


class Writing(NamedTuple):
    work: FileWork
    transcript: Transcript
    texts: Future[Texts]


def run_files(
    recipe: Recipe, entries: Iterable[Entry], scheduler: Scheduler | None = None, store: Store | None = None
) -> Iterator[Report]:
    """Write each entry's outputs. Without a scheduler, the model is loaded once a recording can be read."""
    prune_journals()
    return Runner(recipe, scheduler, store or Store()).run(entries)


class Runner:
    def __init__(self, recipe: Recipe, scheduler: Scheduler | None, store: Store) -> None:
        self._recipe, self._scheduler, self._store = recipe, scheduler, store
        self._loader = scheduler.loader if scheduler else Loader(recipe.model_options.device)
        self._reports: deque[Report] = deque()  # made while the scheduler was asking for its next job
        self._work: dict[TranscribeJob, FileWork] = {}
        self._threads = ThreadPoolExecutor(self._loader.readers, "wordclock-files")
        self._writing: deque[Writing] = deque()

    def run(self, entries: Iterable[Entry]) -> Iterator[Report]:
        waiting = map(self._jobs, self._opened_ahead(entries))
        with closing(self._loader), self._threads:
            for first in waiting:  # one at a time until there is work, so that failures are reported at once
                yield from self._drained()
                if first:
                    yield from self._run_jobs(chain(first, chain.from_iterable(waiting)))
        yield from self._drained()

    def _run_jobs(self, jobs: Iterable[TranscribeJob]) -> Iterator[Report]:
        assert self._scheduler
        with closing(self._scheduler.run(jobs)) as advancing:
            for job, is_last in advancing:
                yield from self._drained()
                yield from self._reports_of(job, is_last)
                yield from self._written(waits=False)
        yield from self._written(waits=True)

    def _opened_ahead(self, entries: Iterable[Entry]) -> Iterator[Opened | Report]:
        """Open recordings a few before their turn, so that they are hashed by then."""
        opening = map(self._opened, entries)
        ahead = deque(islice(opening, self._loader.readers - 1))
        for opened in opening:
            ahead.append(opened)
            yield ahead.popleft()
        yield from ahead

    def _opened(self, entry: Entry) -> Opened | Report:
        try:
            audio = open_audio(self._store.recording(entry.path), self._recipe.options.track)
            if not self._scheduler:  # it is read while the model loads, which takes seconds on a GPU
                return Opened(entry, audio, self._read(audio))
        except InputError as error:
            return Report(entry.path, "failed", error=str(error))
        self._threads.submit(audio.sha256)
        return Opened(entry, audio, [])

    def _drained(self) -> Iterator[Report]:
        while self._reports:
            yield self._reports.popleft()

    def _jobs(self, opened: Opened | Report) -> list[TranscribeJob]:
        if isinstance(opened, Report):
            self._reports.append(opened)
            return []
        entry = opened.entry
        try:
            work = self._planned(*opened)
        except InputError as error:
            self._reports.append(Report(entry.path, "failed", error=str(error)))
            return []
        self._work |= dict.fromkeys(work.journals, work)
        expected = work.audio.expected_duration
        self._reports.append(
            Report(entry.path, "working" if work.journals else "skipped", 0.0, expected, outputs=work.outputs)
        )
        return list(work.journals)

    def _planned(self, entry: Entry, audio: Audio, sources: list[Input]) -> FileWork:
        """Make a recording's jobs. It gets none if an earlier run has finished it."""
        recipe = self._recipe
        self._scheduler = self._scheduler or load_scheduler(recipe.model_options, self._loader)
        recognizer = self._scheduler.models.recognizer
        model = [recognizer.revision, recognizer.backend.device, recipe.model_options.precision]
        key = fingerprint(audio.sha256(), model, recipe.job_facts(entry))
        work = FileWork(entry, audio, fingerprint(key, recipe.output_facts(entry)))
        work.outputs = self._store.finished_outputs(work.key, entry)
        if work.outputs:
            for source in sources:
                source.clips.close()
            return work
        for source in sources or self._read(audio):
            journal = self._store.journal(fingerprint(key, source.audio.only_channel))
            if journal.records:
                log.info("%s: going on from where an earlier run stopped", source.audio.name)
            job = recipe.job(recognizer, entry, source, journal)
            job.speakers.known = recipe.voices
            work.journals[work.tally.add(job)] = journal
        return work

    def _read(self, audio: Audio) -> list[Input]:
        options = self._recipe.options
        return [Input(self._loader, part, options) for part in channels_of(audio, options)]

    def _reports_of(self, job: TranscribeJob, is_last: bool) -> Iterator[Report]:
        work = self._work.pop(job) if is_last else self._work[job]
        segments = work.tally.fresh_segments(job, is_last)
        path, seconds = work.entry.path, (work.tally.seconds[0], work.audio.expected_duration)
        yield Report(
            path, "working", *seconds, job.audio.only_channel if len(work.journals) > 1 else None, segments
        )
        if work.tally.has_ended:
            try:
                self._begin_writing(work)
            except (InputError, OutputError) as error:
                yield Report(path, "failed", *seconds, error=str(error))

    def _begin_writing(self, work: FileWork) -> None:
        """Render the outputs: for a GPU in another process, unless there is nothing else to do."""
        transcript, render = self._recipe.result(work.entry, list(work.journals))
        is_busy = self._work or self._writing
        if self._loader.readers > 1 and is_busy and transcript["duration"] >= WORTH_A_PROCESS:
            texts = self._threads.submit(self._loader.elsewhere, render)
        else:
            (texts := Future[Texts]()).set_result(render())
        self._writing.append(Writing(work, transcript, texts))

    def _written(self, waits: bool) -> Iterator[Report]:
        while self._writing and (waits or self._writing[0].texts.done()):
            work, transcript, texts = self._writing.popleft()
            path, seconds = work.entry.path, (work.tally.seconds[0], work.audio.expected_duration)
            try:
                self._save(work, transcript, texts.result())
                yield Report(path, "written", *seconds, warnings=transcript["warnings"], outputs=work.outputs)
            except (InputError, OutputError) as error:
                yield Report(path, "failed", *seconds, error=str(error))

    def _save(self, work: FileWork, transcript: Transcript, texts: Texts) -> None:
        if work.entry.is_beside:
            work.outputs = self._store.finish_beside(work.key, work.entry, text_language(transcript), texts)
        else:
            self._store.finish(work.key, texts)
            work.outputs = list(texts)
        for journal in work.journals.values():
            journal.remove()
