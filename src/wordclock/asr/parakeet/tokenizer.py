"""Text to Parakeet's SentencePiece tokens and back."""

import json
import re
import unicodedata
from pathlib import Path

from wordclock.asr.byte_pairs import start_encoder

SPACE = "▁"
CONTROL = re.compile(r"<[^<>]+>")
METASPACE = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "never", "split": True}


class PieceTokenizer:
    """Only the byte-pair model encodes, so a user's text can never turn into a control token."""

    def __init__(self, name: str, path: Path, vocabulary: int) -> None:
        model = json.loads(path.read_bytes())["model"]
        self.encoder = start_encoder(name, model, METASPACE)
        self.texts = [""] * vocabulary  # what each token adds to a text
        for piece, token in model["vocab"].items():
            if token < vocabulary and not CONTROL.fullmatch(piece):
                self.texts[token] = piece.replace(SPACE, " ")
        self.characters = frozenset(text for text in self.texts if len(text) == 1)

    def spellable(self, text: str) -> str:
        """Return the text in characters that the model has. Others lose case and accent, or are left out."""
        text = unicodedata.normalize("NFKC", re.sub(r"\s+", " ", text)).replace("’", "'")
        if self.characters.issuperset(text):
            return text
        parts = (
            each if each in self.characters else unicodedata.normalize("NFD", each.lower())[0]
            for each in text
        )
        return "".join(filter(self.characters.__contains__, parts))

    def encode(self, text: str) -> list[int]:
        return self.encoder().encode(self.spellable(text)).ids
