"""Many recordings through one model in shared batches, each with its own progress, failure and resuming."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from itertools import chain
from statistics import fmean

from wordclock import pipeline
from wordclock.asr.whisper.model import Whisper, load_whisper
from wordclock.batch.naming import Entry
from wordclock.batch.reading import Reading
from wordclock.batch.recipe import Recipe
from wordclock.batch.report import Report
from wordclock.batch.resume import Journal, fingerprint, prune_journals
from wordclock.batch.store import Store
from wordclock.errors import InputError, WordclockError
from wordclock.hearing.job import Job
from wordclock.media import Audio, open_audio
from wordclock.transcript import Notice

log = logging.getLogger("wordclock")


@dataclass
class _Work:
    """A recording on its way: one job, or one for each channel."""

    entry: Entry
    audio: Audio
    key: str  # of its outputs
    jobs: list[Job] = field(default_factory=list)
    journals: list[Journal] = field(default_factory=list)
    reported: dict[int, int] = field(default_factory=dict)  # segments, for each job that is not done


def run_files(
    recipe: Recipe, entries: Iterable[Entry], whisper: Whisper | None = None, store: Store | None = None
) -> Iterator[Report]:
    """Write each entry's outputs. Without `whisper`, the model is loaded once a recording can be read."""
    prune_journals()
    loaded = cache(lambda: whisper or load_whisper(recipe.model_options))
    return _Runner(recipe, loaded, store or Store()).run(entries)


class _Runner:
    def __init__(self, recipe: Recipe, whisper: Callable[[], Whisper], store: Store) -> None:
        self._recipe, self._whisper, self._store = recipe, whisper, store
        self._reports: deque[Report] = deque()  # made while the pipeline was asking for its next job
        self._work: dict[int, _Work] = {}  # by the id of each of its jobs
        self._reading = Reading(recipe.model_options.device)

    def run(self, entries: Iterable[Entry]) -> Iterator[Report]:
        waiting = map(self._jobs, entries)
        with closing(self._reading):
            for first in waiting:
                yield from self._drained()
                if first:
                    yield from self._heard(chain(first, chain.from_iterable(waiting)))
        yield from self._drained()

    def _heard(self, jobs: Iterable[Job]) -> Iterator[Report]:
        with closing(pipeline.run(self._whisper(), jobs)) as advancing:
            for job in advancing:
                yield from self._drained()
                yield from self._advanced(job)

    def _drained(self) -> Iterator[Report]:
        while self._reports:
            yield self._reports.popleft()

    def _jobs(self, entry: Entry) -> list[Job]:
        try:
            work = self._started(entry)
        except InputError as error:
            self._reports.append(Report(entry.path, "failed", error=str(error)))
            return []
        self._work |= {id(job): work for job in work.jobs}
        expected = work.audio.expected_duration
        self._reports.append(Report(entry.path, "working" if work.jobs else "skipped", 0.0, expected))
        return list(work.jobs)

    def _started(self, entry: Entry) -> _Work:
        """With no jobs if an earlier run has finished it."""
        recipe, options = self._recipe, self._recipe.options
        audio = open_audio(source := self._store.recording(entry.path), options.track)
        read = self._reading.chosen(source, audio, options)
        whisper = self._whisper()
        model = [whisper.checkpoint.revision, whisper.backend.device, recipe.model_options.precision]
        heard = fingerprint(type(recipe).__name__, audio.sha256(), model, asdict(options))
        work = _Work(entry, audio, fingerprint(heard, recipe.facts(entry)))
        if self._store.is_finished(work.key, list(entry.outputs.values())):
            return work
        for part in map(audio.channel, range(audio.channels)) if options.split_channels else [audio]:
            journal = self._store.journal(fingerprint(heard, part.only_channel))
            if journal.resumes:
                log.info("%s: going on from where an earlier run stopped", part.name)
            work.reported[len(work.jobs)] = 0
            work.jobs.append(recipe.job(whisper, entry, part, journal, read))
            work.journals.append(journal)
        return work

    def _advanced(self, job: Job) -> Iterator[Report]:
        work = self._work[id(job)]
        index = work.jobs.index(job)
        seconds = fmean(each.heard_seconds for each in work.jobs)
        report = partial(
            Report, work.entry.path, seconds=seconds, expected_seconds=work.audio.expected_duration
        )
        segments = job.segments[work.reported[index] :]
        work.reported[index] += len(segments)
        yield report("working", channel=index if len(work.jobs) > 1 else None, segments=segments)
        if job.done:
            del self._work[id(job)], work.reported[index]
        if not work.reported:
            try:
                yield report("written", warnings=self._written(work))
            except WordclockError as error:
                yield report("failed", error=str(error))

    def _written(self, work: _Work) -> list[Notice]:
        for job in work.jobs:
            if job.error:
                raise job.error
        transcript, render = self._recipe.result(self._whisper(), work.entry, work.jobs)
        self._store.finish(
            work.key, {path: render(format, path) for format, path in work.entry.outputs.items()}
        )
        for journal in work.journals:
            journal.remove()
        return transcript["warnings"]
