"""The transcript of a recording that is to be edited: the one that is saved for it, or else a new one."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wordclock.batch.naming import Entry
from wordclock.batch.resume import Journal
from wordclock.batch.store import Store
from wordclock.errors import InputError
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.formats.reading import read_transcript
from wordclock.media.recording import open_recording
from wordclock.media.source import Source
from wordclock.options import ModelOptions, Options, WriterOptions
from wordclock.outputs import check_folder
from wordclock.terminal import Progress, log, log_warnings
from wordclock.transcript import (
    Transcript,
    made_with,
    provenance_of,
    spoken_words,
    transcribed_track,
)

if TYPE_CHECKING:
    from wordclock.pipeline.scheduler import Scheduler


class Saved(NamedTuple):
    path: Path
    transcript: Transcript


def find_transcript(recording: Path, stem: Path, track: str | int | None = None) -> Saved | None:
    """Return the JSON beside a recording or at `stem` (in the output folder) that holds the recording's hash.

    Of several, one that has been corrected goes first, and then the newest. One that cannot be read is an
    error, since it may hold somebody's corrections.
    """
    stems = recording.with_suffix(""), stem
    paths = {path.resolve(): path for each in stems for path in _existing(each)}
    contents = {path: content for path in paths.values() if b'"audio_sha256"' in (content := _bytes(path))}
    if not contents:
        return None
    sha256 = Source(recording).sha256().encode()
    found = [Saved(path, read_transcript(path)) for path, content in contents.items() if sha256 in content]
    fitting = [saved for saved in found if track is None or _is_of_track(saved.transcript, recording, track)]
    if not fitting:
        others = ", ".join(map(str, contents))
        log.warning("%s: not using %s, which was made from another file or track", recording, others)
        return None
    chosen = max(fitting, key=lambda saved: (_is_corrected(saved.transcript), saved.path.stat().st_mtime_ns))
    passed = [str(saved.path) for saved in fitting if saved.transcript != chosen.transcript]
    log.info("%s: using %s%s", recording, chosen.path, f" rather than {', '.join(passed)}" * bool(passed))
    return chosen


def free_name(stem: Path) -> Path:
    """Return where a new transcript can be saved, and found again, without displacing a file."""
    return next(path for path in _names(stem) if not os.path.lexists(path))


def _names(stem: Path) -> Iterator[Path]:
    """Yield talk.json, then talk.new.json and so on, which is where `format` puts a corrected copy."""
    return (Path(f"{stem}{'.new' * number}.json") for number in count())


def _existing(stem: Path) -> Iterator[Path]:
    """Yield the transcripts at a stem. A corrected copy counts even if its original has been deleted."""
    for path, following in pairwise(_names(stem)):
        if os.path.lexists(path):
            yield path
        elif not os.path.lexists(following):
            return


def _bytes(path: Path) -> bytes:
    with suppress(IsADirectoryError, FileNotFoundError):
        return path.read_bytes().replace(b"\0", b"")  # an editor may have saved it as UTF-16
    return b""


def _is_of_track(transcript: Transcript, recording: Path, track: str | int) -> bool:
    return (
        open_recording(recording, track).index
        == open_recording(recording, transcribed_track(transcript)).index
    )


def _is_corrected(transcript: Transcript) -> bool:
    """Return whether a person has edited it. A typed word has no score, and a probability of 1."""
    return any(
        word.get("struck") or word.get("paragraph") or ("score" not in word and word["probability"] == 1)
        for word in spoken_words(transcript["segments"])
    )


class Transcriber:
    """Gives each recording's transcript. The model is loaded when the first one has to be made."""

    def __init__(
        self,
        model_options: ModelOptions,
        options: Options,
        scheduler: "Scheduler | None" = None,
        is_chosen: bool = True,
    ) -> None:
        """If the model was not chosen by the user, fillers are found by the one that made the transcript."""
        self._is_chosen = is_chosen
        self.model_options, self.options, self._scheduler = model_options, options, scheduler

    @property
    def scheduler(self) -> "Scheduler":
        from wordclock.pipeline.scheduler import load_scheduler

        self._scheduler = self._scheduler or load_scheduler(self.model_options)
        return self._scheduler

    def transcript(
        self, recording: Path, stem: Path, progress: Progress | None = None, save: bool = True
    ) -> Saved:
        """Return the saved transcript. Without one, transcribe the recording, and save that at `stem`.

        If it is not to be saved, the job's journal is kept, so that a later run need not do the work again.
        """
        if saved := find_transcript(recording, stem, self.options.track):
            return saved
        if save:
            check_folder(stem.parent)
        path, store = free_name(stem), Store() if save else _DryStore()
        self._run(Entry(recording, {"json": path}), store, progress)
        return Saved(path, store.transcript if isinstance(store, _DryStore) else read_transcript(path))

    def with_fillers(self, recording: Path, transcript: Transcript, progress: Progress) -> Transcript:
        """Return the transcript with its fillers marked, after transcribing again if it has none.

        Nothing is saved but that job's journal, so the user's JSON stays and the next cut is quick.
        """
        marked = any(word.get("filler") for word in spoken_words(transcript["segments"]))
        if marked or made_with(transcript).get("verbatim"):
            return transcript
        from wordclock.asr.loading import MODELS
        from wordclock.verbatim.merging import options_for, with_fillers

        model, options = self.model_options, Options(**options_for(transcript))
        made_by = provenance_of(transcript).get("model")
        if not self._is_chosen and made_by in MODELS.values():
            model = replace(model, model=str(made_by))
        log.info("%s: its transcript was made without --verbatim, so fillers have to be found", recording)
        finder, store = Transcriber(model, options, self._scheduler), _DryStore()
        finder._run(Entry(recording, {"json": Path(os.devnull)}), store, progress)
        self._scheduler = finder.scheduler if model == self.model_options else self._scheduler
        return with_fillers(transcript, store.transcript, finder.scheduler.models.recognizer.tokenize)

    def _run(self, entry: Entry, store: Store, progress: Progress | None) -> None:
        from wordclock.batch.recipe import Recipe
        from wordclock.batch.runner import run_files

        open_recording(
            entry.path, self.options.track
        )  # a file that cannot be read should not cost a download
        recipe = Recipe(self.model_options, self.options, WriterOptions())
        for report in run_files(recipe, [entry], self.scheduler, store):
            if report.state == "failed":
                raise InputError(report.error)
            log_warnings(str(entry.path), report.warnings)
            if progress:
                progress(report.seconds, max(report.expected_seconds or 0, report.seconds))
        if not isinstance(store, _DryStore):
            log.info("wrote %s", entry.outputs["json"])


class _KeptJournal(Journal):
    def remove(self) -> None:
        pass


class _DryStore(Store):
    """Takes the one JSON of a job in place of its file."""

    def journal(self, key: str) -> Journal:
        return _KeptJournal(key)

    def finish(self, key: str, texts: dict[Path, str | bytes]) -> None:
        (content,) = texts.values()
        self.transcript = as_transcript(json.loads(content))
