"""Which tokens may come next. Branch-free array code, so that a GPU can run it inside a captured step."""

from dataclasses import dataclass
from math import inf

import numpy as np

from wordclock.asr.whisper.model import Whisper
from wordclock.asr.whisper.tokenizer import TIMESTAMP_SECONDS
from wordclock.backends.base import Array, Floats
from wordclock.errors import UsageError


@dataclass(frozen=True)
class FilterSettings:
    suppressed: tuple[int, ...]  # -1 stands for the checkpoint's tokens that are not speech
    suppress_blank: bool
    timestamps: bool
    max_initial_timestamp: float | None


def suppression(whisper: Whisper, settings: FilterSettings) -> Floats:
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
    return bias


def first_suppression(whisper: Whisper, settings: FilterSettings) -> Floats:
    """To add as well at the first step: (vocabulary,)."""
    tokenizer, bias = whisper.tokenizer, np.zeros(whisper.dims.n_vocab, np.float32)
    if settings.suppress_blank:
        bias[[tokenizer.space, tokenizer.eot]] = -inf
    if settings.timestamps:
        bias[: tokenizer.timestamp_begin] = -inf
        if (latest := settings.max_initial_timestamp) is not None:
            bias[tokenizer.timestamp_begin + round(latest / TIMESTAMP_SECONDS) + 1 :] = -inf
    return bias


class LogitFilters:
    def __init__(self, whisper: Whisper, settings: FilterSettings) -> None:
        self.backend, self.tokenizer, self.settings = whisper.backend, whisper.tokenizer, settings
        array, always = self.backend.array, suppression(whisper, settings)
        self.suppressions = array(np.stack([always + first_suppression(whisper, settings), always]))
        self.stamps = array(np.arange(self.tokenizer.timestamp_begin, whisper.dims.n_vocab))
        self.last_two = array(np.array([-2, -1]))
        self.forbidden, self.allowed = array(np.array([-inf, 0], np.float32))

    def apply(self, logits: Array, history: Array, count: Array, due: Array) -> None:
        """Mask (rows, vocabulary) in place. A row of `history` holds `count` (1,) tokens, then zeros.

        A segment that a row opens with a timestamp below its `due` (rows, 1) must be written.
        """
        logits += self.suppressions[self.backend.xp.clip(count, None, 1)]
        if self.settings.timestamps:
            self.favour_timestamps(logits, self.pair_timestamps(logits, history, count, due))

    def pair_timestamps(self, logits: Array, history: Array, count: Array, due: Array) -> Array:
        """A segment opens and closes with a timestamp, has a length, and never starts before the last.

        Return which rows have just closed one: (rows, 1).
        """
        eot, begin = self.tokenizer.eot, self.tokenizer.timestamp_begin
        is_stamp = history[:, count + self.last_two] >= begin
        before, last = is_stamp[:, :1], is_stamp[:, 1:]
        opened = last & (before | (count == 1))
        closed, latest = last ^ opened, self.backend.xp.amax(history, axis=1, keepdims=True)
        logits[:, begin:][opened | (self.stamps + closed <= latest)] = -inf
        # Whisper learnt to leave a last segment to the next window, but ours does not go back for it.
        logits[:, eot : eot + 1][last & before & (latest < due)] = -inf
        return closed

    def favour_timestamps(self, logits: Array, closed: Array) -> None:
        """Time is spread over many tokens, so it is their sum that competes with the best word."""
        xp, eot = self.backend.xp, self.tokenizer.eot
        text, end, stamps = (
            logits[:, :eot],
            logits[:, eot : eot + 1],
            logits[:, self.tokenizer.timestamp_begin :],
        )
        best_text = xp.where(closed, self.forbidden, xp.amax(text, axis=1, keepdims=True))
        best_other = xp.clip(xp.maximum(best_text, end), -1e4, None)
        stamp_only = xp.exp(xp.clip(stamps - best_other, None, 1)).sum(axis=1, keepdims=True) > 1
        end[stamp_only] = -inf
        text += xp.where(stamp_only | closed, self.forbidden, self.allowed)
