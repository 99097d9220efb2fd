"""How likely a given text is over a window's frames.

The whole lattice of frames and tokens would cost as much as the encoder. So each token is tried only in the
frames around the place of its word, and scored where it fits best.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.asr.base import TokenScores
from wordclock.asr.parakeet import network
from wordclock.asr.parakeet.anchors import Places
from wordclock.asr.parakeet.config import ParakeetConfig
from wordclock.asr.parakeet.search import first_state
from wordclock.asr.parakeet.tokenizer import PieceTokenizer
from wordclock.backends.base import Array, Backend, Ints, Ops, rectangle
from wordclock.transcript import Word

TRIED = np.arange(-4, 5)  # frames around a token's expected one


class GivenText(NamedTuple):
    texts: list[str]  # of the tokens; they join to the words letter for letter
    tokens: list[int]
    rows: Ints  # (tokens, len(TRIED)): the encoder's frames to try


def given_text(
    config: ParakeetConfig, tokenizer: PieceTokenizer, words: Sequence[Word], places: Places, span: Ints
) -> GivenText:
    texts, tokens, times = [], [], list[float]()
    for word, start, end in zip((each["word"] for each in words), places.starts, places.ends, strict=True):
        own = tokenizer.encode(word) or tokenizer.encode(" ")
        edges = np.cumsum([0, *(len(tokenizer.texts[token]) for token in own[:-1])]).tolist()
        texts += [word[first:stop] for first, stop in zip(edges, [*edges[1:], None], strict=True)]
        tokens += own
        times += [start + (end - start) * edge / max(len(word), 1) for edge in edges]
    frames = np.rint(np.array(times) / config.frame_seconds).astype(np.int64)
    return GivenText(texts, tokens, (span[0] + frames[:, None] + TRIED).clip(span[0], span[1] - 1))


def token_scores(
    config: ParakeetConfig, backend: Backend, ops: Ops, frames: Array, texts: Sequence[GivenText]
) -> list[TokenScores]:
    """Score each token against the others but the blank. Over silence, that leaves the language's odds."""
    xp, tokens = backend.xp, backend.array(rectangle([text.tokens for text in texts]))
    rows = rectangle([text.rows.ravel() for text in texts]).reshape(len(texts), -1, len(TRIED))
    state, tried = first_state(config, backend, ops, len(texts)), backend.array(rows)
    each, found = xp.arange(len(texts), device=backend.device), []
    for place in range(tokens.shape[1]):
        logits = network.joint(ops, frames[tried[:, place]], state[-1][:, None])
        probabilities = backend.softmax(logits[:, :, : config.vocabulary])
        own = probabilities[each, :, tokens[:, place]]
        best = own.argmax(axis=1)
        probabilities[:, :, config.blank] = 0
        found.append(own[each, best] / (probabilities[each, best].sum(axis=1) + 1e-37))
        state = network.predict(ops, xp, tokens[:, place], state)
    logprobs = np.log(backend.host(xp.stack(found, axis=1)) + 1e-30)
    return [
        TokenScores(text.texts, own[: len(text.tokens)].tolist())
        for text, own in zip(texts, logprobs, strict=True)
    ]
