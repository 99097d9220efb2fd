"""A passage as the decoder is to read it, and the sounds that each of its tokens stands for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from wordclock.asr.passage import Passage
from wordclock.asr.whisper.tokenizer import Tokenizer
from wordclock.backends.base import Ints
from wordclock.timing.forced.g2p import is_short_form, said_characters, sounds_of
from wordclock.timing.forced.phones import PAUSE, UNKNOWN

LONGEST_WORD = 48  # characters: even at four tokens each, one word fits in half of the decoder
CLEAR = 0.55  # the clarity from which English needs no spelling


class SpelledWord(NamedTuple):
    tokens: list[int]
    plain: list[int]  # the same text in ordinary tokens
    sounds: Ints  # (sounds + 1, 3): each sound, its first token and the one after its last; then a pause


class Part(NamedTuple):
    """One pass of the decoder. Its last `rows` predict the part's own tokens."""

    tokens: list[int]
    rows: int


class Spelling(NamedTuple):
    parts: list[Part]
    sounds: Ints  # with a PAUSE before, between and after the words
    spans: Ints  # (sounds, 2): the tokens of each, counted through all parts


def spell(tokenizer: Tokenizer, passage: Passage, clarity: float, positions: int) -> Spelling:
    """A token for each character, except in clear English: there a quarter as many do as well."""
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
    """Where the text outgrows the decoder, a later part has the words before it as ordinary tokens."""
    before: list[int] = []
    tokens: list[int] = []
    first, room = 0, positions - len(prefix)
    for index, word in enumerate(words):
        if len(before) + len(tokens) + len(word.tokens) > room:
            yield Part([*prefix, *before, *tokens[:-1]], len(tokens))
            before += [token for earlier in words[first:index] for token in earlier.plain]
            before, tokens, first = before[-positions // 2 :], [], index
        tokens += word.tokens
    yield Part([*prefix, *before, *tokens[:-1]], len(tokens))


@lru_cache(maxsize=20_000)
def _spelled(tokenizer: Tokenizer, word: str, language: str, clear: bool) -> SpelledWord:
    characters = said_characters(word)[:LONGEST_WORD] or "_"
    text = " " * word[:1].isspace() + characters
    sounds, places = sounds_of("#" * len(characters) if is_short_form(word) else characters, language)
    tokens = plain = tokenizer.encode(text)
    if not (whole := clear and max(sounds) < UNKNOWN):
        tokens = [token for character in text for token in _character(tokenizer, character)]
    token_edges = list(accumulate((len(tokenizer.token_bytes(token)) for token in tokens), initial=0))
    edges = list(accumulate((len(each.encode()) for each in characters), initial=len(text) - len(characters)))
    rows = []
    # A silent letter goes with the sound before it.
    for sound, (place, following) in zip(sounds, pairwise([0, *places[1:], len(characters)]), strict=True):
        first = bisect_right(token_edges, edges[place]) - 1
        stop = bisect_left(token_edges, edges[max(following, place + 1)])
        rows.append((sound, first, stop + whole))  # the end of a whole token has the next one's attention
    return SpelledWord(tokens, plain, np.array([*rows, (PAUSE, 0, 0)]))


@lru_cache(maxsize=20_000)
def _character(tokenizer: Tokenizer, character: str) -> list[int]:
    return tokenizer.encode(character)
