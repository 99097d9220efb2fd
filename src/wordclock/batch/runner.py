"""Many recordings through one model in shared batches, each with its own progress, failure and resuming."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.batch.report import Report
from wordclock.batch.resume import Journal, fingerprint, prune_journals
from wordclock.batch.store import Store
from wordclock.errors import InputError, OutputError
from wordclock.media import Audio, open_audio
from wordclock.media.loader import Loader
from wordclock.pipeline.scheduler import Scheduler, load_scheduler
from wordclock.pipeline.tally import Tally
from wordclock.pipeline.transcribe_job import Input, TranscribeJob, channels_of
from wordclock.subtitles.pieces import text_language
from wordclock.transcript import Notice

log = logging.getLogger("wordclock")


@dataclass
class FileWork:
    """A recording on its way: one job, or one for each channel."""

    entry: Entry
    audio: Audio
    key: str  # of its outputs
    journals: dict[TranscribeJob, Journal] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    outputs: list[Path] = field(default_factory=list)  # once they are there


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

    def run(self, entries: Iterable[Entry]) -> Iterator[Report]:
        waiting = map(self._jobs, entries)
        with closing(self._loader):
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

    def _drained(self) -> Iterator[Report]:
        while self._reports:
            yield self._reports.popleft()

    def _jobs(self, entry: Entry) -> list[TranscribeJob]:
        try:
            work = self._open(entry)
        except InputError as error:
            self._reports.append(Report(entry.path, "failed", error=str(error)))
            return []
        self._work |= dict.fromkeys(work.journals, work)
        expected = work.audio.expected_duration
        self._reports.append(
            Report(entry.path, "working" if work.journals else "skipped", 0.0, expected, outputs=work.outputs)
        )
        return list(work.journals)

    def _open(self, entry: Entry) -> FileWork:
        """Open a recording and make its jobs. It gets none if an earlier run has finished it."""
        recipe, options, sources = self._recipe, self._recipe.options, None
        audio = open_audio(self._store.recording(entry.path), options.track)
        if not self._scheduler:
            sources = self._read(audio)  # while the model loads, which takes seconds on a GPU
            self._scheduler = load_scheduler(recipe.model_options, self._loader)
        recognizer = self._scheduler.models.recognizer
        model = [recognizer.revision, recognizer.backend.device, recipe.model_options.precision]
        key = fingerprint(audio.sha256(), model, recipe.job_facts(entry))
        work = FileWork(entry, audio, fingerprint(key, recipe.output_facts(entry)))
        work.outputs = self._store.finished_outputs(work.key, entry)
        if work.outputs:
            for source in sources or ():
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
                yield Report(path, "written", *seconds, warnings=self._write(work), outputs=work.outputs)
            except (InputError, OutputError) as error:
                yield Report(path, "failed", *seconds, error=str(error))

    def _write(self, work: FileWork) -> list[Notice]:
        transcript, render = self._recipe.result(work.entry, list(work.journals))
        texts = {path: render(format, path) for format, path in work.entry.outputs.items()}
        if work.entry.is_beside:
            work.outputs = self._store.finish_beside(work.key, work.entry, text_language(transcript), texts)
        else:
            self._store.finish(work.key, texts)
            work.outputs = list(texts)
        for journal in work.journals.values():
            journal.remove()
        return transcript["warnings"]
