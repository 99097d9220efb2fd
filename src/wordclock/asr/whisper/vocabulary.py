"""A checkpoint's byte-pair model and its control tokens."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from wordclock.asr.byte_pairs import start_encoder

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


class Vocabulary(NamedTuple):
    pieces: Callable[[], Any]  # gives what encodes text
    ids: dict[str, int]  # of the control tokens and the added ones, at least
    special: set[str]  # those that the files mark as no text


def read_vocabulary(name: str, folder: Path) -> Vocabulary:
    path = folder / "tokenizer.json"
    try:
        model, ids, special = _from_json(path) if path.exists() else _from_parts(folder)
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"its tokenizer is damaged ({error})") from error
    return Vocabulary(start_encoder(name, model, BYTE_LEVEL), ids, special)


def _from_parts(folder: Path) -> tuple[dict[str, Any], dict[str, int], set[str]]:
    ids, added = (json.loads((folder / name).read_bytes()) for name in ("vocab.json", "added_tokens.json"))
    lines = (folder / "merges.txt").read_text("utf-8").splitlines()
    merges = [line for line in lines if line and not line.startswith("#version")]
    return {"type": "BPE", "vocab": ids, "merges": merges}, ids | added, set()


def _from_json(path: Path) -> tuple[dict[str, Any], dict[str, int], set[str]]:
    whole = json.loads(path.read_bytes())
    ids = {token["content"]: token["id"] for token in whole["added_tokens"]}
    return whole["model"], ids, {token["content"] for token in whole["added_tokens"] if token.get("special")}
