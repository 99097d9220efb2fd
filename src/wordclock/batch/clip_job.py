"""`clips`: each recording gets a transcript, in shared batches or on a cluster, and is then cut."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from wordclock.batch.clip_cutting import ClipSource, cut_clips
from wordclock.batch.clip_folder import ClipFolder, ClipRow
from wordclock.batch.naming import STANDARD_INPUT, Entry, find_recordings
from wordclock.batch.report import Report
from wordclock.batch.resume import fingerprint
from wordclock.batch.saved_transcripts import find_transcript, free_name
from wordclock.batch.text_files import TextsBeside, name_tags
from wordclock.errors import InputError, ModelError, OutputError, UsageError
from wordclock.formats.given import GivenText, given_text, identity
from wordclock.option_hints import check_keywords
from wordclock.options import (
    CLIP_TRANSCRIBING,
    ClipOptions,
    ModelOptions,
    Options,
    WriterOptions,
    option_names,
)
from wordclock.outputs import STANDARD_OUTPUT
from wordclock.terminal import Progress, log, log_warnings
from wordclock.text.languages import language_code, language_codes

if TYPE_CHECKING:
    from wordclock.api import Model

MOST_THREADS = 8  # that cut recordings side by side; more would only wait for the disk


def clips(
    recordings: str | PathLike[str] | Iterable[str | PathLike[str]],
    output_dir: str | PathLike[str] = "clips",
    *,
    model: "Model | str" = ModelOptions.model,
    ray: str | None = None,
    encoding: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[ClipRow]:
    """Cut recordings, or folders of them, into a data set, as `wordclock clips` does. Return their rows.

    `options` are the command's other flags. An error in one recording is raised after the others.
    """
    check_keywords(options, {*CLIP_TRANSCRIBING, *option_names(ClipOptions, ModelOptions)})
    paths = [Path(recordings)] if isinstance(recordings, str | PathLike) else list(map(Path, recordings))
    job = ClipJob(paths, Path(output_dir), options | {"model": model, "ray": ray, "encoding": encoding})
    positions: dict[Path, tuple[float, float]] = {}
    for report in job.transcribe():
        log_warnings(str(report.path), report.warnings)
        if report.state == "failed":
            job.failures.append(InputError(report.error))
        positions[report.path] = report.seconds, max(report.expected_seconds or 0, report.seconds)
        if progress:
            progress(*map(sum, zip(*positions.values(), strict=True)))
    rows = [row for own in job.cut() for row in own if "file_name" in row]
    if job.failures:
        raise job.failures[0]
    return rows


class ClipJob:
    """Call `transcribe` and then `cut`. `values` are the options, of which `model` may be a loaded one."""

    def __init__(self, inputs: list[Path], output_dir: Path, values: Mapping[str, Any]) -> None:
        if STANDARD_INPUT in inputs or output_dir == STANDARD_OUTPUT:
            raise UsageError("clips reads and writes files, so - cannot stand for one")
        self._scheduler = getattr(values["model"], "scheduler", None)
        self._ray, self._encoding = values["ray"], values["encoding"]
        if self._scheduler and self._ray:
            raise UsageError("each of Ray's workers loads its own model, so give its name")
        named = {**values, "model": self._scheduler.models.recognizer.name} if self._scheduler else values
        self.options, self._model = ClipOptions.pick(values), ModelOptions.pick(named)
        given = Options.pick(values)
        self._needs_speakers = given.diarize or bool(given.names)
        self._transcribing = Options.pick({**values, "diarize": values.get("diarize") is not False})
        stems, failures = find_recordings(inputs)
        self.failures: list[InputError | OutputError] = list(failures)
        self.folder, self._texts_beside = ClipFolder(output_dir), TextsBeside()
        self._stop = Event()
        self.entries: list[Entry] = []  # the recordings that have to be transcribed
        self.sources: dict[Path, ClipSource] = {}
        self._made_from: dict[Path, str] = {}  # the hash of the text, for each transcript that is being made
        self._texts: dict[Path, GivenText] = {}
        for path, stem in stems.items():
            try:
                if not self.folder.is_clip(path):
                    self._add(path, stem)
            except InputError as error:
                self.failures.append(error)

    def _add(self, path: Path, stem: Path) -> None:
        """Choose a recording's transcript: a saved one, unless it was made here from another text."""
        if not path.is_file():
            raise InputError(f"{path}: it is not a file")
        record = self.folder.claim(path, stem)
        place = self.folder.path / record["stem"]
        saved = find_transcript(path, place, self._transcribing.track)
        if not saved or _sha256(saved.path) == record["transcript_sha256"]:
            text = self._text_of(path)
            made_from = hashlib.sha256(json.dumps(text and identity(text)).encode()).hexdigest()
            if not saved or made_from != record["made_from"]:
                if saved:
                    log.info("%s: its text has changed, so %s is made again", path, saved.path)
                source = ClipSource(path, saved.path if saved else free_name(place), record)
                self._texts |= {path: text} if text else {}
                self._wait_for(source, source.transcript)
                self._made_from[path] = made_from
                return
        self.sources[path] = source = ClipSource(path, saved.path, record)
        if any("speaker" in segment for segment in saved.transcript["segments"]):
            return
        if self._needs_speakers:  # the saved words stay, and a hidden transcript gives the turns
            name = fingerprint(record["sha256"], asdict(self._transcribing))
            source.turns = self.folder.hidden / f"{name}.turns"
            if not source.turns.exists():
                self._wait_for(source, source.turns)
        elif self._transcribing.diarize:
            log.info("%s names no speakers; if there are several, add --diarize", saved.path)

    def _wait_for(self, source: ClipSource, output: Path) -> None:
        self.sources[source.path] = source
        self.entries.append(Entry(source.path, {"json": output}))

    def _text_of(self, path: Path) -> GivenText | None:
        try:
            texts = self._texts_beside(path)
        except InputError:
            return None
        if not (texts := [text for text in texts if text.suffix.lower() != ".json"]):  # not this recording's
            return None
        wanted = language_codes(self._transcribing.language)
        named = [text for text in texts if language_code(name_tags(path, text)[1:]) in wanted]
        first, *others = named or [text for text in texts if not name_tags(path, text)] or texts
        if others:
            raise InputError(
                f"{path}: {first.name} and {others[0].name} lie beside it; choose with --language"
            )
        return given_text(first, self._encoding)

    def transcribe(self) -> Iterator[Report]:
        """Save the transcripts that are missing. The caller is to show which recordings fail."""
        if not self.entries:
            return
        from wordclock.batch.align_recipe import AlignRecipe
        from wordclock.batch.runner import run_files

        options = replace(self._transcribing, diarize=self._finds_speakers())
        recipe = AlignRecipe(self._model, options, WriterOptions(), texts=self._texts)
        if self._ray:
            from wordclock.batch.cluster.driver import run_on_cluster

            reports = run_on_cluster(recipe, self.entries, self._ray)
        else:
            reports = run_files(recipe, self.entries, self._scheduler)
        for report in reports:
            if report.state == "failed":
                del self.sources[report.path]
            elif report.outputs and report.path in self._made_from:
                record, written = self.sources[report.path].record, _sha256(report.outputs[0])
                record.update({"made_from": self._made_from[report.path], "transcript_sha256": written})
                self.folder.save(record)
            yield report

    def _finds_speakers(self) -> bool:
        """Return whether to diarize: not if that is turned off, or the speaker model cannot be had."""
        from wordclock.speakers.model_file import speaker_model_bytes

        if self._transcribing.diarize and not self._needs_speakers:
            try:
                if self._scheduler:
                    self._scheduler.models.speakers.encoder()
                else:
                    speaker_model_bytes(self._model.speaker_model, self._model.model_dir)
            except ModelError as error:
                log.warning("a clip may hold several speakers, since they cannot be told apart: %s", error)
                return False
        return self._transcribing.diarize

    def cut(self) -> Iterator[list[ClipRow]]:
        """Yield each recording's rows once its clips are there. The metadata is written however this ends."""
        pool = ThreadPoolExecutor(min(self._model.threads or os.cpu_count() or 1, MOST_THREADS))
        try:
            yield from pool.map(self._cut_one, self.sources.values())
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)
            self.folder.write_metadata()

    def _cut_one(self, source: ClipSource) -> list[ClipRow]:
        try:
            return cut_clips(source, self.folder, self.options, self._stop)
        except (InputError, OutputError) as error:
            self.failures.append(error)
            return []


def _sha256(path: Path) -> str:
    with suppress(OSError):
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return ""
