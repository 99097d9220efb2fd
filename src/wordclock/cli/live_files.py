"""The files of a live session: its recording, and transcripts that are valid at every moment."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic, thread_time

from wordclock.backends.base import Floats
from wordclock.errors import OutputError
from wordclock.formats import renderer
from wordclock.media.recorder import Recorder
from wordclock.media.source import Source
from wordclock.options import WriterOptions
from wordclock.outputs import forget_output, write_output
from wordclock.pipeline.live_results import LiveTranscript
from wordclock.terminal import log
from wordclock.transcript import Transcript

SHORTEST_REST = 0.5  # seconds between two writings
REST_PER_WORK = 20  # so that laying out hours of text takes at most a twentieth of a core


class Sound:
    """Keeps a hash of the samples and, if asked to, the samples."""

    def __init__(self, record: Path | None, followed: Path | None) -> None:
        self.media = record or followed
        self._recorder, self._hash = Recorder(record) if record else None, hashlib.sha256()

    def keep(self, samples: Floats) -> None:
        self._hash.update(samples.tobytes())
        if self._recorder:
            self._recorder.write(samples)

    def sha256(self, is_complete: bool) -> str:
        """Return the samples' hash, or a complete file's, by which other commands know its transcript."""
        if is_complete and self.media and self.media.is_file():
            return Source(self.media).sha256()
        return self._hash.hexdigest()

    def close(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.close()


class LiveFiles:
    """Writes the whole transcript again from time to time, on a thread, so that captions do not wait."""

    def __init__(
        self, paths: dict[str, Path], layout: WriterOptions, text: LiveTranscript, sound: Sound
    ) -> None:
        self._paths, self._layout, self._text, self._sound = paths, layout, text, sound
        self._writer = ThreadPoolExecutor(1, "wordclock-files")
        self._drafts: dict[Path, str | bytes] = {}
        self._is_stale, self._due, self._has_failed = True, 0.0, False

    def refresh(self, has_changed: bool) -> None:
        self._is_stale |= has_changed
        if self._paths and self._text.seconds and self._is_stale and monotonic() >= self._due:
            self._is_stale, self._due = False, float("inf")
            self._writer.submit(
                self._write_draft, self._text.transcript(self._sound.sha256(is_complete=False))
            )

    def finish(self) -> None:
        self._writer.shutdown()
        try:
            self._sound.close()
        finally:
            if self._paths and self._text.seconds:
                self._write(self._text.transcript(self._sound.sha256(is_complete=True)))
                log.info("wrote %s", ", ".join(map(str, self._paths.values())))

    def _write_draft(self, transcript: Transcript) -> None:
        """Write the files, and set when they are due again. A full disk or a locked file ends nothing."""
        began = thread_time()
        try:
            self._write(transcript, is_draft=True)
        except OutputError as error:
            if not self._has_failed:
                log.warning("%s; it will be tried again", error)
            self._has_failed = self._is_stale = True
        finally:
            self._due = monotonic() + max(SHORTEST_REST, REST_PER_WORK * (thread_time() - began))

    def _write(self, transcript: Transcript, is_draft: bool = False) -> None:
        render = renderer(transcript, self._layout, self._sound.media, is_draft)
        for format, path in self._paths.items():
            write_output(path, text := render(format, path))
            if self._drafts.get(path, text) != text:
                forget_output(self._drafts[path])
            self._drafts[path] = text
