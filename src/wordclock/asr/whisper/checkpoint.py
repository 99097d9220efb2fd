"""A Whisper checkpoint in Hugging Face's layout: its shapes, its tokenizer and its weights."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wordclock.asr.checkpoints import (
    ModelFolder,
    NetworkWeights,
    folder_revision,
    prepared_folder,
    read_json,
    reading,
)
from wordclock.asr.hub import OPTIONAL_FILE
from wordclock.asr.tensors import LazyTensor
from wordclock.asr.whisper import pt
from wordclock.asr.whisper.dims import Dims, Head
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.asr.whisper.vocabulary import read_vocabulary
from wordclock.backends.base import Weights

MULTILINGUAL_VOCABULARY = 51865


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


def read_folder(folder: ModelFolder) -> Checkpoint:
    with reading(folder.name):
        generation = folder.path / OPTIONAL_FILE
        settings = folder.config | (read_json(generation) if generation.exists() else {})
        dims = read_dims(folder.config)
        tokenizer = Tokenizer(*read_vocabulary(folder.path), dims.n_vocab >= MULTILINGUAL_VOCABULARY)
        heads = [(layer, head) for layer, head in settings.get("alignment_heads") or ()]
        symbols = settings.get("suppress_tokens") or tokenizer.symbols()
        weights = NetworkWeights(folder.name, folder.weight_paths, network_tensors)
    return Checkpoint(folder.name, folder.revision, dims, tokenizer, weights, heads, symbols, folder.prepared)


def read_pt(path: Path, model_dir: str | None) -> Checkpoint:
    with reading(str(path)):
        dims, revision = pt.read_dims(path), folder_revision(path.parent, [path.name])
        prepared = prepared_folder(revision, model_dir)
        relative = read_folder(
            ModelFolder(path.name, revision, pt.tokenizer_folder(dims, model_dir), prepared)
        )
    weights = NetworkWeights(path.name, [path], network_tensors)
    return replace(relative, dims=dims, weights=weights, alignment_heads=[])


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


def network_tensors(stored: dict[str, LazyTensor]) -> dict[str, LazyTensor]:
    def joined(parts: list[LazyTensor]) -> LazyTensor:
        return lambda: np.concatenate([part() for part in parts])

    def zeros_like(other: LazyTensor) -> LazyTensor:
        return lambda: np.zeros_like(other())

    stored = {name.removeprefix("model."): tensor for name, tensor in pt.renamed(stored).items()}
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
