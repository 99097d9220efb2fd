"""When each cue's own words are said. However a cue repeats text, it starts with one of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wordclock.timing.retime.rhythm import PEAKS, USUAL_RATES, Fit, Spans
from wordclock.timing.script.wording import plain
from wordclock.transcript import Word

MOST_COPIES = 30  # of a pair of words in the recording; a more common one says nothing
RARE_LETTERS = 4  # in a word that counts alone, if it is said at most twice
WORD_SECONDS = 0.35  # from one word's start to the next one's
ON_WORD = 0.6  # the share of cues that start with a word of theirs, rather than only near it
OPENING_WEIGHT = 6.0  # about the words on a line: most cues start with the first one that is new
BIN = 0.05  # seconds


class Onsets:
    """Pairs of a cue and a time at which a word of that cue begins."""

    def __init__(self, rows: NDArray[np.float64]) -> None:
        """`rows` have a cue's number, a time, and a weight for the cue starting there."""
        self.owners, self.times, self.weights = rows[:, 0].astype(np.int64), rows[:, 1], rows[:, 2]

    @classmethod
    def find(
        cls, cues: Sequence[Sequence[str]], recognized: Sequence[Word], openings: Mapping[int, float]
    ) -> "Onsets":
        """Look up each cue's words. `openings` are the times of the first words that cues add to the text."""
        keys = [plain(word["word"]) for word in recognized]
        places: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, key in enumerate(keys):
            places[(key,)].append(place)
            places[(key, *keys[place + 1 : place + 2], "")].append(place)
        rows = [(owner, time, OPENING_WEIGHT) for owner, time in openings.items()]
        for owner, texts in enumerate(cues):
            own = list(filter(None, map(plain, texts)))
            found: set[int] = set()
            for first, second in pairwise(own):
                if len(copies := places.get((first, second, ""), [])) <= MOST_COPIES:
                    found.update(copies, (place + 1 for place in copies))
            for key in own:
                copies = places.get((key,), [])
                if len(copies) <= (MOST_COPIES if len(own) == 1 else 2 * (len(key) >= RARE_LETTERS)):
                    found.update(copies)
            rows += [(owner, recognized[place]["start"], 1.0) for place in sorted(found)]
        return cls(np.array(rows).reshape(-1, 3))

    def merged(self, groups: NDArray[np.int64]) -> "Onsets":
        """Return the onsets of groups of cues, given each cue's group."""
        return Onsets(np.unique(np.stack([groups[self.owners], self.times, self.weights], axis=1), axis=0))

    def candidates(self, cues: Spans, rates: Sequence[float]) -> Iterator[Fit]:
        """Yield the offsets that most pairs agree on: several at each of `rates`, one at the usual ones."""
        starts = cues[self.owners, 0]
        for rate in sorted({*rates, *USUAL_RATES}) if len(starts) else ():
            offsets = np.sort(self.times - rate * starts)
            votes = np.searchsorted(offsets, offsets + BIN) - np.searchsorted(offsets, offsets - BIN)
            for _ in range(PEAKS if rate in rates else 1):
                peak = offsets[votes.argmax()]
                if votes.max() > 0:
                    yield Fit(rate, float(np.median(offsets[abs(offsets - peak) < 2 * BIN])), 0.0)
                votes[abs(offsets - peak) < 4 * BIN] = 0

    def evidence(self, cues: Spans, precision: float, duration: float) -> NDArray[np.float64]:
        """Return what each cue's words say, in nats, for these being its true times."""
        misses, ends = self.times - cues[self.owners, 0], cues[self.owners, 1]
        is_near = (misses > -WORD_SECONDS) & (self.times < ends + WORD_SECONDS)
        on_word = WORD_SECONDS * np.exp(-((misses / precision) ** 2) / 2) / (precision * np.sqrt(2 * np.pi))
        best = np.zeros(len(cues))
        np.maximum.at(best, self.owners, ON_WORD * self.weights * on_word + (1 - ON_WORD) * is_near)
        covered = WORD_SECONDS * np.bincount(self.owners, minlength=len(cues)) + cues[:, 1] - cues[:, 0]
        return np.log1p(best * duration / np.maximum(covered, 1))
