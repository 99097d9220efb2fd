"""A data set on disk: clips, `metadata.jsonl`, and a hidden record of what each recording has given."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NotRequired, TypedDict

from wordclock.batch.naming import folded
from wordclock.errors import OutputError
from wordclock.media.source import Source
from wordclock.outputs import check_folder, write_output
from wordclock.storage import replacing

# Hugging Face's loaders take these words in a path for a split, and then miss the other files.
SPLIT_NAME = re.compile(
    r"(?<![^-._ 0-9/])(train(ing)?|valid(ation)?|dev|val|test(ing)?|eval(uation)?)(?![^-._ 0-9/])"
)


class ClipRow(TypedDict):
    """A line of metadata.jsonl. Times are seconds in the source."""

    file_name: NotRequired[str]  # a rejected clip has none
    text: str
    duration: float
    source: str
    start: float
    end: float
    score: float
    speaker: str
    language: str


class SourceRecord(TypedDict):
    stem: str
    source: str  # its full path
    sha256: str
    made_from: str  # the hash of the text from which its transcript was made here
    transcript_sha256: str  # of that transcript
    audio: str  # what the clips' samples depend on
    files: list[str]  # all clips that may be on disk
    rows: list[ClipRow]  # empty until their files are whole


class ClipFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.hidden = path, path / ".wordclock"
        check_folder(self.hidden)
        self._sources: dict[str, tuple[str, str]] = {}  # each stem's path and hash
        self._clips: set[Path] = set()
        for record in self._records():
            self._sources[folded(Path(record["stem"]))] = record["source"], record["sha256"]
            self._clips.update(path.resolve() / name for name in record["files"])

    def is_clip(self, path: Path) -> bool:
        return path.resolve() in self._clips

    def claim(self, recording: Path, stem: Path) -> SourceRecord:
        """Return a recording's record. If an earlier run gave its stem to another one, it gets a number."""
        source, sha256 = str(recording.resolve()), Source(recording).sha256()
        plain = SPLIT_NAME.sub(lambda word: word[0].capitalize(), stem.as_posix())
        plain = re.sub(r"(?<![^/])(?=\.|__)", "+", plain)  # those loaders pass over such folders
        for name in (plain + f".{number}" * (number > 1) for number in count(1)):
            path, known = self._sources.setdefault(folded(Path(name)), (source, sha256))
            if path == source or (known == sha256 and not os.path.exists(path)):  # it may have been moved
                break
        self._sources[folded(Path(name))] = source, sha256
        new = SourceRecord(
            stem=name, source="", sha256="", made_from="", transcript_sha256="", audio="", files=[], rows=[]
        )
        return {**(_read(self._record_path(name)) or new), "source": source, "sha256": sha256}

    def save(self, record: SourceRecord) -> None:
        try:
            with replacing(self._record_path(record["stem"])) as scratch:
                scratch.write_text(json.dumps(record))
        except OSError as error:
            raise OutputError(f"cannot write in the folder {self.path}: {error.strerror}") from error

    def write_metadata(self) -> None:
        """List the clips of every recording that this or an earlier run has finished."""
        lines: dict[bool, list[tuple[str, str]]] = {True: [], False: []}
        for record in self._records():
            for row in record["rows"]:
                is_kept = "file_name" in row
                if not is_kept or (self.path / row["file_name"]).is_file():
                    lines[is_kept].append((record["stem"], json.dumps(row, ensure_ascii=False) + "\n"))
        for name, own in ("metadata", lines[True]), ("rejected", lines[False]):
            own.sort(key=lambda line: line[0])
            write_output(self.path / f"{name}.jsonl", "".join(text for _, text in own))

    def _records(self) -> Iterator[SourceRecord]:
        return filter(None, map(_read, self.hidden.glob("*.json")))

    def _record_path(self, stem: str) -> Path:
        return self.hidden / f"{hashlib.sha256(os.fsencode(folded(Path(stem)))).hexdigest()[:32]}.json"


def _read(path: Path) -> SourceRecord | None:
    """Return a record, or None if it is missing or damaged. Its recording is then cut again."""
    with suppress(OSError, ValueError):
        record: SourceRecord = json.loads(path.read_bytes())
        return record
    return None
