"""Finds the speaker model's file: in a folder of the user's, in the cache, or else on ModelScope."""

import hashlib
import logging
import os
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from wordclock.asr.hub import models_folder
from wordclock.errors import ModelError
from wordclock.storage import replacing

log = logging.getLogger("wordclock")

VARIABLE = "WORDCLOCK_SPEAKER_MODEL"
REPOSITORY, REVISION = "iic/speech_campplus_sv_zh_en_16k-common_advanced", "v1.0.0"
FILE, BYTES = "campplus_cn_en_common.pt", 28_044_640
SHA256 = "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199"
URL = f"https://modelscope.cn/api/v1/models/{REPOSITORY}/repo?Revision={REVISION}&FilePath={FILE}"
SOURCE = f"{FILE} of {REPOSITORY} on ModelScope"
TIMEOUT = 30  # seconds without an answer


def speaker_model_bytes(folder: str | None, model_dir: str | None) -> bytes:
    """Return the file's content, checked against its hash. Clustering's thresholds suit no other model."""
    if folder := folder or os.environ.get(VARIABLE):
        return from_folder(Path(folder).expanduser())
    try:
        path = models_folder(model_dir) / FILE
    except OSError:
        return download()
    with suppress(OSError):
        if is_genuine(content := path.read_bytes()):
            return content
    content = download()
    with suppress(OSError), replacing(path) as scratch:
        scratch.write_bytes(content)  # as it is, so that the folder can serve other machines
    return content


def is_genuine(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256


def from_folder(folder: Path) -> bytes:
    path = folder if folder.is_file() else folder / FILE
    try:
        with path.open("rb") as file:
            content = file.read(BYTES + 1)
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; the speaker model is {SOURCE}") from None
    if not is_genuine(content):
        raise ModelError(f"{path}: damaged, or another model; the speaker model is {SOURCE}")
    return content


def download() -> bytes:
    log.info("downloading the speaker model, %s", REPOSITORY)
    remedy = f"put {SOURCE} in a folder, and name that with --speaker_model"
    try:
        with urlopen(URL, timeout=TIMEOUT) as answer:
            content = answer.read(BYTES + 1)
    except (OSError, HTTPException) as error:
        raise ModelError(f"cannot download the speaker model ({error}); {remedy}") from None
    if not is_genuine(content):
        raise ModelError(f"the speaker model that was downloaded does not match its hash; {remedy}")
    return content
