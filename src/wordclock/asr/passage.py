"""The text of one window, as the recogniser gives it and as the aligners and checks pass it on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from wordclock.options import Options
from wordclock.transcript import Encode, Span, Word


@dataclass
class Line:
    """One segment of a window's text. Times are seconds from the window's start."""

    tokens: list[int]  # text tokens only
    start: float
    end: float
    words: list[Word]

    @classmethod
    def of(cls, words: list[Word], start: float, end: float, tokenize: Encode) -> "Line":
        return cls(tokenize("".join(word["word"] for word in words)), start, end, words)


@dataclass
class Passage:
    """The text of one encoded window."""

    slot: int  # its place in the batch
    language: str
    options: Options
    lines: list[Line]
    untranscribed: list[Span] = field(default_factory=list)  # voiced stretches that no word accounts for
    evidence: NDArray[np.float32] | None = None  # the precise aligner's, a row for each word

    @property
    def words(self) -> list[Word]:
        words: list[Word] = []
        for line in self.lines:
            words += line.words
        return words

    def copy(self) -> "Passage":
        """Return a passage whose lines and words can be changed without changing these."""
        lines = [
            Line(line.tokens, line.start, line.end, [word.copy() for word in line.words])
            for line in self.lines
        ]
        return replace(self, lines=lines)


def word_times(words: Sequence[Word]) -> NDArray[np.float64]:
    """Return the words' starts and their ends: (2, words)."""
    return np.array([[word["start"] for word in words], [word["end"] for word in words]], float)


def estimate_times(line: Line) -> None:
    """Share the line's time among its words by their length."""
    places = list(accumulate((len(word["word"]) for word in line.words), initial=0))
    pace = (line.end - line.start) / places[-1]
    for word, first, stop in zip(line.words, places, places[1:], strict=False):
        word["start"], word["end"] = line.start + first * pace, line.start + stop * pace
