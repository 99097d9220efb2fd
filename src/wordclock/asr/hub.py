"""From a model's name to a folder on this machine. Only a model that is not cached touches the network."""

import errno
import hashlib
import json
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from wordclock.asr.pins import PINS
from wordclock.errors import ModelError
from wordclock.overrides import attribute_set
from wordclock.storage import cache_folder, read_cached, write_cached

log = logging.getLogger("wordclock")

# Given the files that a repository has, the ones to download.
FileChoice = Callable[[list[str]], list[str]]
# A checkpoint runs without this file, but with other heads and other tokens suppressed.
OPTIONAL_FILE = "generation_config.json"
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ENOTDIR


class Snapshot(NamedTuple):
    folder: Path
    files: list[str]
    flaw: str = ""  # why it serves only until the hub can be reached


def fetch(name: str, choose: FileChoice, model_dir: str | None = None) -> Path:
    """Return a folder, named for the commit, with the chosen files of `repository[@revision]`."""
    repository, _, revision = name.partition("@")
    try:
        # A receipt spares later runs the import of the hub's library. They work without one too.
        receipt = models_folder(model_dir) / quote(f"{repository}@{revision or _usual(repository)}", safe="@")
    except OSError:
        return _snapshot(repository, revision, choose, model_dir, verify=False).folder
    if folder := _unchanged_folder(receipt, choose):
        return folder
    # Reading gigabytes is worth it only if a receipt can record that it was done.
    found = _snapshot(repository, revision, choose, model_dir, verify=os.access(receipt.parent, os.W_OK))
    if not found.flaw:
        stats = {file: (found.folder / file).stat() for file in found.files}
        stamps = {file: (each.st_size, each.st_mtime_ns) for file, each in stats.items()}
        write_cached(receipt, json.dumps([str(found.folder.absolute()), stamps]).encode())
    return found.folder


def models_folder(model_dir: str | None) -> Path:
    if model_dir is None:
        return cache_folder("models", private=False)
    folder = Path(model_dir).expanduser() / "wordclock"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _usual(repository: str) -> str:
    return PINS.get(repository, "main")


def _unchanged_folder(receipt: Path, choose: FileChoice) -> Path | None:
    """Return the folder that a receipt names, if it has all that is wanted and nothing has touched it."""
    with suppress(OSError, ValueError, ModelError):
        folder, stamps = json.loads(read_cached(receipt) or b"")
        for file in choose(list(stamps)):
            (size, modified), now = stamps[file], Path(folder, file).stat()
            # Container images keep whole seconds only.
            if now.st_size != size or now.st_mtime_ns not in (modified, modified // 10**9 * 10**9):
                return None
        return Path(folder)
    return None


def _snapshot(
    repository: str, revision: str, choose: FileChoice, model_dir: str | None, verify: bool
) -> Snapshot:
    from huggingface_hub import constants

    cache, wanted = Path(model_dir).expanduser() if model_dir else None, revision or _usual(repository)
    # Its variable is read only as the library is imported, which the caller may have done already.
    with attribute_set(constants, "HF_HUB_DISABLE_TELEMETRY", True):
        cached = _cached(repository, wanted, choose, cache)
        damaged = (
            [file for file in cached.files if _is_damaged(cached.folder / file)] if cached and verify else []
        )
        if cached and not cached.flaw and not damaged:
            return cached
        try:
            return _download(repository, wanted, choose, cache, damaged)
        except ModelError:
            raise
        except Exception as error:  # the hub's errors and its HTTP client's share no other base
            is_pinned = not revision and repository in PINS
            if is_pinned and not cached and (older := _cached(repository, "main", choose, cache)):
                cached = older._replace(flaw=f"with the revision that is cached, {older.folder.name[:8]}")
            cause = _cause(error, repository, wanted)
            if not cached or damaged:
                what = f"its damaged {damaged[0]} again" if damaged else "the model"
                raise ModelError(f"{repository}: cannot download {what}: {cause}") from error
            log.warning("%s: going on %s: %s", repository, cached.flaw, cause)
            return cached


def _download(
    repository: str, revision: str, choose: FileChoice, cache: Path | None, damaged: list[str]
) -> Snapshot:
    import huggingface_hub as hub

    about = hub.model_info(repository, revision=revision, timeout=30)
    files = choose([file.rfilename for file in about.siblings or ()])
    log.info("downloading %s%s", repository, f", whose cached {damaged[0]} is damaged" if damaged else "")
    for file in damaged:
        hub.hf_hub_download(repository, file, revision=revision, cache_dir=cache, force_download=True)
    folder = hub.snapshot_download(repository, revision=revision, allow_patterns=files, cache_dir=cache)
    return Snapshot(Path(str(folder)), files)


def _cached(repository: str, revision: str, choose: FileChoice, cache: Path | None) -> Snapshot | None:
    """Return what an earlier run, another program or a broken download left in the cache, if it runs."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError, ModelError):
        folder = Path(
            snapshot_download(
                repository, revision=revision, ignore_patterns="*", cache_dir=cache, local_files_only=True
            )
        )
        present = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        files = choose(present)
        usual = [OPTIONAL_FILE] if "vocab.json" in files else [OPTIONAL_FILE, "tokenizer.json"]
        lacking = [file for file in choose(present + usual) if file not in files]
        return Snapshot(folder, files, f"without its {lacking[0]}" if lacking else "")
    return None


def _is_damaged(path: Path) -> bool:
    """Check a file against the name of its blob, which is its SHA-256 or Git's hash. Windows has no blobs."""
    blob = path.resolve()
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", blob.name):
        return False
    with suppress(OSError), blob.open("rb") as file:
        start = hashlib.sha256() if len(blob.name) == 64 else hashlib.sha1(b"blob %d\0" % blob.stat().st_size)
        return hashlib.file_digest(file, lambda: start).hexdigest() != blob.name
    return True


def _cause(error: BaseException, repository: str, revision: str) -> str:
    """Return why a download failed, and the remedy. The library wraps some of its errors in others."""
    from huggingface_hub import errors

    for each in filter(None, (error, error.__cause__)):
        if isinstance(each, errors.GatedRepoError):
            return f"it is gated; get access at https://huggingface.co/{repository}, then run `hf auth login`"
        if isinstance(each, errors.RevisionNotFoundError):
            return f"it has no branch, tag or commit {revision}"
        if isinstance(each, errors.RepositoryNotFoundError):
            return "there is no such folder here or model on Hugging Face, or it needs `hf auth login`"
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"{error}; give --model_dir a folder that can be written and has room"
    return (str(error).strip() or type(error).__name__).splitlines()[0]
