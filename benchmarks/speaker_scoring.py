"""The diarization error rate, and the share of words that have the wrong speaker."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from conversations import Conversation, Said
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scoring import bare

STEPS = 100  # a second
NEAR = 0.5  # seconds between the middles of a true word and a found one that is taken for it


def activity(turns: Sequence[Said], length: int) -> tuple[list[str], NDArray[np.bool_]]:
    names = sorted({turn.speaker for turn in turns})
    active = np.zeros((len(names), length), bool)
    for turn in turns:
        active[names.index(turn.speaker), round(turn.start * STEPS) : round(turn.end * STEPS)] = True
    return names, active


def turn_errors(true: Sequence[Said], found: Sequence[Said]) -> Counter[str]:
    """Count the steps of speech, and those missed, added and confused. No collar; overlap is scored."""
    length = round(max(turn.end for turn in [*true, *found]) * STEPS) + 1
    truth, guess = activity(true, length)[1], activity(found, length)[1]
    shared = np.array([(guess & row).sum(axis=1) for row in truth])
    speaking, claimed = truth.sum(axis=0), guess.sum(axis=0)
    both = np.minimum(speaking, claimed).sum()
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return Counter(
        speech=speaking.sum(), missed=speaking.sum() - both, added=claimed.sum() - both, confused=both - right
    )


def possible_speakers(conversation: Conversation, words: Sequence[Said]) -> list[set[str]]:
    """Return who may have said each word: whoever said that word then, or without a text whoever spoke."""
    truth = conversation.words or conversation.turns
    starts, ends = np.array([said[:2] for said in truth]).reshape(-1, 2).T
    found = []
    for word in words:
        middle = (word.start + word.end) / 2
        reach = NEAR if conversation.words else 0
        near = [truth[at] for at in np.flatnonzero((starts - reach <= middle) & (middle <= ends + reach))]
        found.append({said.speaker for said in near if not said.text or bare(said.text) == bare(word.text)})
    return found


def word_errors(conversation: Conversation, words: Sequence[Said]) -> Counter[str]:
    """Count the words whose speaker is known, and the wrong ones under the best pairing of names."""
    pairs = [
        (word.speaker, true)
        for word, true in zip(words, possible_speakers(conversation, words), strict=True)
        if true
    ]
    if not pairs:
        return Counter()
    votes = Counter((ours, name) for ours, true in pairs for name in true)
    rows, columns = (sorted(set(names)) for names in zip(*votes, strict=True))
    shared = np.array([[votes[row, column] for column in columns] for row in rows])
    return Counter(
        words=len(pairs), wrong=len(pairs) - shared[linear_sum_assignment(shared, maximize=True)].sum()
    )
