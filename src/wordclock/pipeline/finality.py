"""Which words of a live pass are new, and which of those can be made final."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from wordclock.transcript import Word
from wordclock.windows.merge import SLACK, bare, middle, same_word

# The seconds of sound that must follow a word of each probability. They were chosen on ten minutes of
# audiobooks and talks, as the shortest that cost difficult voices under a point of error rate.
PROBABILITIES, WAITS = (0.45, 0.7, 0.92), (1.2, 0.5, 0.15)
SURE = 0.92  # the probability from which one pass is enough
GUESS = 0.3  # the probability below which an utterance's first word is not shown at once
LAST_WORD_WAIT = 0.7  # seconds; its punctuation depends on the next word, or on the length of the pause
OVERDUE = 1.6  # seconds, after which a word is final however unsure the model is
AMPLE_SOUND = 0.5  # seconds after a word, with which a pass should have given it
LEADING_MARKS = re.compile(r"^[^\w\s]+(?=\s)|^[,.!?;:、。，！？]+")


@dataclass(frozen=True)
class Candidate:
    """A word that is not final yet."""

    word: Word
    is_repeated: bool  # whether the pass before gave it too
    is_sudden: bool  # whether the pass before had its sound, and gave no word for it


def new_words(words: Sequence[Word], known: Sequence[Word], settled: float) -> list[Word]:
    """Return the words that follow the `known` ones, which begin the window and end at `settled`."""
    if not known:
        return [word for word in words if middle(word) > settled]
    wanted, lengths = "".join(map(bare, known)), list(accumulate(len(bare(word)) for word in words))
    if len(wanted) in lengths and "".join(map(bare, words)).startswith(wanted):
        fresh = list(words[lengths.index(len(wanted)) + 1 :])
    else:
        # The model has changed its mind, so only the times can tell.
        again = [place for place, word in enumerate(words) if same_word(word, known[-1], -SLACK / 5)]
        fresh = [word for word in words[again[0] + 1 if again else 0 :] if middle(word) > settled]
    if fresh:  # a mark that comes after its word is final has nowhere to go
        fresh[0] = {**fresh[0], "word": LEADING_MARKS.sub("", fresh[0]["word"])}
    return fresh


def candidates(words: Sequence[Word], before: Sequence[Candidate], end_before: float) -> list[Candidate]:
    """Compare the new words of a pass with those of the pass before, which ended at `end_before`."""
    found = []
    for word in words:
        beside = [c for c in before if c.word["start"] < word["end"] and word["start"] < c.word["end"]]
        is_repeated = any(bare(c.word) == bare(word) for c in beside)
        found.append(Candidate(word, is_repeated, not beside and word["end"] < end_before - AMPLE_SOUND))
    return found


def overdue_count(found: Sequence[Candidate], end: float) -> int:
    """Return how many of the candidates, from the first on, cannot wait any longer."""
    overdue = (n for n, c in enumerate(found, 1) if end - c.word["end"] >= OVERDUE and not c.is_sudden)
    return max(overdue, default=0)


def final_count(found: Sequence[Candidate], end: float) -> int:
    """Return how many of them can be made final."""
    count = overdue_count(found, end)
    while count < len(found) and is_settled(found[count], end, count == len(found) - 1):
        count += 1
    return count


def partial_words(pending: Sequence[Candidate], follows_words: bool) -> list[Word]:
    """Return the words to show for now. A lone guess at a noise seldom outlasts one pass."""
    is_shown = (
        follows_words
        or any(c.is_repeated for c in pending)
        or all(c.word["probability"] > GUESS for c in pending[:1])
    )
    return [candidate.word for candidate in pending] if is_shown else []


def is_settled(candidate: Candidate, end: float, is_last: bool) -> bool:
    wait, probability = end - candidate.word["end"], candidate.word["probability"]
    needed = max(float(np.interp(probability, PROBABILITIES, WAITS)), LAST_WORD_WAIT * is_last)
    return wait >= needed and (candidate.is_repeated or (probability >= SURE and not candidate.is_sudden))
