"""An uploaded recording, held to the server's limit on length."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import IO

from wordclock.backends.base import Floats
from wordclock.media import Audio, open_audio
from wordclock.media.reader_processes import Readers
from wordclock.server.api_errors import ApiError
from wordclock.transcript import SAMPLE_RATE


class Upload(Audio):
    def __init__(self, file: IO[bytes], most_minutes: float, readers: Readers | None) -> None:
        self._audio = audio = open_audio(SimpleNamespace(name="file", read=file.read))
        self.name, self.channels, self.warnings = audio.name, audio.channels, audio.warnings
        self.expected_duration, self._most_minutes = audio.expected_duration, most_minutes
        self._readers = readers
        self.wanted = True  # once False, its reader stops at the next block
        self._check(self.expected_duration or 0)

    def blocks(self) -> Iterator[Floats]:
        samples = 0
        for block in self._readers.blocks(self._audio) if self._readers else self._audio.blocks():
            if not self.wanted:
                return
            samples += len(block)
            self._check(samples / SAMPLE_RATE)  # a header can lack the length, or understate it
            yield block

    def sha256(self) -> str:
        return ""  # no answer holds it

    def _check(self, seconds: float) -> None:
        if seconds > 60 * self._most_minutes:
            message = f"the recording is longer than this server's limit of {self._most_minutes:g} minutes"
            raise ApiError(413, "audio_too_long", message, "file")
