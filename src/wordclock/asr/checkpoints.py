"""A checkpoint in Hugging Face's layout, whatever its architecture: finding its files and reading them."""

import hashlib
import json
import logging
import pickle
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError

from wordclock.asr.hub import OPTIONAL_FILE, fetch, models_folder
from wordclock.asr.tensors import LazyTensor, open_tensors
from wordclock.backends.tensor_files import NOT_KEPT
from wordclock.errors import ModelError

log = logging.getLogger("wordclock")

UNREADABLE = OSError, ValueError, KeyError, SafetensorError, pickle.UnpicklingError, zipfile.BadZipFile
TOKENIZER_FILES = ["tokenizer.json"], ["vocab.json", "merges.txt", "added_tokens.json"]  # either will do
ORIGINAL = "give the model that it was converted from"
# A file that gives away another program's layout, what that is, and the remedy.
OTHER_LAYOUTS = {
    r"adapter_config\.json": ("a PEFT adapter", "merge it into its base model with merge_and_unload()"),
    r"model\.bin": ("a CTranslate2 (faster-whisper) model", ORIGINAL),
    r"ggml.*\.bin|.*\.gguf": ("a whisper.cpp model", ORIGINAL),
    r"weights\.(npz|safetensors)": ("an MLX model", ORIGINAL),
    r".*\.onnx": ("an ONNX model", ORIGINAL),
    r"openvino_.*\.xml": ("an OpenVINO model", ORIGINAL),
    r".*\.nemo": ("a NeMo archive", "convert it to the layout of transformers"),
}
Tensors = dict[str, LazyTensor]


@dataclass(frozen=True)
class ModelFolder:
    name: str
    revision: str
    path: Path
    prepared: Path | None  # where a backend keeps what it makes of the weights
    model_dir: str | None = None  # where anything else that it needs is downloaded

    @cached_property
    def config(self) -> dict[str, Any]:
        with reading(self.name):
            return dict(read_json(self.path / "config.json"))

    @property
    def weight_paths(self) -> list[Path]:
        return [self.path / file for file in weight_files([path.name for path in self.path.iterdir()])]


def find_model(name: str, model_dir: str | None, short_names: Mapping[str, str]) -> ModelFolder:
    """Find a model by folder, or by short name or Hugging Face id with any `@revision`, downloading it."""
    with reading(name):
        folder, (repository, _, wanted) = Path(name).expanduser(), name.partition("@")
        if name not in short_names and folder.is_dir():
            name = folder.resolve().name
            revision = folder_revision(folder, model_files(name, [path.name for path in folder.iterdir()]))
        elif repository in short_names or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
            name = short_names.get(repository, repository)
            folder = fetch(f"{name}@{wanted}", partial(model_files, name), model_dir)
            revision = folder.name
        else:
            raise ModelError(
                f"{name}: no such model; give a folder, a .pt file, a Hugging Face id "
                f"or one of {', '.join(short_names)}"
            )
    return ModelFolder(name, revision, folder, prepared_folder(revision, model_dir), model_dir)


def prepared_folder(revision: str, model_dir: str | None) -> Path | None:
    try:
        folder = models_folder(model_dir) / revision
        folder.mkdir(exist_ok=True)
    except OSError as error:
        log.warning(NOT_KEPT, error)
        return None
    return folder


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"{name}: cannot load the model: {cause}") from error


def model_files(name: str, files: list[str]) -> list[str]:
    """Return the files to read, out of those that a folder or repository has."""
    if not (weights := weight_files(files)):
        for pattern, (kind, remedy) in OTHER_LAYOUTS.items():
            if any(re.fullmatch(pattern, file) for file in files):
                raise ModelError(f"{name}: it is {kind}, which wordclock cannot load; {remedy}")
    missing = [file for file in ("config.json", *(weights or ["model.safetensors"])) if file not in files]
    if missing:
        raise ModelError(f"{name}: not a speech model in Hugging Face's layout: it has no {missing[0]}")
    return ["config.json", *({OPTIONAL_FILE} & set(files)), *tokenizer_files(files), *weights]


def tokenizer_files(files: list[str]) -> list[str]:
    """Return the files of a whole tokenizer, or none."""
    return next((each for each in TOKENIZER_FILES if set(each) <= set(files)), [])


def weight_files(files: list[str]) -> list[str]:
    """Return one file or every shard, in safetensors if there is the choice."""
    for stem, suffix in ("model", ".safetensors"), ("pytorch_model", ".bin"):
        if stem + suffix in files:
            return [stem + suffix]
        for file in files:
            if shard := re.fullmatch(rf"{stem}-\d+-of-(\d+){suffix}", file):
                return [f"{stem}-{i + 1:05}-of-{shard[1]}{suffix}" for i in range(int(shard[1]))]
    return []


def folder_revision(folder: Path, files: list[str]) -> str:
    """Return a name that changes when a file does, without reading gigabytes on every run."""
    stats = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)
        for path in map(folder.joinpath, files)
    ]
    return hashlib.sha256(repr(stats).encode()).hexdigest()[:40]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


class NetworkWeights(Mapping[str, NDArray[Any]]):
    """A network's tensors, each read when asked for. `arrange` makes them out of those in the files."""

    def __init__(self, name: str, files: list[Path], arrange: Callable[[Tensors], Tensors]) -> None:
        self.name, self.files, self.arrange = name, files, arrange

    @cached_property
    def tensors(self) -> Tensors:
        with reading(self.name):
            return self.arrange({k: v for file in self.files for k, v in open_tensors(file).items()})

    def __getitem__(self, key: str) -> NDArray[Any]:
        read = self.tensors[key]
        with reading(self.name):
            values = read()
        return values if values.dtype == np.float16 else values.astype(np.float32, copy=False)

    def __contains__(self, key: object) -> bool:
        return key in self.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)
