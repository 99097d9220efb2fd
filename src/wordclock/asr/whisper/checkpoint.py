"""A Whisper checkpoint in Hugging Face's layout: its shapes, its tokenizer and its weights."""

import hashlib
import json
import logging
import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError

from wordclock.asr.hub import OPTIONAL_FILE, fetch, models_folder
from wordclock.asr.tensors import LazyTensor, open_tensors
from wordclock.asr.whisper import pt
from wordclock.asr.whisper.dims import Dims, Head
from wordclock.asr.whisper.names import MODELS
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.asr.whisper.vocabulary import read_vocabulary
from wordclock.backends.base import Weights
from wordclock.errors import ModelError

log = logging.getLogger("wordclock")

MULTILINGUAL_VOCABULARY = 51865
UNREADABLE = OSError, ValueError, KeyError, SafetensorError, pickle.UnpicklingError, zipfile.BadZipFile


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    dims: Dims
    tokenizer: Tokenizer
    weights: Weights
    alignment_heads: list[Head]
    non_speech_tokens: list[int]
    prepared: Path | None  # where a backend keeps what it makes of the weights


def open_checkpoint(name: str, model_dir: str | None = None) -> Checkpoint:
    """By size name, Hugging Face id, folder or `.pt` file."""
    folder = Path(name).expanduser()
    with reading(name):
        if name not in MODELS and folder.is_file():
            return read_pt(folder, model_dir)
        if name not in MODELS and folder.is_dir():
            name = folder.resolve().name
            files = model_files(name, [path.name for path in folder.iterdir()])
            revision = folder_revision(folder, files)
        elif name in MODELS or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
            name = MODELS.get(name, name)
            folder = fetch(name, partial(model_files, name), model_dir)
            revision = folder.name
        else:
            raise ModelError(
                f"{name}: no such model; give a folder, a .pt file, a Hugging Face id "
                f"or one of {', '.join(MODELS)}"
            )
        return read_folder(name, revision, folder, prepared_folder(revision, model_dir))


def prepared_folder(revision: str, model_dir: str | None) -> Path | None:
    try:
        folder = models_folder(model_dir) / revision
        folder.mkdir(exist_ok=True)
    except OSError as error:
        log.warning("the model is prepared anew on every run, as it cannot be kept: %s", error)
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
    """The files to read out of those that a folder or repository has."""
    text = (
        ["tokenizer.json"] if "tokenizer.json" in files else ["vocab.json", "merges.txt", "added_tokens.json"]
    )
    weights = weight_files(files)
    missing = [
        file for file in ("config.json", *text, *(weights or ["model.safetensors"])) if file not in files
    ]
    if missing:
        raise ModelError(f"{name}: not a Whisper model in Hugging Face's layout: it has no {missing[0]}")
    return ["config.json", *({OPTIONAL_FILE} & set(files)), *text, *weights]


def weight_files(files: list[str]) -> list[str]:
    """One file or every shard, in safetensors if there is the choice."""
    for stem, suffix in ("model", ".safetensors"), ("pytorch_model", ".bin"):
        if stem + suffix in files:
            return [stem + suffix]
        for file in files:
            if shard := re.fullmatch(rf"{stem}-\d+-of-(\d+){suffix}", file):
                return [f"{stem}-{i + 1:05}-of-{shard[1]}{suffix}" for i in range(int(shard[1]))]
    return []


def folder_revision(folder: Path, files: list[str]) -> str:
    """Changes when a file does, without reading gigabytes on every run."""
    stats = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)
        for path in map(folder.joinpath, files)
    ]
    return hashlib.sha256(repr(stats).encode()).hexdigest()[:40]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_folder(name: str, revision: str, folder: Path, prepared: Path | None) -> Checkpoint:
    config = read_json(folder / "config.json")
    if config.get("model_type") != "whisper":
        raise ModelError(f"{name}: not a Whisper model but a {config.get('model_type')} one")
    generation = folder / OPTIONAL_FILE
    settings = config | (read_json(generation) if generation.exists() else {})
    dims = read_dims(config)
    tokenizer = Tokenizer(*read_vocabulary(folder), dims.n_vocab >= MULTILINGUAL_VOCABULARY)
    heads = [(layer, head) for layer, head in settings.get("alignment_heads") or ()]
    symbols = settings.get("suppress_tokens") or tokenizer.symbols()
    weights = NetworkWeights(
        name, [folder / file for file in weight_files([p.name for p in folder.iterdir()])]
    )
    return Checkpoint(name, revision, dims, tokenizer, weights, heads, symbols, prepared)


def read_pt(path: Path, model_dir: str | None) -> Checkpoint:
    dims, revision = pt.read_dims(path), folder_revision(path.parent, [path.name])
    prepared = prepared_folder(revision, model_dir)
    relative = read_folder(path.name, revision, pt.tokenizer_folder(dims, model_dir), prepared)
    return replace(relative, dims=dims, weights=NetworkWeights(path.name, [path]), alignment_heads=[])


def read_dims(config: dict[str, Any]) -> Dims:
    return Dims(
        n_mels=config["num_mel_bins"],
        n_vocab=config["vocab_size"],
        n_audio_ctx=config["max_source_positions"],
        n_audio_state=config["d_model"],
        n_audio_head=config["encoder_attention_heads"],
        n_audio_layer=config["encoder_layers"],
        n_text_ctx=config["max_target_positions"],
        n_text_state=config["d_model"],
        n_text_head=config["decoder_attention_heads"],
        n_text_layer=config["decoder_layers"],
    )


class NetworkWeights(Mapping[str, NDArray[Any]]):
    """The tensors under the names that network.py uses, each read when asked for.

    Projections of one input are joined, so that they cost one matrix product: `qkv` in self-attention
    and `kv` in cross-attention.
    """

    def __init__(self, name: str, files: list[Path]) -> None:
        self.name, self.files = name, files

    @cached_property
    def tensors(self) -> dict[str, LazyTensor]:
        with reading(self.name):
            stored = {
                k.removeprefix("model."): v
                for file in self.files
                for k, v in pt.renamed(open_tensors(file)).items()
            }
            return network_tensors(stored)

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


def network_tensors(stored: dict[str, LazyTensor]) -> dict[str, LazyTensor]:
    def joined(parts: list[LazyTensor]) -> LazyTensor:
        return lambda: np.concatenate([part() for part in parts])

    def zeros_like(other: LazyTensor) -> LazyTensor:
        return lambda: np.zeros_like(other())

    tensors = dict(stored)
    tensors.setdefault("proj_out.weight", stored["decoder.embed_tokens.weight"])
    for block in [name.removesuffix(".k_proj.weight") for name in stored if name.endswith(".k_proj.weight")]:
        tensors[f"{block}.k_proj.bias"] = zeros_like(stored[f"{block}.v_proj.bias"])
        letters = "qkv" if block.endswith("self_attn") else "kv"
        for kind in "weight", "bias":
            tensors[f"{block}.{letters}.{kind}"] = joined(
                [tensors.pop(f"{block}.{x}_proj.{kind}") for x in letters]
            )
    return tensors
