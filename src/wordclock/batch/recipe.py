"""What a command does with each of its recordings. A recipe can be sent to a Ray worker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from wordclock.asr.base import Recognizer
from wordclock.batch.naming import STANDARD_INPUT, Entry
from wordclock.batch.voices_folder import read_voices
from wordclock.formats import Render, renderer
from wordclock.options import ModelOptions, Options, WriterOptions
from wordclock.pipeline.base import Checkpoints
from wordclock.pipeline.result import result_of
from wordclock.pipeline.transcribe_job import Input, TranscribeJob
from wordclock.speakers.voices import KnownVoice
from wordclock.subtitles.broadcast import for_recording
from wordclock.transcript import Transcript
from wordclock.turns import Turn

Texts = dict[Path, str | bytes]  # by output


@dataclass(frozen=True)
class Recipe:
    """Transcription. Another command overrides these steps."""

    model_options: ModelOptions
    options: Options
    writer_options: WriterOptions
    turns: Mapping[Path, list[Turn]] = field(default_factory=dict)  # by recording
    # They are read from `options.voices` here, since a worker may not see that folder.
    voices: Sequence[KnownVoice] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "voices", self.voices or read_voices(self.options.voices))

    def job_facts(self, entry: Entry) -> Any:
        """Return, as JSON values, what a job's results depend on besides the audio and the model."""
        return vars(self.options)

    def output_facts(self, entry: Entry) -> Any:
        """Return what else its outputs depend on."""
        voices = [voice.facts for voice in self.voices]
        return [vars(self.writer_options), self.turns.get(entry.path), voices, entry.path.name]

    def job(self, recognizer: Recognizer, entry: Entry, source: Input, saved: Checkpoints) -> TranscribeJob:
        """Make the job of a recording, or of one of its channels."""
        return TranscribeJob(recognizer, source, saved)

    def result(self, entry: Entry, jobs: Sequence[TranscribeJob]) -> tuple[Transcript, Callable[[], Texts]]:
        """Return the transcript of a recording whose jobs are done, and a picklable writer of its outputs."""
        transcript = result_of(jobs, self.turns.get(entry.path))
        options = for_recording(self.writer_options, jobs[0].audio)  # a worker may not see the path
        return transcript, partial(self._only(entry.path)._texts, entry, transcript, options)

    def _only(self, path: Path) -> Self:
        """Return the recipe without what it holds for other recordings."""
        tables = {name: own for name, own in vars(self).items() if isinstance(own, Mapping)}
        changes: dict[str, Any] = {
            name: {path: own[path]} if path in own else {} for name, own in tables.items()
        }
        return replace(self, **changes)

    def _texts(self, entry: Entry, transcript: Transcript, options: WriterOptions) -> Texts:
        render = self.renderer(entry, transcript, options)
        return {path: render(format, path) for format, path in entry.outputs.items()}

    def renderer(self, entry: Entry, transcript: Transcript, options: WriterOptions) -> Render:
        return renderer(transcript, options, None if entry.path == STANDARD_INPUT else entry.path)
