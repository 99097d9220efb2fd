"""A Whisper checkpoint in Hugging Face's layout: its shapes, its tokenizer and its weights."""

from dataclasses import dataclass, replace
from functools import partial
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
    tokenizer_files,
)
from wordclock.asr.hub import OPTIONAL_FILE
from wordclock.asr.tensors import LazyTensor
from wordclock.asr.whisper import pt
from wordclock.asr.whisper.added_tokens import AddedTokens
from wordclock.asr.whisper.dims import Dims, Head
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.asr.whisper.vocabulary import read_vocabulary
from wordclock.backends.base import Ints, Weights
from wordclock.text.languages import language_code

ENGLISH_END_OF_TEXT = 50256  # in the .en models; the others have more text tokens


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
    language: str | None = None  # the one that a fine-tune is configured for


def read_folder(folder: ModelFolder) -> Checkpoint:
    with reading(folder.name):
        path, dims = folder.path / OPTIONAL_FILE, read_dims(folder.config)
        generation = dict(read_json(path)) if path.exists() else {}
        settings = folder.config | generation
        tokenizer = read_tokenizer(folder, dims, settings)
        heads = [(layer, head) for layer, head in settings.get("alignment_heads") or ()]
        listed = list(map(tokenizer.added.renumbered, settings.get("suppress_tokens") or ()))
        language = configured_language(tokenizer, generation, folder.config)
    rows = tokenizer.added.rows if tokenizer.added else None
    return Checkpoint(
        folder.name,
        folder.revision,
        dims if rows is None else replace(dims, n_vocab=len(rows)),
        tokenizer,
        NetworkWeights(folder.name, folder.weight_paths, partial(network_tensors, token_rows=rows)),
        heads,
        listed or tokenizer.symbols(),
        folder.prepared,
        language,
    )


def read_tokenizer(folder: ModelFolder, dims: Dims, settings: dict[str, Any]) -> Tokenizer:
    """Read a checkpoint's tokenizer. One that was saved without it, as trainers do, has the published one."""
    has_own = tokenizer_files([path.name for path in folder.path.iterdir()])
    pieces, ids, special = read_vocabulary(
        folder.name, folder.path if has_own else pt.tokenizer_folder(dims, folder.model_dir)
    )
    is_multilingual = settings.get("is_multilingual") or ids["<|endoftext|>"] > ENGLISH_END_OF_TEXT
    return Tokenizer(pieces, ids, AddedTokens(ids, special, dims.n_vocab), is_multilingual)


def configured_language(
    tokenizer: Tokenizer, generation: dict[str, Any], config: dict[str, Any]
) -> str | None:
    """Return the language that transformers would force. If a fine-tune added it, tell the tokenizer."""
    if not tokenizer.multilingual:
        return None
    if isinstance(name := generation.get("language"), str):
        code = name.strip("<|>") if f"<|{name.strip('<|>')}|>" in tokenizer.special else language_code(name)
    else:
        forced = dict(generation.get("forced_decoder_ids") or config.get("forced_decoder_ids") or ()).get(1)
        token = tokenizer.added.renumbered(forced or 0)
        code = next((name.strip("<|>") for name, own in tokenizer.special.items() if own == token), None)
        # OpenAI's own config.json names English, and fine-tunes inherit that without meaning it.
        if code == "en" and not generation.get("forced_decoder_ids"):
            return None
    token = tokenizer.special.get(f"<|{code}|>", -1)
    if code and token in tokenizer.added.texts:
        tokenizer.languages[code] = token
    return code if code in tokenizer.languages else None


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


def network_tensors(stored: dict[str, LazyTensor], token_rows: Ints | None = None) -> dict[str, LazyTensor]:
    def joined(parts: list[LazyTensor]) -> LazyTensor:
        return lambda: np.concatenate([part() for part in parts])

    def reordered(table: LazyTensor) -> LazyTensor:
        return lambda: table()[token_rows]

    def zeros_like(other: LazyTensor) -> LazyTensor:
        return lambda: np.zeros_like(other())

    stored = {name.removeprefix("model."): tensor for name, tensor in pt.renamed(stored).items()}
    tensors = dict(stored)
    tensors.setdefault("proj_out.weight", stored["decoder.embed_tokens.weight"])
    if token_rows is not None:
        tensors |= {
            name: reordered(tensors[name]) for name in ("decoder.embed_tokens.weight", "proj_out.weight")
        }
    for block in [name.removesuffix(".k_proj.weight") for name in stored if name.endswith(".k_proj.weight")]:
        tensors[f"{block}.k_proj.bias"] = zeros_like(stored[f"{block}.v_proj.bias"])
        letters = "qkv" if block.endswith("self_attn") else "kv"
        for kind in "weight", "bias":
            tensors[f"{block}.{letters}.{kind}"] = joined(
                [tensors.pop(f"{block}.{x}_proj.{kind}") for x in letters]
            )
    return tensors
