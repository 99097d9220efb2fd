"""From a model's name to a folder on this machine. Only a model that is not cached touches the network."""

import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from wordclock.errors import ModelError
from wordclock.storage import cache_folder, replacing

log = logging.getLogger("wordclock")

_SIZES = [f"{size}{suffix}" for size in ("tiny", "base", "small", "medium") for suffix in (".en", "")]
MODELS = {size: f"openai/whisper-{size}" for size in _SIZES} | {
    "large-v1": "openai/whisper-large",
    "large-v2": "openai/whisper-large-v2",
    "large-v3": "openai/whisper-large-v3",
    "large": "openai/whisper-large-v3",
    "large-v3-turbo": "openai/whisper-large-v3-turbo",
    "turbo": "openai/whisper-large-v3-turbo",
}

# Given the files that a repository has, the ones to download.
FileChoice = Callable[[list[str]], list[str]]


def fetch(repository: str, choose: FileChoice, model_dir: str | None = None) -> Path:
    """The folder of a Hugging Face repository's chosen files. Its name is the revision."""
    # The receipt is written last, so an interrupted download is never taken for a whole one.
    receipt = models_folder(model_dir) / f"{quote(repository, safe='')}.json"
    if receipt.exists():
        folder, files = json.loads(receipt.read_text())
        if all((Path(folder) / file).exists() for file in files):
            return Path(folder)
    folder, files = download(repository, choose, model_dir)
    with replacing(receipt) as scratch:
        scratch.write_text(json.dumps([folder, files]))
    return Path(folder)


def models_folder(model_dir: str | None) -> Path:
    if model_dir is None:
        return cache_folder("models")
    folder = Path(model_dir).expanduser() / "wordclock"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def download(repository: str, choose: FileChoice, model_dir: str | None) -> tuple[str, list[str]]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    cache = model_dir and Path(model_dir).expanduser().resolve()
    try:
        if cached := already_cached(repository, choose, cache):
            return cached
        about = hub.model_info(repository, timeout=30)
        files = choose([file.rfilename for file in about.siblings or ()])
        log.info("downloading %s", repository)
        return str(hub.snapshot_download(repository, allow_patterns=files, cache_dir=cache)), files
    except ModelError:
        raise
    except Exception as error:  # the hub's errors and its HTTP client's share no other base
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise ModelError(f"{repository}: cannot download the model: {cause}") from error


def already_cached(
    repository: str, choose: FileChoice, cache: Path | str | None
) -> tuple[str, list[str]] | None:
    """A whole copy that another program put in the hub's cache."""
    import huggingface_hub as hub

    config = hub.try_to_load_from_cache(repository, "config.json", cache_dir=cache)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    try:
        return str(folder), choose(
            [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]
        )
    except ModelError:
        return None
