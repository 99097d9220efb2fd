"""A passage as the decoder is to read it, and the sounds that each of its tokens stands for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from wordclock.asr.base import Pronunciation
from wordclock.asr.passage import Passage
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.backends.base import Ints


class SpelledWord(NamedTuple):
    tokens: list[int]
    plain: list[int]  # the same text in ordinary tokens
    spans: Ints  # (sounds + 1, 2): each sound's first token and the one after its last; then a pause


class DecoderPass(NamedTuple):
    """As much of a text as the decoder holds. Its last `rows` predict the part's own tokens."""

    tokens: list[int]
    rows: int


class Spelling(NamedTuple):
    parts: list[DecoderPass]
    spans: Ints  # (sounds, 2): the tokens of each sound and pause, counted through all parts


def spell(
    tokenizer: Tokenizer, passage: Passage, pronunciations: Sequence[Pronunciation], positions: int
) -> Spelling:
    """Give each character a token of its own, except in clear words, where a quarter as many do as well."""
    words = [_spelled(tokenizer, word) for word in pronunciations]
    spans = np.concatenate([[[0, 0]], *(word.spans for word in words)])
    offsets = np.cumsum([0, *(len(word.tokens) for word in words[:-1])])
    spans[1:] += np.repeat(offsets, [len(word.spans) for word in words])[:, None]
    prefix = [*tokenizer.start_sequence(passage.language, passage.options.task), tokenizer.no_timestamps]
    spans = np.minimum(spans, offsets[-1] + len(words[-1].tokens))
    return Spelling(list(_parts(words, prefix, positions)), spans)


def _parts(words: list[SpelledWord], prefix: list[int], positions: int) -> Iterator[DecoderPass]:
    """Split a text that outgrows the decoder. A later part has the words before it as ordinary tokens."""
    before: list[int] = []
    tokens: list[int] = []
    first, room = 0, positions - len(prefix)
    for index, word in enumerate(words):
        if len(before) + len(tokens) + len(word.tokens) > room:
            yield DecoderPass([*prefix, *before, *tokens[:-1]], len(tokens))
            before += [token for earlier in words[first:index] for token in earlier.plain]
            before, tokens, first = before[-positions // 2 :], [], index
        tokens += word.tokens
    yield DecoderPass([*prefix, *before, *tokens[:-1]], len(tokens))


@lru_cache(maxsize=20_000)
def _spelled(tokenizer: Tokenizer, word: Pronunciation) -> SpelledWord:
    characters = word.text.lstrip()
    tokens = plain = tokenizer.encode(word.text)
    if not word.is_clear:
        tokens = [token for character in word.text for token in _character(tokenizer, character)]
    token_edges = list(accumulate((len(tokenizer.token_bytes(token)) for token in tokens), initial=0))
    space = len(word.text) - len(characters)
    edges = list(accumulate((len(each.encode()) for each in characters), initial=space))
    spans = []
    # A silent letter goes with the sound before it.
    for place, following in pairwise([0, *word.places[1:], len(characters)]):
        first = bisect_right(token_edges, edges[place]) - 1
        stop = bisect_left(token_edges, edges[max(following, place + 1)])
        spans.append((first, stop + word.is_clear))  # the end of a whole token has the next one's attention
    return SpelledWord(tokens, plain, np.array([*spans, (0, 0)]))


@lru_cache(maxsize=20_000)
def _character(tokenizer: Tokenizer, character: str) -> list[int]:
    return tokenizer.encode(character)
