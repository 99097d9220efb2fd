"""Dropping text that has no speech under it."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import fmean

import numpy as np

from wordclock.asr.passage import Line
from wordclock.backends.base import Floats
from wordclock.transcript import Dropped, Encode, Word
from wordclock.vad.flags import Flags

# Probabilities of being absent. Above the first, a line goes whole. A word in a line that stays needs the
# second, since a missing word is worse than a doubtful one.
ABSENT_LINE, ABSENT_WORD = 0.5, 0.8
ABSENT_AT_CUT = 0.5  # for the last word where the sound is cut off: all that could be lost is half a word


def unsupported(lines: Sequence[Line], absent: Floats) -> Flags:
    """Return which words to drop, given each one's probability of having no speech of its own."""
    if absent.max() <= ABSENT_LINE:
        return np.zeros(len(absent), bool)
    counts = np.array([len(line.words) for line in lines])
    by_line = np.add.reduceat(absent, np.cumsum(counts) - counts) / counts
    return (absent > ABSENT_WORD) | ((by_line > ABSENT_LINE).repeat(counts) & (absent > 1 - ABSENT_WORD))


def strays(lines: Sequence[Line], seconds: float, silence: float) -> Flags:
    """Return the words of unsure or drawn-out lines that have only silence or an edge beside them."""
    ends = [0.0, *(line.words[-1]["end"] for line in lines)]
    starts = [*(line.words[0]["start"] for line in lines), seconds]
    flags = []
    for line, (before, after) in zip(lines, pairwise(np.subtract(starts, ends)), strict=True):
        odd = (
            fmean(w["probability"] for w in line.words) < 0.4
            or fmean(w["end"] - w["start"] for w in line.words) > 2
        )
        apart = (before > silence or line is lines[0]) and (after > silence or line is lines[-1])
        flags += [odd and apart and max(before, after) > silence] * len(line.words)
    return np.array(flags, bool)


def without_words(lines: Sequence[Line], dropped: Flags, tokenize: Encode) -> list[Line]:
    kept, left = [], iter(~dropped)
    for line in lines:
        words = [word for word in line.words if next(left)]
        if len(words) == len(line.words):
            kept.append(line)
        elif words:
            kept.append(Line.of(words, words[0]["start"], words[-1]["end"], tokenize))
    return kept


def dropped_spans(words: Sequence[Word], reasons: Sequence[str]) -> list[Dropped]:
    """Return each run of words that were dropped for one reason. A word that stays has an empty one."""
    spans = []
    for reason, pairs in groupby(zip(words, reasons, strict=True), lambda pair: pair[1]):
        if reason and (run := [word for word, _ in pairs]):
            text = "".join(word["word"] for word in run)
            spans.append(Dropped(start=run[0]["start"], end=run[-1]["end"], text=text, reason=reason))
    return spans
