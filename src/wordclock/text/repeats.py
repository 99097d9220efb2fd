"""Finding phrases that a text has several times in a row."""

import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from wordclock.text.words import word_key

LONGEST_PHRASE = 24  # words


class Repeat(NamedTuple):
    first: int  # word
    period: int  # words in the phrase
    copies: int

    @property
    def stop(self) -> int:
        return self.first + self.period * self.copies


def find_repeats(words: Sequence[str], fewest_copies: int) -> list[Repeat]:
    keys = list(map(word_key, words))
    letters = dict(zip(keys, map(chr, count(0x100)), strict=False))
    text = "".join(map(letters.__getitem__, keys))
    # The search for long phrases is slow, and needless unless three words come twice.
    longest = LONGEST_PHRASE if len(set(zip(text, text[1:], text[2:], strict=False))) < len(text) - 2 else 2
    runs = re.finditer(rf"(.{{1,{longest}}}?)\1{{{fewest_copies - 1},}}", text)
    return [Repeat(run.start(), len(run[1]), len(run[0]) // len(run[1])) for run in runs]
