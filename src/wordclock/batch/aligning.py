"""What `wordclock align` does with each of its recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wordclock.aligning import AlignJob, retimed
from wordclock.asr.whisper.model import Whisper
from wordclock.batch.naming import Entry
from wordclock.batch.recipe import Recipe
from wordclock.batch.resume import Journal, fingerprint
from wordclock.formats import Render
from wordclock.formats.given import GivenText
from wordclock.hearing.job import Job
from wordclock.media import Audio
from wordclock.media.reader_processes import Read
from wordclock.transcript import Transcript


@dataclass(frozen=True)
class AlignRecipe(Recipe):
    texts: Mapping[Path, GivenText] = field(default_factory=dict)  # by recording

    def facts(self, entry: Entry) -> Any:
        return [super().facts(entry), self._text_key(entry)]

    def job(self, whisper: Whisper, entry: Entry, audio: Audio, journal: Journal, read: Read) -> Job:
        own = _TextJournal(journal, self._text_key(entry))
        return AlignJob(whisper, audio, self.options, self.texts[entry.path], own, read)

    def result(self, whisper: Whisper, entry: Entry, jobs: Sequence[Job]) -> tuple[Transcript, Render]:
        transcript, render = super().result(whisper, entry, jobs)
        given = self.texts[entry.path]
        if isinstance(given, str):
            return transcript, render

        def text(format: str, output: Path | None) -> str:
            return retimed(given, transcript) if format == given.format else render(format, output)

        return transcript, text

    def _text_key(self, entry: Entry) -> str:
        given = self.texts[entry.path]
        return fingerprint(given if isinstance(given, str) else given.source)


@dataclass
class _TextJournal:
    """Windows hold a text's words, so those that were finished with another text do not count."""

    journal: Journal
    key: str

    def get(self, index: int) -> dict[str, Any] | None:
        record = self.journal.get(index)
        return record if record and record.get("text") == self.key else None

    def put(self, index: int, record: dict[str, Any]) -> None:
        self.journal.put(index, record | {"text": self.key})
