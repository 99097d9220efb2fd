"""Which tokens may come next. Branch-free array code, so that a GPU can run it inside a captured step."""

from dataclasses import dataclass
from math import inf

import numpy as np

from wordclock.asr.whisper.model import Whisper
from wordclock.asr.whisper.tokenizer import TIMESTAMP_SECONDS
from wordclock.backends.base import Array
from wordclock.errors import UsageError


@dataclass(frozen=True)
class FilterSettings:
    suppressed: tuple[int, ...]  # -1 stands for the checkpoint's tokens that are not speech
    suppress_blank: bool
    timestamps: bool
    max_initial_timestamp: float | None


def suppression(whisper: Whisper, settings: FilterSettings) -> Array:
    """To add to the logits of every step: (vocabulary,)."""
    tokenizer, size = whisper.tokenizer, whisper.dims.n_vocab
    tokens = [token for token in settings.suppressed if token != -1]
    if not all(0 <= token < size for token in tokens):
        raise UsageError(
            f"suppress_tokens must be -1 or below this model's {size}, not {settings.suppressed}"
        )
    bias = np.zeros(size, np.float32)
    bias[tokens + (whisper.checkpoint.non_speech_tokens if -1 in settings.suppressed else [])] = -inf
    bias[tokenizer.eot] = 0
    bias[tokenizer.eot + 1 : tokenizer.timestamp_begin if settings.timestamps else size] = -inf
    return whisper.backend.array(bias)


class LogitFilters:
    def __init__(self, whisper: Whisper, settings: FilterSettings) -> None:
        self.backend, self.tokenizer, self.settings = whisper.backend, whisper.tokenizer, settings
        self.suppression = suppression(whisper, settings)
        begin, limit = self.tokenizer.timestamp_begin, settings.max_initial_timestamp
        stamps = np.arange(begin, whisper.dims.n_vocab)
        self.stamps = self.backend.array(stamps)
        self.too_late_to_open = self.backend.array(
            stamps - begin > (inf if limit is None else round(limit / TIMESTAMP_SECONDS))
        )

    def apply(self, logits: Array, history: Array, count: Array, due: Array) -> None:
        """Mask (rows, vocabulary) in place. Each row of `history` holds `count` (1,) tokens, then zeros.

        A segment that a row opens with a timestamp below its `due` (rows, 1) must be written.
        """
        logits += self.suppression
        if self.settings.suppress_blank:
            for token in self.tokenizer.space, self.tokenizer.eot:
                self.forbid(logits[:, token], count == 0)
        if self.settings.timestamps:
            self.pair_timestamps(logits, history, count, due)

    def forbid(self, logits: Array, where: Array) -> None:
        logits[self.backend.xp.broadcast_to(where, logits.shape)] = -inf

    def pair_timestamps(self, logits: Array, history: Array, count: Array, due: Array) -> None:
        """A segment opens and closes with a timestamp, has a length, and never starts before the last."""
        xp, eot, begin = self.backend.xp, self.tokenizer.eot, self.tokenizer.timestamp_begin
        first = count == 0
        after_stamp = (history[:, count - 1] >= begin) & ~first
        opened = after_stamp & ((history[:, count - 2] >= begin) | (count == 1))
        closed = after_stamp & ~opened
        earliest = xp.amax(history, axis=1, keepdims=True) + xp.where(closed, 0, 1)
        stamps = logits[:, begin:]
        # Whisper learnt to leave a last segment to the next window, but ours does not go back for it.
        self.forbid(logits[:, eot : eot + 1], opened & (count > 1) & (earliest <= due))
        self.forbid(stamps, opened | (self.stamps < earliest) | (first & self.too_late_to_open))

        # Time is spread over many tokens, so it is their sum that competes with the best word.
        best_text = xp.where(closed, -inf, xp.amax(logits[:, :eot], axis=1, keepdims=True))
        best_other = xp.clip(xp.maximum(best_text, logits[:, eot : eot + 1]), -1e4, None)
        stamp_odds = xp.exp(xp.clip(stamps - best_other, None, 1)).sum(axis=1, keepdims=True)
        stamp_only = first | (stamp_odds > 1)
        self.forbid(logits[:, eot : eot + 1], stamp_only)
        logits[:, :eot] += xp.asarray(xp.where(stamp_only | closed, -inf, 0.0), dtype=xp.float32)
