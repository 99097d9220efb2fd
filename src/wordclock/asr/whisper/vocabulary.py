"""A checkpoint's byte-pair model and its control tokens, with the tokenizers library before or from 1.0."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from wordclock.asr.byte_pairs import COMPILES, encoder_of

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


class Vocabulary(NamedTuple):
    pieces: Any  # what encodes text
    ids: dict[str, int]  # of the control tokens and the added ones, at least
    special: set[str]  # those that the files mark as no text


def read_vocabulary(folder: Path) -> Vocabulary:
    path = folder / "tokenizer.json"
    try:
        if not path.exists():
            return _from_parts(folder)
        return _from_json(path) if COMPILES else _from_library(path)
    except Exception as error:  # the tokenizers library raises nothing narrower
        raise ValueError(f"its tokenizer is damaged ({error})") from error


def _from_parts(folder: Path) -> Vocabulary:
    ids, added = (json.loads((folder / name).read_bytes()) for name in ("vocab.json", "added_tokens.json"))
    lines = (folder / "merges.txt").read_text("utf-8").splitlines()
    merges = [line for line in lines if line and not line.startswith("#version")]
    pieces = encoder_of({"type": "BPE", "vocab": ids, "merges": merges}, BYTE_LEVEL)
    return Vocabulary(pieces, ids | added, set())


def _from_json(path: Path) -> Vocabulary:
    whole = json.loads(path.read_bytes())
    ids = {token["content"]: token["id"] for token in whole["added_tokens"]}
    special = {token["content"] for token in whole["added_tokens"] if token.get("special")}
    return Vocabulary(encoder_of(whole["model"], BYTE_LEVEL), ids, special)


def _from_library(path: Path) -> Vocabulary:
    """The same in half the time, with what the library offers before 1.0."""
    library: Any = tokenizers  # the stubs of 1.0 lack these
    whole = library.Tokenizer.from_file(str(path))
    pieces = library.Tokenizer(whole.model)
    pieces.pre_tokenizer = library.pre_tokenizers.ByteLevel(add_prefix_space=False)
    added = whole.get_added_tokens_decoder()
    ids = {token.content: index for index, token in added.items()}
    return Vocabulary(pieces, ids, {token.content for token in added.values() if token.special})
