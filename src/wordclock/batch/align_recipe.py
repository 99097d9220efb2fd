"""What `wordclock align` does with each of its recordings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wordclock.asr.base import Recognizer
from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.formats import Render
from wordclock.formats.given import GivenText, identity
from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.options import WriterOptions
from wordclock.pipeline.align_job import AlignJob
from wordclock.pipeline.base import Checkpoints
from wordclock.pipeline.transcribe_job import Input, TranscribeJob
from wordclock.subtitles.broadcast import with_segments_placed
from wordclock.timing.retime.cue_script import retimed
from wordclock.transcript import Transcript


@dataclass(frozen=True)
class AlignRecipe(Recipe):
    texts: Mapping[Path, GivenText] = field(default_factory=dict)  # a recording without one is transcribed

    def job_facts(self, entry: Entry) -> Any:
        given = self.texts.get(entry.path)
        return [super().job_facts(entry), given and identity(given)]

    def job(self, recognizer: Recognizer, entry: Entry, source: Input, saved: Checkpoints) -> TranscribeJob:
        if given := self.texts.get(entry.path):
            return AlignJob(recognizer, source, given, saved)
        return super().job(recognizer, entry, source, saved)

    def renderer(self, entry: Entry, transcript: Transcript, options: WriterOptions) -> Render:
        render, given = super().renderer(entry, transcript, options), self.texts.get(entry.path)
        if not isinstance(given, SubtitleDocument):
            return render

        def text(format: str, output: Path | None) -> str | bytes:
            if format != given.format:
                return render(format, output)
            return retimed(given, with_segments_placed(transcript, options))

        return text
