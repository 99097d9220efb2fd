"""From a model's name to a folder on this machine. Only a model that is not cached touches the network."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from wordclock.errors import ModelError
from wordclock.overrides import attribute_set
from wordclock.storage import cache_folder, replacing

log = logging.getLogger("wordclock")

# Given the files that a repository has, the ones to download.
FileChoice = Callable[[list[str]], list[str]]
# A checkpoint runs without this file, but with other heads and other tokens suppressed.
OPTIONAL_FILE = "generation_config.json"


class Copy(NamedTuple):
    folder: Path
    files: list[str]
    is_whole: bool


def fetch(repository: str, choose: FileChoice, model_dir: str | None = None) -> Path:
    """Return a folder with the chosen files of a Hugging Face repository. Its name is the revision."""
    # A receipt spares later runs the import of the hub's library. They work without one too.
    receipt = f"{quote(repository, safe='')}.json"
    with suppress(OSError, ValueError):
        folder, files = json.loads((models_folder(model_dir) / receipt).read_text())
        if all((Path(folder) / file).exists() for file in files):
            return Path(folder)
    copy = download(repository, choose, model_dir)
    if copy.is_whole:
        keep(receipt, json.dumps([str(copy.folder), copy.files]).encode(), model_dir)
    return copy.folder


def models_folder(model_dir: str | None) -> Path:
    if model_dir is None:
        return cache_folder("models")
    folder = Path(model_dir).expanduser() / "wordclock"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def keep(name: str, content: bytes, model_dir: str | None) -> None:
    """Save a file in the models' folder, if that can be written."""
    with suppress(OSError), replacing(models_folder(model_dir) / name) as scratch:
        scratch.write_bytes(content)


def download(repository: str, choose: FileChoice, model_dir: str | None) -> Copy:
    import huggingface_hub as hub
    from huggingface_hub import constants

    cache = Path(model_dir).expanduser() if model_dir else None
    # Its variable is read only as the library is imported, which the caller may have done already.
    with attribute_set(constants, "HF_HUB_DISABLE_TELEMETRY", True):
        cached = cached_copy(repository, choose, cache)
        if cached and cached.is_whole:
            return cached
        try:
            about = hub.model_info(repository, timeout=30)
            files = choose([file.rfilename for file in about.siblings or ()])
            log.info("downloading %s", repository)
            folder = hub.snapshot_download(repository, allow_patterns=files, cache_dir=cache)
            return Copy(Path(str(folder)), files, True)
        except ModelError:
            raise
        except Exception as error:  # the hub's errors and its HTTP client's share no other base
            if not cached:
                raise ModelError(f"{repository}: cannot download the model: {cause(error)}") from error
            log.warning("%s: going on without its %s: %s", repository, OPTIONAL_FILE, cause(error))
            return cached


def cached_copy(repository: str, choose: FileChoice, cache: Path | None) -> Copy | None:
    """Return what another program or a broken download left in the hub's cache, if it can be run."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError, ModelError):
        folder = Path(
            snapshot_download(repository, ignore_patterns="*", cache_dir=cache, local_files_only=True)
        )
        present = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        files = choose(present)
        return Copy(folder, files, files == choose([*present, OPTIONAL_FILE]))
    return None


def cause(error: Exception) -> str:
    from huggingface_hub.errors import RepositoryNotFoundError

    if isinstance(error, RepositoryNotFoundError):
        return "there is no such folder here or model on Hugging Face, or it needs `hf auth login`"
    return (str(error).strip() or type(error).__name__).splitlines()[0]
