"""Chooses a speaker for every word at once, so that a change needs evidence and falls where it is likely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Ints
from wordclock.backends.numba_internals import cached
from wordclock.text.sentence_ends import ends_clause, ends_sentence

Times = NDArray[np.float64]  # (count, 2): starts and ends in seconds

# The evidence for a speaker is the seconds of a word that their spans cover, and a change costs seconds too.
# All were fitted on the tuning half of benchmarks/speakers.py.
IN_CLAUSE, AFTER_CLAUSE, AFTER_SENTENCE = 0.4, 0.15, 0.02
PAUSE_SECONDS = 0.3  # a pause this long divides the cost by e
DISTANCE_WEIGHT = 0.02  # for each second to a speaker's nearest span, which decides a word that none covers
FAR = 5.0  # seconds; beyond this, distance says no more


class Spoken(NamedTuple):
    """A word, or a segment whose words have no times."""

    start: float
    end: float
    text: str


def likeliest_speakers(words: Sequence[Spoken], speech: Sequence[Times]) -> Ints:
    """Return each word's speaker, as an index into `speech`, which has each one's spans in order."""
    times = times_of(words)
    evidence = np.column_stack([evidence_for(own, times) for own in speech])
    return best_path(evidence, change_costs(words, times))


def covered(spans: Times, by: Times) -> NDArray[np.float64]:
    """Return the seconds of each span that the others cover, which are in order and apart."""
    if not len(by):
        return np.zeros(len(spans))
    lengths = by[:, 1] - by[:, 0]
    so_far = lengths.cumsum()[:, None] - lengths[:, None] * [1, 0]  # at each one's start and end
    return np.diff(np.interp(spans, by.ravel(), so_far.ravel()))[:, 0]


def times_of(words: Sequence[Spoken]) -> Times:
    return np.array([word[:2] for word in words], np.float64).reshape(-1, 2)


def evidence_for(spans: Times, words: Times) -> NDArray[np.float64]:
    """Return the seconds of each word that one speaker's spans cover, less a little for their distance."""
    after = spans[:, 1].searchsorted(words[:, 0])
    behind = words[:, 0] - np.append(-np.inf, spans[:, 1])[after]
    ahead = np.append(spans[:, 0], np.inf)[after] - words[:, 1]
    return covered(words, spans) - DISTANCE_WEIGHT * np.minimum(behind, ahead).clip(0, FAR)


def change_costs(words: Sequence[Spoken], times: Times) -> NDArray[np.float64]:
    """Return the cost of a change of speaker before each word."""
    after = [
        AFTER_SENTENCE if ends_sentence(word.text) else AFTER_CLAUSE if ends_clause(word.text) else IN_CLAUSE
        for word in words
    ]
    pauses = (times[1:, 0] - times[:-1, 1]).clip(min=0)
    return np.append(0.0, after[:-1] * np.exp(-pauses / PAUSE_SECONDS))[: len(words)]


@cached
def best_path(evidence: NDArray[np.float64], costs: NDArray[np.float64]) -> Ints:
    """Find, by Viterbi's search, the speakers with the most evidence less the costs of their changes."""
    totals, sources = np.zeros(evidence.shape[1]), np.zeros(evidence.shape, np.int64)
    for word in range(len(evidence)):
        leader = totals.argmax()
        changed = totals[leader] - costs[word]
        for speaker in range(len(totals)):
            sources[word, speaker] = speaker if totals[speaker] >= changed else leader
            totals[speaker] = max(totals[speaker], changed) + evidence[word, speaker]
    path = np.full(len(evidence), totals.argmax(), np.int64)
    for word in range(len(evidence) - 1, 0, -1):
        path[word - 1] = sources[word, path[word]]
    return path
