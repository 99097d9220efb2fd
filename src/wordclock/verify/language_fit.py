"""Choosing among a window's texts in several languages. `python -m training.fit` finds the weights."""

from math import log
from statistics import fmean

import numpy as np

from wordclock.asr.passage import Passage, word_times
from wordclock.backends.base import Floats
from wordclock.verify.fit import COLUMN, fit_weights

# The fit score is left out. It asks more of English, whose phones are exact, so accents would lose by it.
LANGUAGE_FEATURES = "log_probability", "phone_fit"


def language_features(passage: Passage) -> list[float]:
    """Return LANGUAGE_FEATURES for a timed passage."""
    if passage.evidence is None or not (words := passage.words):
        return [-2.0, 0.0]
    [seconds] = np.diff(word_times(words), axis=0)
    phone_fit = np.average(passage.evidence[:, COLUMN["phone_fit"]], weights=seconds)
    return [fmean(log(word["probability"] + 0.01) for word in words), float(phone_fit)]


def language_rows(priors: Floats, features: Floats) -> Floats:
    """Return the model's input for each language that was tried, and last for all the others together."""
    rows = np.zeros((len(priors) + 1, len(LANGUAGE_FEATURES) + 3), np.float32)
    rows[:-1, :-2] = np.column_stack([np.log(priors), features])
    rows[-1, -2:] = np.log(1.001 - priors.sum()), 1
    return rows


def language_probabilities(priors: Floats, features: Floats) -> Floats:
    """Return the probability of each language that was tried, given language ID's and the texts' features."""
    odds = np.exp(language_rows(priors, features) @ fit_weights()["language.weight"])
    return odds[:-1] / odds.sum()
