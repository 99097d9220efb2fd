"""The transcript's file. It is replaced whole at each change, and nothing that another hand wrote is lost."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from wordclock.editing.history import Step
from wordclock.editing.revision import editable
from wordclock.errors import InputError
from wordclock.formats.reading import read_transcript
from wordclock.outputs import backup_name, output_errors
from wordclock.storage import replacing
from wordclock.terminal import log
from wordclock.transcript import Segment, Transcript
from wordclock.web.editor.record import EditorRecord

SECOND_COPIES = ("words", "word_segments")  # other tools' lists of all words, which an edit would leave stale


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _fields(holder: Mapping[str, Any]) -> str:
    """Return an object as JSON, without its braces. A segment's number is left out, since edits change it."""
    fields = {key: value for key, value in holder.items() if key != "id" or "start" not in holder}
    return json.dumps(fields, ensure_ascii=False)[1:-1]


class SavedFile:
    def __init__(self, path: Path, record: EditorRecord) -> None:
        self.path, self._record = path, record
        self.version = ""  # the digest of what was last read or written
        self._seen: tuple[int, ...] | None = None  # its status then
        self._other_fields: dict[str, Any] = {}
        self._encoded: dict[int, tuple[Segment, str]] = {}  # by identity

    def _status(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def _content(self) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.path.read_bytes()
        return None

    def has_changed(self) -> bool:
        """Return whether something else has written the file since the last call. A deleted one has not."""
        seen, self._seen = self._seen, self._status()
        return self._seen not in (seen, None) and digest(self._content() or b"") != self.version

    def read(self) -> Step:
        self._seen, content = self._status(), self._content()
        transcript = read_transcript(self.path)
        try:
            given = json.loads(content or b"")
            transcript = editable(transcript)
        except ValueError:
            raise InputError(
                f"{self.path}: the editor opens JSON; wordclock align makes it of this"
            ) from None
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None
        self._other_fields = {key: given[key] for key in given if key not in (*transcript, *SECOND_COPIES)}
        self.version = digest(content or b"")
        return Step(transcript, content)

    def encoded(self, transcript: Transcript) -> bytes:
        """Return the file's content, with the segments numbered. Only those that are new are encoded."""
        segments = transcript["segments"]
        self._encoded = {id(each): self._encoded.get(id(each)) or (each, _fields(each)) for each in segments}
        listed = (f'{{"id": {number}, {self._encoded[id(each)][1]}}}' for number, each in enumerate(segments))
        whole = {**transcript, "text": "".join(each["text"] for each in segments), **self._other_fields}
        del whole["segments"]
        return f'{{{_fields(whole)}, "segments": [{", ".join(listed)}]}}\n'.encode(errors="replace")

    def write(self, content: bytes) -> None:
        with output_errors(self.path):
            old = self._content()
            if old is not None and digest(old) != self._record.facts.get("saved"):
                self._keep(old)
            self._replace(self.path.resolve(), content)
        self.version, self._seen = digest(content), None
        self._record.note(saved=self.version)

    def _keep(self, content: bytes) -> None:
        """Keep what the editor did not write: first as the original, and later as numbered backups."""
        path = self.path.with_name(f"{self.path.stem}.original{self.path.suffix}")
        if os.path.lexists(path):
            if path.is_file() and path.read_bytes() == content:
                return
            path = backup_name(self.path)
        self._replace(path, content)
        log.info("%s as it was is kept as %s", self.path, path.name)

    def _replace(self, path: Path, content: bytes) -> None:
        with replacing(path) as scratch, scratch.open("wb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(self.path, scratch)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave an empty file in its place
