"""A byte-pair model as an encoder of text, with the tokenizers library before or from 1.0."""

import json
from typing import Any

import tokenizers

COMPILES = hasattr(tokenizers, "CompiledTokenizer")  # from 1.0 on, only a compiled tokenizer encodes


def encoder_of(model: dict[str, Any], pre_tokenizer: dict[str, Any]) -> Any:
    """Build an encoder from these two parts of a tokenizer.json, a format that every version reads alike."""
    encoder: Any = tokenizers.Tokenizer.from_str(json.dumps({"model": model, "pre_tokenizer": pre_tokenizer}))
    return encoder.compile() if COMPILES else encoder
