"""A prompt that keeps turbo from writing English in lower case, with no punctuation.

It does that to over half the windows of an audiobook, and the first token shows it. Only those windows get
the prompt, so the others are decoded just as they would be without it.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from zlib import crc32

from wordclock.asr.base import Request
from wordclock.asr.whisper.checkpoint import Checkpoint
from wordclock.asr.whisper.model import Whisper, WhisperBatch
from wordclock.asr.whisper.names import MODELS

# The words matter. After "OK." the model makes three times the errors; after tidy prose it omits asides.
PROMPT = " So, um, that is it, I think. Yes."
LOWER_CASE = 0.2  # probability; well under a half, since the first timestamp can still tip it
TURBO_CHECKSUM = 0x17433A0C  # of MARK in the published turbo; a fine-tune may have unlearnt prompts
MARK = "decoder.layer_norm.bias"


def is_turbo(checkpoint: Checkpoint) -> bool:
    """Return whether these are the published weights, under whatever name."""
    if checkpoint.name in MODELS.values():
        return checkpoint.name == MODELS["turbo"]
    return crc32(checkpoint.weights[MARK].astype("float16").tobytes()) == TURBO_CHECKSUM


def with_punctuated_prompts(
    whisper: Whisper, batch: WhisperBatch, requests: Sequence[Request]
) -> list[Request]:
    """Give PROMPT to the English windows that follow no text, and may begin in lower case."""
    open_to_it = [r for r in requests if r.language == "en" and not (r.prompt or r.prefix or r.is_fragment)]
    shares = _lower_case_shares(whisper, batch, [r.slot for r in open_to_it]) if open_to_it else []
    lower = {id(r) for r, share in zip(open_to_it, shares, strict=True) if share > LOWER_CASE}
    prompt = whisper.tokenizer.encode(PROMPT)
    return [replace(r, prompt=prompt) if id(r) in lower else r for r in requests]


def _lower_case_shares(whisper: Whisper, batch: WhisperBatch, slots: Sequence[int]) -> list[float]:
    """Return the probability that each slot's English text begins in lower case, by its likeliest tokens."""
    backend, tokenizer = whisper.backend, whisper.tokenizer
    start = [*tokenizer.start_sequence("en", "transcribe"), tokenizer.timestamp_begin]
    states = whisper.states(batch.cross_attention.kv_cache(slots), *whisper.placed([start] * len(slots)))
    logits = whisper.logits(states[:, -1:])[:, 0]
    logits[:, tokenizer.eot :] = -inf
    likeliest = backend.top(backend.softmax(logits), 4)
    probabilities, tokens = map(backend.host, likeliest)
    is_lower = [
        [tokenizer.token_bytes(token).lstrip()[:1].islower() for token in own] for own in tokens.tolist()
    ]
    return (probabilities * is_lower).sum(axis=1).tolist()
