"""What an aligner is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wordclock.options import Options
from wordclock.transcript import Span, Word


@dataclass
class Line:
    """One segment of a window's text. Times are seconds from the window's start."""

    tokens: list[int]  # text tokens only
    start: float
    end: float
    words: list[Word]  # text and probability on the way in; an aligner fills in the times


@dataclass
class Passage:
    """The text of one encoded window."""

    slot: int  # its place in the batch
    language: str
    options: Options
    lines: list[Line]
    untranscribed: list[Span] = field(default_factory=list)  # voiced stretches that no word accounts for
    speech: list[float] = field(default_factory=list)  # for each word, the chance that its frames are speech

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line.words]


def word_times(words: Sequence[Word]) -> NDArray[np.float64]:
    """Their starts and their ends: (2, words)."""
    return np.array([[word["start"] for word in words], [word["end"] for word in words]])
