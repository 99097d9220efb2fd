"""Which run of a script's words an excerpt holds, given the evidence for each word."""

from collections.abc import Sequence
from itertools import accumulate
from math import log
from typing import NamedTuple

from wordclock.timing.script.gaps import Excerpt
from wordclock.timing.script.scoring import FIRST_SURPRISE, Score
from wordclock.timing.script.wording import Wording, spoken_length
from wordclock.transcript import Word

HOPELESS_FALL = 18.0  # a fall in the evidence
# How the fit score adds to the recogniser's evidence. These two come from right and wrong sentences in 24
# languages, with tiny and a wrong language. Half or double of either changes under 1% of the verdicts.
FIT_WEIGHT = 0.3  # for each letter
FIT_BIAS = 0.75  # log odds: someone has said that this is the text
SUREST = 0.995  # a fit score beyond this, or as near to 0, says no more


class Run(NamedTuple):
    evidence: float
    places: range  # in the script


def with_fit(score: Score, word: Word) -> float:
    """Return the evidence that a timed word was said, by the recogniser and by its fit score together."""
    fit = min(max(word["score"], 1 - SUREST), SUREST)
    return score.evidence + FIT_WEIGHT * spoken_length(word["word"]) * (log(fit / (1 - fit)) + FIT_BIAS)


def best_prefix(script: Wording, excerpt: Excerpt, places: range, evidence: Sequence[float]) -> Run:
    """Return the likeliest run from the first of these words on, which may be empty."""
    choices, peak = [(0.0, 0)], 0.0
    for length, gain in enumerate(accumulate(evidence), 1):
        # What follows text that nobody says proves nothing: a repeat of it is likely to the model.
        if gain < (peak := max(peak, gain)) - HOPELESS_FALL:
            break
        stop = places.start + length
        if places[:length] == excerpt.waiting and excerpt.inside:
            choices.append((gain + FIRST_SURPRISE, length))
        elif stop == excerpt.waiting.stop or script.breaks[stop]:
            choices.append((gain, length))
        else:  # a word or two of any text can be likely
            choices.append((gain - FIRST_SURPRISE * (3 if excerpt.is_last else 1), length))
    gain, length = max(choices)
    return Run(gain, places[:length])


def best_run(script: Wording, excerpt: Excerpt, places: range, evidence: Sequence[float]) -> Run:
    """Return the likeliest run of these words that begins with one of their sentences."""
    skips = (sentence.start - places.start for sentence in script.sentences(places))
    runs = (best_prefix(script, excerpt, places[skip:], evidence[skip:]) for skip in skips)
    return max(runs, key=lambda run: run.evidence)
