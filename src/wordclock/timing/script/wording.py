"""A text prepared for comparing: without case, accents or punctuation, and with its sentence ends."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from zlib import crc32

import numpy as np

from wordclock.text.sentence_ends import surely_ends_sentence
from wordclock.text.unicode_scripts import HAN, UNSPACED, uses

UNIT = f"[{UNSPACED}]|[^{UNSPACED}]+"  # not compiled here, which would add 4 ms to every command
SYLLABIC = f"{HAN}\uac00-\ud7a3"
TO_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}


class Break(IntEnum):
    """What lies between two words."""

    NONE = 0
    SENTENCE = 1
    LINE = 2
    PARAGRAPH = 3


class Wording:
    """Texts are compared unit by unit. A unit ends at a space or hyphen, or is one unspaced character."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        inner = map(_break_between, words, words[1:])
        self.breaks = [Break.PARAGRAPH, *inner, Break.PARAGRAPH] if words else [Break.PARAGRAPH]
        by_word = [_units(word) for word in words]
        self.firsts = np.cumsum([0, *map(len, by_word)])  # each word's first unit
        units = [unit for each in by_word for unit in each]
        self.codes = np.array([code for code, _, _ in units], np.int64)
        self.shapes = np.array([shape for _, shape, _ in units], np.int64)
        self.weights = np.array([weight for _, _, weight in units], np.float32)

    def triples(self) -> list[int]:
        """Return a hash of every three units in a row."""
        return (self.codes[:-2] + 31 * self.codes[1:-1] + 961 * self.codes[2:]).tolist()

    def length(self, words: range) -> int:
        return sum(spoken_length(self.words[index]) for index in words)

    def has_digits(self, words: range) -> bool:
        return any(char.isdigit() for index in words for char in self.words[index])

    def sentences(self, words: range) -> list[range]:
        cuts = [index for index in words[1:] if self.breaks[index]]
        return [range(*edges) for edges in pairwise([words.start, *cuts, words.stop])]


@lru_cache(maxsize=1 << 14)
def plain(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word).casefold().translate(TO_HIRAGANA)
    kept = (
        char for char in letters if unicodedata.category(char)[0] in "LMN" and not unicodedata.combining(char)
    )
    return unicodedata.normalize("NFC", "".join(kept))


@lru_cache(maxsize=1 << 14)
def spoken_length(word: str) -> int:
    """Estimate how many Latin letters it would take to write a word's sounds."""
    return max(1, sum(4 if char.isdigit() else 3 if uses(SYLLABIC, char) else 1 for char in plain(word)))


@lru_cache(maxsize=1 << 14)
def _units(word: str) -> list[tuple[int, int, float]]:
    """Return each unit's code, a bit for each pair of letters in it, and the weight of a match."""
    units = []
    for unit in [unit for part in word.split("-") for unit in re.findall(UNIT, plain(part))] or [""]:
        pairs = {crc32((a + b).encode()) % 63 for a, b in pairwise(f" {unit} ")}
        weight = min(1.0, 0.25 + spoken_length(unit) / 6)
        units.append((crc32(unit.encode()), sum(1 << bit for bit in pairs), weight))
    return units


def echoes(words: Sequence[str], before: Sequence[str], after: Sequence[str]) -> bool:
    """Return whether most of these words also stand just before or after them.

    A recogniser finds a second copy as likely as the first, whether or not it was said.
    """
    near = set(map(plain, [*before[-len(words) :], *after[: len(words)]]))
    return 2 * sum(plain(word) in near for word in words) > len(words)


def _break_between(before: str, after: str) -> Break:
    line_ends = after[: len(after) - len(after.lstrip())].count("\n")
    if line_ends > 1:
        return Break.PARAGRAPH
    ends = surely_ends_sentence(before)
    if line_ends and (ends or not after.lstrip()[:1].islower()):  # not a line that was only wrapped
        return Break.LINE
    return Break.SENTENCE if ends else Break.NONE
