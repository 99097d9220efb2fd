"""openai-whisper's own checkpoints: one `.pt` file with other names for the tensors, and no tokenizer."""

import re
from pathlib import Path
from typing import Any

from wordclock.asr.hub import fetch
from wordclock.asr.tensors import LazyTensor, open_tensors
from wordclock.asr.whisper.dims import Dims
from wordclock.asr.whisper.names import MODELS
from wordclock.errors import ModelError

# By the size of the vocabulary, a published model that has the same one.
TOKENIZERS = {51864: MODELS["tiny.en"], 51865: MODELS["tiny"], 51866: MODELS["turbo"]}
TOKENIZER_FILES = ["config.json", "generation_config.json", "tokenizer.json"]
PARTS = {
    "blocks": "layers",
    "attn": "self_attn",
    "attn_ln": "self_attn_layer_norm",
    "cross_attn": "encoder_attn",
    "cross_attn_ln": "encoder_attn_layer_norm",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "out": "out_proj",
    "mlp.0": "fc1",
    "mlp.2": "fc2",
    "mlp_ln": "final_layer_norm",
    "ln": "layer_norm",
    "ln_post": "layer_norm",
    "token_embedding": "embed_tokens",
    "positional_embedding": "embed_positions.weight",
}


def read_dims(path: Path) -> Dims:
    with path.open("rb") as file:
        if file.read(4) in (b"lmgg", b"GGUF"):
            raise ValueError("it is a whisper.cpp model; give the model that it was converted from")
    try:
        return Dims(**open_tensors(path)["dims"])
    except TypeError:
        raise ValueError("it is not a checkpoint of openai-whisper") from None


def tokenizer_folder(dims: Dims, model_dir: str | None) -> Path:
    """Return the folder of the published tokenizer that fits, downloaded without the weights beside it."""
    if dims.n_vocab not in TOKENIZERS:
        raise ValueError(f"it has no tokenizer, and no published one has its {dims.n_vocab} tokens")

    def choose(files: list[str]) -> list[str]:
        if not set(TOKENIZER_FILES) <= set(files):
            raise ModelError(f"{TOKENIZERS[dims.n_vocab]}: it has no tokenizer")
        return TOKENIZER_FILES

    return fetch(TOKENIZERS[dims.n_vocab], choose, model_dir)


def renamed(stored: dict[str, Any]) -> dict[str, LazyTensor]:
    """A file's tensors under Hugging Face's names, whichever of the two layouts it has."""
    if "model_state_dict" not in stored:
        return stored
    return {
        re.sub(r"mlp\.\d|\w+", lambda part: PARTS.get(part[0], part[0]), name): tensor
        for name, tensor in stored["model_state_dict"].items()
    }
