"""A passage as the decoder is to read it, and the sounds that each of its tokens stands for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Ints
from wordclock.timing.passage import Passage
from wordclock.timing.phones import PAUSE, UNKNOWN
from wordclock.timing.sounds import is_short_form, said_characters, sounds_of
from wordclock.whisper.tokenizer import Tokenizer

LONGEST_WORD = 48  # characters: even at four tokens each, one word fits in half of the decoder
CLEAR = 0.55  # the clarity from which English needs no spelling


class SpelledWord(NamedTuple):
    tokens: list[int]
    plain: list[int]  # the same text in ordinary tokens
    sounds: Ints  # (sounds + 1, 3): each sound, its first token and the one after its last; then a pause


class Part(NamedTuple):
    """One pass of the decoder. Its last `count` rows predict the part's own tokens."""

    tokens: list[int]
    count: int


class Spelling(NamedTuple):
    parts: list[Part]
    sounds: Ints  # with a PAUSE before, between and after the words
    spans: Ints  # (sounds, 2): the tokens of each, counted through all parts


def spell(tokenizer: Tokenizer, passage: Passage, clarity: float, positions: int) -> Spelling:
    """A token for each character, unless the phones alone place the words as well at a quarter of the cost."""
    clear = passage.language == "en" and clarity >= CLEAR
    texts = [word["word"] for word in passage.words]
    if "".join(texts).isupper():  # then capitals mark no short form
        texts = [text.lower() for text in texts]
    words = [_spelled(tokenizer, text, passage.language, clear) for text in texts]
    rows = np.concatenate([[[PAUSE, 0, 0]], *(word.sounds for word in words)])
    offsets = np.cumsum([0, *(len(word.tokens) for word in words[:-1])])
    rows[1:, 1:] += np.repeat(offsets, [len(word.sounds) for word in words])[:, None]
    prefix = [*tokenizer.start_sequence(passage.language, passage.options.task), tokenizer.no_timestamps]
    spans = np.minimum(rows[:, 1:], offsets[-1] + len(words[-1].tokens))
    return Spelling(list(_parts(words, prefix, positions)), rows[:, 0], spans)


def _parts(words: list[SpelledWord], prefix: list[int], positions: int) -> Iterator[Part]:
    """Where the spelled text outgrows the decoder, a later part has the words before it as ordinary tokens."""
    before: list[int] = []
    tokens: list[int] = []
    first = 0
    for index, word in enumerate(words):
        if len(prefix) + len(before) + len(tokens) + len(word.tokens) > positions:
            yield Part([*prefix, *before, *tokens[:-1]], len(tokens))
            before += [token for earlier in words[first:index] for token in earlier.plain]
            before, tokens, first = before[-positions // 2 :], [], index
        tokens += word.tokens
    yield Part([*prefix, *before, *tokens[:-1]], len(tokens))


@lru_cache(maxsize=20_000)
def _spelled(tokenizer: Tokenizer, word: str, language: str, clear: bool) -> SpelledWord:
    characters = said_characters(word)[:LONGEST_WORD] or "_"
    space = " " if word[:1].isspace() else ""
    plain = tokenizer.encode(space + characters)
    tokens = plain
    said = sounds_of("#" * len(characters) if is_short_form(word) else characters, language)
    sounds, places = zip(*said, strict=True)
    if not (whole := clear and max(sounds) < UNKNOWN):
        tokens = [token for character in space + characters for token in _character(tokenizer, character)]
    token_edges = list(accumulate((len(tokenizer.token_bytes(token)) for token in tokens), initial=0))
    edges = list(accumulate((len(character.encode()) for character in characters), initial=len(space)))
    # A silent letter goes with the sound before it.
    rows = [
        (
            sound,
            bisect_right(token_edges, edges[first]) - 1,
            bisect_left(token_edges, edges[max(stop, first + 1)]),
        )
        for sound, first, stop in zip(sounds, [0, *places[1:]], [*places[1:], len(characters)], strict=True)
    ]
    table = np.array([*rows, (PAUSE, 0, 0)])
    table[:-1, 2] += whole  # attention for the next token already rests on the end of a whole one
    return SpelledWord(tokens, plain, table)


@lru_cache(maxsize=20_000)
def _character(tokenizer: Tokenizer, character: str) -> list[int]:
    return tokenizer.encode(character)
