"""Compare a transcript with a script: one window against any part of it, or a recording against it all."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from itertools import groupby
from math import isqrt
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Ints
from wordclock.timing.script.edit_path import (
    BOTH,
    RECOGNIZED,
    RECOGNIZED_APART,
    SCRIPT,
    SCRIPT_APART,
    Side,
    best_path,
)
from wordclock.timing.script.wording import Wording

# The price of leaving the script or coming back to it, by the kind of break there, in matched words.
# It decides which copy of a repeated sentence is meant: people cut and add whole paragraphs.
SCRIPT_TOLLS = np.array([2.0, 1.2, 0.9, 0.3], np.float32)
RECOGNIZED_TOLLS = np.array([0.3, 0.0, 0.0, 0.0], np.float32)
SHORT_SCRIPT = 600  # units; a window is compared with all of so short a script
MOST_COPIES = 24  # places remembered for three units in a row
MOST_TRIPLES = 12_000
BAND = 100  # units to each side of the rough path
BIN = 32  # units of the script that count as one place, when a window is looked up
MOST_PLACES = 3  # that one window is compared with
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"", "_*")


class Kind(Enum):
    SAME = "same"  # the same letters
    NEAR = "near"  # a difference inside a passage that matches
    APART = "apart"  # passages that have nothing in common


class Stretch(NamedTuple):
    """Words of the two texts that stand side by side. Either range may be empty."""

    kind: Kind
    script: range
    recognized: range


class Script(Wording):
    @cached_property
    def shouts(self) -> bool:
        return "".join(self.words).isupper()

    def as_recognized(self, index: int) -> str:
        """Return a word as a model would write it: on one line, with straight quotes, not all in capitals."""
        word = self.words[index]
        space = " " if word[0].isspace() or not index else ""
        text = space + " ".join(word.translate(STRAIGHT_QUOTES).split())
        return text.lower() if self.shouts else text

    @cached_property
    def places(self) -> dict[int, list[int]]:
        places: dict[int, list[int]] = defaultdict(list)
        for place, triple in enumerate(self.triples()):
            if len(places[triple]) < MOST_COPIES:
                places[triple].append(place)
        return dict(places)

    def compare_window(self, recognized: Wording) -> list[Stretch]:
        """Compare one window with the script, in constant time. Any copy of a repeated passage will do."""
        words = self._words_near(recognized)
        rows = (self.firsts[words + 1] - self.firsts[words]).sum() + 1
        return self._compare(
            words, recognized, np.zeros(rows, np.int64), np.full(rows, len(recognized.codes))
        )

    def compare_whole(self, recognized: Wording) -> list[Stretch]:
        """Compare a whole transcript with the script, and return stretches that cover both in order."""
        guide = np.pad(_rough_path(self, recognized), BAND, mode="edge")
        lows, highs = guide[: -2 * BAND] - BAND, guide[2 * BAND :] + BAND
        lows[:BAND], highs[-BAND:] = 0, len(recognized.codes)
        band = np.clip([lows, highs], 0, len(recognized.codes))
        return self._compare(np.arange(len(self.words)), recognized, *band)

    def _words_near(self, recognized: Wording) -> Ints:
        """Return the script's words around the few places that account for most of what was recognized."""
        if len(self.codes) <= SHORT_SCRIPT:
            return np.arange(len(self.words))
        reach = len(recognized.codes) + BIN
        hits = [self.places[triple] for triple in recognized.triples() if triple in self.places]
        words: set[int] = set()
        for _ in range(MOST_PLACES):
            votes = Counter(part for places in hits for part in {place // BIN for place in places})
            for part, _ in votes.most_common(1):
                low, high = BIN * part - reach, BIN * (part + 1) + reach
                words.update(range(*np.searchsorted(self.firsts[:-1], [low, high])))
                hits = [places for places in hits if not any(low <= place < high for place in places)]
        return np.array(sorted(words), np.int64)

    def _compare(self, words: Ints, recognized: Wording, lows: Ints, highs: Ints) -> list[Stretch]:
        script_side = _side(self, words, SCRIPT_TOLLS)
        recognized_side = _side(recognized, np.arange(len(recognized.words)), RECOGNIZED_TOLLS)
        steps = best_path(script_side, recognized_side, lows, highs)
        numbers = [*words.tolist(), words[-1] + 1 if len(words) else 0]
        return [
            Stretch(kind, range(numbers[a], numbers[b - 1] + 1 if b > a else numbers[a]), range(c, d))
            for kind, a, b, c, d in _word_steps(steps, script_side, recognized_side)
        ]


def _side(text: Wording, words: Ints, tolls: np.ndarray) -> Side:
    counts = text.firsts[words + 1] - text.firsts[words]
    firsts = np.cumsum(counts) - counts
    units = np.arange(counts.sum()) + np.repeat(text.firsts[words] - firsts, counts)
    edges = np.full(len(units) + 1, np.inf, np.float32)  # texts never part inside a word
    edges[firsts] = tolls[[text.breaks[word] for word in words.tolist()]]
    edges[[0, -1]] = 0
    return Side(text.codes[units], text.shapes[units], text.weights[units], edges)


def _word_steps(
    steps: np.ndarray, script: Side, recognized: Side
) -> Iterator[tuple[Kind, int, int, int, int]]:
    """Cut the path wherever both texts are between words. Yield a kind and two ranges of words."""
    i = np.cumsum(np.isin(steps, (BOTH, SCRIPT, SCRIPT_APART)))
    j = np.cumsum(np.isin(steps, (BOTH, RECOGNIZED, RECOGNIZED_APART)))
    apart = steps >= SCRIPT_APART
    differs = steps != BOTH
    differs[~differs] = script.codes[i[~differs] - 1] != recognized.codes[j[~differs] - 1]
    script_edges, recognized_edges = np.isfinite(script.tolls), np.isfinite(recognized.tolls)
    cuts = np.flatnonzero(script_edges[i] & recognized_edges[j] & ~(apart & np.append(apart[1:], False)))
    changed = np.diff(np.cumsum(differs)[cuts], prepend=0) > 0
    script_words, recognized_words = (
        np.cumsum(script_edges)[i[cuts]] - 1,
        np.cumsum(recognized_edges)[j[cuts]] - 1,
    )
    a = c = 0
    for is_apart, is_changed, b, d in zip(
        apart[cuts].tolist(), changed.tolist(), script_words.tolist(), recognized_words.tolist(), strict=True
    ):
        yield Kind.APART if is_apart else Kind.NEAR if is_changed else Kind.SAME, a, b, c, d
        a, c = b, d


def _rough_path(script: Wording, recognized: Wording) -> Ints:
    """Estimate, for each place in the script, how many units have been recognized by then."""
    rows, columns = len(script.codes), len(recognized.codes)
    known = [(0, 0), (rows + 1, columns)]
    if rows > BAND and columns > BAND:
        from rapidfuzz.distance import LCSseq

        # The search takes a bit for every pair, so long texts are thinned, both by the same rule.
        thinning = 1 + isqrt(rows * columns) // MOST_TRIPLES
        triples = [np.array(text.triples()) for text in (script, recognized)]
        kept = [np.flatnonzero(each % thinning == 0) for each in triples]
        ours, theirs = (each[places].tolist() for each, places in zip(triples, kept, strict=True))
        for a, b, size in LCSseq.opcodes(ours, theirs).as_matching_blocks():
            known[-1:-1] = zip(kept[0][a : a + size], kept[1][b : b + size], strict=True)
    return np.interp(np.arange(rows + 1), *np.transpose(known)).astype(np.int64)


def runs(stretches: list[Stretch]) -> Iterator[tuple[Stretch, list[Stretch]]]:
    """Yield each run of stretches of one kind, merged and one by one."""
    for kind, group in groupby(stretches, key=lambda stretch: stretch.kind):
        parts = list(group)
        script = range(parts[0].script.start, parts[-1].script.stop)
        yield Stretch(kind, script, range(parts[0].recognized.start, parts[-1].recognized.stop)), parts
