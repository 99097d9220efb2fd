"""Text to tokens and back, and the tokens that steer the decoder."""

import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any

from wordclock.asr.whisper.added_tokens import AddedTokens
from wordclock.text.languages import LANGUAGES

TIMESTAMP_SECONDS = 0.02
SYMBOLS = [*"()[]{}<>*#_|~♪", "((", "[[", ">>", "♪♪"]

# The vocabulary writes a printable byte as itself and the others as letters from U+0100 on.
_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {0x100 + place: byte for place, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}


class Tokenizer:
    """`pieces` gives the byte-pair model alone, so a user's text can never turn into a control token."""

    def __init__(
        self, pieces: Callable[[], Any], ids: dict[str, int], added: AddedTokens, multilingual: bool
    ) -> None:
        self.pieces, self.added, self.multilingual = pieces, added, multilingual
        self._added_ids = {text: token for token, text in added.texts.items() if text}
        self.special = special = {name: added.renumbered(ids[name]) for name in ids if name.startswith("<|")}
        self.eot = special["<|endoftext|>"]
        self.sot = special["<|startoftranscript|>"]
        self.previous = special["<|startofprev|>"]
        self.no_timestamps = special["<|notimestamps|>"]
        self.no_speech = self.no_timestamps - 1  # its name differs between checkpoints
        self.timestamp_begin = self.no_timestamps + 1
        self.tasks = {task: special[f"<|{task}|>"] for task in ("transcribe", "translate")}
        known = LANGUAGES if multilingual else ["en"]
        self.languages = {code: special[f"<|{code}|>"] for code in known if f"<|{code}|>" in special}
        self.token_bytes = cache(self._token_bytes)

    @cached_property
    def space(self) -> int:
        return self.encode(" ")[0]

    def encode(self, text: str) -> list[int]:
        # Bytes of a command line that are not UTF-8 come as lone surrogates, which the library refuses.
        text = text.encode(errors="replace").decode()
        if not self._added_ids:
            return self.pieces().encode(text).ids
        tokens: list[int] = []
        for part in self._added_pattern.split(text):
            tokens += [self._added_ids[part]] if part in self._added_ids else self.pieces().encode(part).ids
        return tokens

    @cached_property
    def _added_pattern(self) -> re.Pattern[str]:
        return re.compile(f"({'|'.join(map(re.escape, sorted(self._added_ids, key=len, reverse=True)))})")

    def _token_bytes(self, token: int) -> bytes:
        """Empty for a control token or a timestamp."""
        if token in self.added.texts:
            return self.added.texts[token].encode()
        piece = self.pieces().id_to_token(token) if token < self.eot else None
        return (piece or "").translate(_BYTES).encode("latin-1")

    def decode(self, tokens: Iterable[int]) -> str:
        return b"".join(map(self.token_bytes, tokens)).decode(errors="ignore")

    def symbols(self) -> list[int]:
        """Tokens that open notes such as [music], for a checkpoint that lists none of its own."""
        marks = [space + mark for space in ("", " ") for mark in SYMBOLS]
        return sorted({tokens[0] for tokens in map(self.encode, marks) if len(tokens) == 1})

    def start_sequence(self, language: str, task: str) -> list[int]:
        return [self.sot, self.languages[language], self.tasks[task]] if self.multilingual else [self.sot]

    def seconds(self, timestamp: int) -> float:
        return (timestamp - self.timestamp_begin) * TIMESTAMP_SECONDS

    def timestamp(self, seconds: float) -> int:
        return self.timestamp_begin + round(min(max(seconds, 0), 30) / TIMESTAMP_SECONDS)
