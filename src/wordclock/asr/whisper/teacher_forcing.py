"""Run the decoder over passages' own tokens, as many at a time as suits the device."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wordclock.asr.passage import Passage
from wordclock.asr.whisper.dims import Head
from wordclock.asr.whisper.model import ForcedPass, Whisper, WhisperBatch
from wordclock.backends.base import passes

MOST_TOKENS = 440  # of the decoder's 448 positions; the rest hold the start and the end


class Part(NamedTuple):
    """A passage's text, or as much of it as the decoder holds, between the start and end tokens."""

    owner: int  # which passage
    slot: int
    tokens: list[int]
    first_row: int  # the row that predicts its first text token


def forced_passes(
    whisper: Whisper, batch: WhisperBatch, passages: Sequence[Passage], heads: Sequence[Head], scored: bool
) -> Iterator[tuple[Sequence[Part], ForcedPass]]:
    tokenizer, parts = whisper.tokenizer, []
    for owner, passage in enumerate(passages):
        start = tokenizer.start_sequence(passage.language, passage.options.task)
        text = [token for line in passage.lines for token in line.tokens]
        for first in range(0, len(text), MOST_TOKENS):
            tokens = [*start, tokenizer.no_timestamps, *text[first : first + MOST_TOKENS], tokenizer.eot]
            parts.append(Part(owner, passage.slot, tokens, len(start)))
    for some in passes(parts, whisper.backend.pass_size):
        yield (
            some,
            whisper.force(batch, [part.slot for part in some], [part.tokens for part in some], heads, scored),
        )


def token_logprobs(whisper: Whisper, batch: WhisperBatch, passages: Sequence[Passage]) -> list[list[float]]:
    """Return the log probability of every token, given the sound and the tokens before it."""
    results: list[list[float]] = [[] for _ in passages]
    for parts, forced in forced_passes(whisper, batch, passages, (), scored=True):
        for part, row in zip(parts, whisper.backend.host(forced.logprobs), strict=True):
            results[part.owner] += row[part.first_row : len(part.tokens) - 2].tolist()
    return results
