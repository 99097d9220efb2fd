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
from wordclock.formats.given import GivenText
from wordclock.pipeline.align_job import AlignJob
from wordclock.pipeline.base import Checkpoints
from wordclock.pipeline.transcribe_job import Input, TranscribeJob
from wordclock.timing.retime.cue_script import time_order
from wordclock.transcript import Transcript


@dataclass(frozen=True)
class AlignRecipe(Recipe):
    texts: Mapping[Path, GivenText] = field(default_factory=dict)  # by recording

    def job_facts(self, entry: Entry) -> Any:
        given = self.texts[entry.path]
        return [super().job_facts(entry), given if isinstance(given, str) else given.source]

    def job(self, recognizer: Recognizer, entry: Entry, source: Input, saved: Checkpoints) -> TranscribeJob:
        return AlignJob(recognizer, source, self.texts[entry.path], saved)

    def result(self, entry: Entry, jobs: Sequence[TranscribeJob]) -> tuple[Transcript, Render]:
        transcript, render = super().result(entry, jobs)
        given = self.texts[entry.path]
        if isinstance(given, str):
            return transcript, render

        def text(format: str, output: Path | None) -> str:
            return retimed(given, transcript) if format == given.format else render(format, output)

        return transcript, text


def retimed(document: SubtitleDocument, transcript: Transcript) -> str:
    """Return the subtitle file as it was, but for its times, which come from aligning it."""
    segments = dict(zip(time_order(document.cues), transcript["segments"], strict=True))
    return document.retimed([(segment["start"], segment["end"]) for _, segment in sorted(segments.items())])
