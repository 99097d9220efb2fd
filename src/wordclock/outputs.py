"""Where a result goes, and writing it so that nobody's edits are lost."""

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from wordclock.errors import OutputError
from wordclock.storage import cache_folder, replacing, sampled_hash, scratch_in
from wordclock.terminal import log

STANDARD_OUTPUT = Path("-")
ABANDONED = (
    600  # seconds without a write; until then a scratch file may be another job's, such as a long burn
)
# Of the sound that a page plays, which is no recording to transcribe.
COPY_ENDINGS = ".playable.m4a", ".playable.webm"


class Inputs:
    """The files that a job reads, recognised under any name: links, relative paths, another case."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._identities = {_identity(path) for path in paths} - {None}

    def __contains__(self, path: object) -> bool:
        return isinstance(path, Path) and _identity(path) in self._identities


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def output_path(folder: Path, stem: str, extension: str, inputs: Inputs | Iterable[Path] = ()) -> Path:
    """Return `folder/stem.extension`, with `.new` before the extension if that is one of the inputs."""
    inputs = inputs if isinstance(inputs, Inputs) else Inputs(inputs)
    while (path := folder / f"{stem}.{extension}") in inputs:
        stem += ".new"
    return path


def check_folder(folder: Path) -> None:
    """Make the folder, and fail now if no file can be written in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not with tempfile, which on Windows tries name after name in a folder that it may not write.
        (probe := scratch_in(folder)).touch(exist_ok=False)
        probe.unlink(missing_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise OutputError(f"cannot write in the folder {folder}: {cause}") from error


@contextmanager
def tidying(folders: Iterable[Path]) -> Iterator[None]:
    """After a job, remove the scratch files of one that was killed as it wrote."""
    yield
    for path in (path for folder in folders for path in folder.glob(".wordclock-*.part")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED:
                path.unlink()


@contextmanager
def output_errors(path: Path, other: type[Any] = OSError) -> Iterator[None]:
    """Raise an OutputError that names the file, for an OSError or for another kind that has a `strerror`."""
    try:
        yield
    except (OSError, other) as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error


def write_output(path: Path, text: str | bytes) -> None:
    """Write a file atomically. An old one is kept as a `.bak` unless it is wordclock's own, unedited."""
    content = encoded(text)
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.write(content)
        return
    with output_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # First, so that a kill in between never leaves an output that is taken for somebody's edit.
        remember_output(content)
        with replacing(path) as scratch:
            scratch.write_bytes(content)
            if path.is_file():
                shutil.copymode(path, scratch)
                if (old := path.read_bytes()) != content and not is_ours(old):
                    keep_as_backup(path)


@contextmanager
def writing_output(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file that is too large for `write_output`, and then save it likewise."""
    with output_errors(path), replacing(path) as scratch:
        yield scratch
        remember_output(scratch)
        if path.is_file() and not is_ours(path):
            keep_as_backup(path)


def forget_output(text: str | bytes) -> None:
    """Drop the record of a draft that has been written over, so that many drafts leave nothing behind."""
    with suppress(OSError):
        _marker(encoded(text)).unlink()


def encoded(text: str | bytes) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else text


def _marker(content: bytes | Path, kind: str = "written") -> Path:
    name = hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else sampled_hash(content)
    return cache_folder(kind) / name


def remember_output(content: bytes | Path, kind: str = "written") -> None:
    """Note that wordclock wrote this. Without a cache every file counts as edited, which is the safe side."""
    with suppress(OSError):
        _marker(content, kind).touch()


def is_ours(content: bytes | Path, kind: str = "written") -> bool:
    with suppress(OSError):
        return _marker(content, kind).exists()
    return False


def backup_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def keep_as_backup(path: Path) -> None:
    backup = path.rename(backup_name(path))
    log.warning("%s was edited or is not wordclock's, so it is kept as %s", path, backup.name)
