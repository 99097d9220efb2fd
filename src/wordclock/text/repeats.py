"""Finding phrases that a text has several times in a row."""

import re
from collections.abc import Sequence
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
    codes: dict[str, str] = {}
    text = "".join([codes.setdefault(word_key(word), chr(0x100 + len(codes))) for word in words])
    # The search for long phrases is slow, and needless unless three words come twice.
    longest = LONGEST_PHRASE if len(set(zip(text, text[1:], text[2:], strict=False))) < len(text) - 2 else 2
    runs = re.finditer(rf"(.{{1,{longest}}}?)\1{{{fewest_copies - 1},}}", text)
    return [Repeat(run.start(), len(run[1]), len(run[0]) // len(run[1])) for run in runs]
