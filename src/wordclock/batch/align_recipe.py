"""What `wordclock align` does with each of its recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wordclock.asr.base import Recognizer
from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.formats import Render
from wordclock.formats.document import SubtitleDocument
from wordclock.formats.given import GivenText, identity
from wordclock.pipeline.align_job import AlignJob
from wordclock.pipeline.base import Checkpoints
from wordclock.pipeline.transcribe_job import Input, TranscribeJob
from wordclock.timing.retime.cue_script import retimed
from wordclock.transcript import Transcript


@dataclass(frozen=True)
class AlignRecipe(Recipe):
    texts: Mapping[Path, GivenText] = field(default_factory=dict)  # by recording

    def job_facts(self, entry: Entry) -> Any:
        return [super().job_facts(entry), identity(self.texts[entry.path])]

    def job(self, recognizer: Recognizer, entry: Entry, source: Input, saved: Checkpoints) -> TranscribeJob:
        return AlignJob(recognizer, source, self.texts[entry.path], saved)

    def result(self, entry: Entry, jobs: Sequence[TranscribeJob]) -> tuple[Transcript, Render]:
        transcript, render = super().result(entry, jobs)
        given = self.texts[entry.path]
        if not isinstance(given, SubtitleDocument):
            return transcript, render

        def text(format: str, output: Path | None) -> str | bytes:
            return retimed(given, transcript) if format == given.format else render(format, output)

        return transcript, text
