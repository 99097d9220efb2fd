"""What a job does with each of its recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wordclock.asr.whisper.model import Whisper
from wordclock.batch.naming import STANDARD_INPUT, Entry
from wordclock.batch.resume import Journal
from wordclock.formats import Render, renderer
from wordclock.hearing.job import Job
from wordclock.media import Audio
from wordclock.media.reader_processes import Read
from wordclock.options import ModelOptions, Options, WriterOptions
from wordclock.speakers.assignment import Turn, with_speakers
from wordclock.transcript import Transcript


@dataclass(frozen=True)
class Recipe:
    """Transcription. Another kind of job overrides these steps. It can be sent to another process."""

    model_options: ModelOptions
    options: Options
    writer_options: WriterOptions
    turns: Mapping[Path, list[Turn]] = field(default_factory=dict)  # by recording

    def facts(self, entry: Entry) -> Any:
        """What shapes a recording's outputs besides its audio, the model and `options`, as JSON values."""
        return [asdict(self.writer_options), self.turns.get(entry.path), entry.path.name]

    def job(self, whisper: Whisper, entry: Entry, audio: Audio, journal: Journal, read: Read) -> Job:
        """For a recording, or for one of its channels."""
        return Job(whisper, audio, self.options, journal, read)

    def result(self, whisper: Whisper, entry: Entry, jobs: Sequence[Job]) -> tuple[Transcript, Render]:
        """Of a recording whose jobs are all done."""
        transcripts, encode = [job.transcript() for job in jobs], whisper.tokenizer.encode
        transcript = with_speakers(
            transcripts, self.options.split_channels, self.turns.get(entry.path), encode
        )
        media = None if entry.path == STANDARD_INPUT else entry.path
        return transcript, renderer(transcript, self.writer_options, media)
