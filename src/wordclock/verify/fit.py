"""The fit score: how probable it is that a word is what was said at its place.

A small network weighs named features of the word and of its neighbours. `python -m training.fit` trains it.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from wordclock.asr.passage import Passage, word_times
from wordclock.backends.base import Array, Floats, Weights
from wordclock.media.mel import FRAME_RATE
from wordclock.timing.forced.evidence import EVIDENCE

# The network's classes. A wrong word lies on other speech, and an absent one has no speech of its own.
RIGHT, WRONG, ABSENT = range(3)
MEASURES = (
    *EVIDENCE,
    "log_probability",  # the recogniser's
    "log_pause_before",  # in frames, up to the word before or the window's edge
    "log_pause_after",
    "log_time_left",  # in the window
    "vad",  # the mean speech probability under it, or NaN if the VAD has not run there
)
COLUMN = {name: place for place, name in enumerate(MEASURES)}
PHONETIC = [COLUMN[name] for name in ("phone_fit", "worst_phone_fit")]
# The means of these over the neighbours, and over the window, are features too.
_SHARED = "phone_fit", "anchor", "speech", "certainty", "log_frames_a_sound", "log_probability", "vad"
SHARED = [COLUMN[name] for name in _SHARED]
NEIGHBOURS = 2  # words to each side
WORST_FIT = -8.0  # a path that cannot exist scores thousands less, which would swamp every mean
LONGEST_PAUSE = 150  # frames; a longer one says no more


class Setting(NamedTuple):
    """What the words of a window have in common."""

    is_english: bool  # the acoustic model knows it best
    has_phones: bool  # in other languages, letters stand for loose sounds
    is_given: bool  # the text is a user's, so the recogniser may find it unlikely though it is right
    is_translated: bool = False  # so its phones say nothing
    no_speech_prob: float = 0.0
    language_prob: float = 1.0  # of the likeliest language; any model is unsure of the language of a noise


def measures(passage: Passage, seconds: float, vad: Floats | None = None) -> Floats:
    """Return (words, MEASURES) for a passage that the precise aligner has timed. `vad` is by frame."""
    assert passage.evidence is not None
    words = passage.words
    starts, ends = word_times(words) * FRAME_RATE
    pauses = np.append(starts, seconds * FRAME_RATE) - np.append(0, ends)
    room = np.log1p(np.clip([pauses[:-1], pauses[1:], seconds * FRAME_RATE - starts], 0, LONGEST_PAUSE))
    probabilities = np.log([word["probability"] + 1e-4 for word in words])
    under = (
        np.full(len(words), np.nan) if vad is None else _means(vad, starts.astype(int), ends.astype(int) + 1)
    )
    return np.column_stack([passage.evidence, probabilities, *room, under]).astype(np.float32)


def _means(values: Floats, firsts: Array, stops: Array) -> Floats:
    """Return the mean of each range of frames, or NaN where any of them is unknown."""
    firsts, stops = firsts.clip(0, len(values) - 1), stops.clip(1, len(values))
    totals, unknown = (np.append(0, np.cumsum(each)) for each in (np.nan_to_num(values), np.isnan(values)))
    return np.where(
        unknown[stops] > unknown[firsts], np.nan, (totals[stops] - totals[firsts]) / (stops - firsts)
    )


def features(measured: Floats, setting: Setting) -> Floats:
    """Return the network's input for the words of one window."""
    own, has_vad = np.nan_to_num(measured, nan=0.5), ~np.isnan(measured[:, COLUMN["vad"]])
    own[:, COLUMN["vad"]] = -np.log(1.005 - own[:, COLUMN["vad"]])  # speech gets 0.99, and a howl 0.9
    own[:, PHONETIC] = np.maximum(own[:, PHONETIC], WORST_FIT) * (not setting.is_translated)
    totals, places = np.cumsum(np.pad(own[:, SHARED], [(1, 0), (0, 0)]), axis=0), np.arange(len(own))
    firsts, stops = np.maximum(places - NEIGHBOURS, 0), np.minimum(places + NEIGHBOURS + 1, len(own))
    near = (totals[stops] - totals[firsts]) / (stops - firsts)[:, None]
    window = np.concatenate([totals[-1] / len(own), [np.log(min(len(own), 20))], setting])
    return np.column_stack([own, has_vad, near, np.tile(window, (len(own), 1))]).astype(np.float32)


def class_logits(weights: Mapping[str, Array], xp: Any, x: Array) -> Array:
    """(words, features) -> (words, 3)"""
    x = xp.clip((x - weights["fit.mean"]) / weights["fit.spread"], -4, 4)
    hidden = xp.tanh(x @ weights["fit.hidden.weight"] + weights["fit.hidden.bias"])
    return hidden @ weights["fit.output.weight"] + weights["fit.output.bias"]


@cache
def fit_weights() -> Weights:
    return load(files("wordclock.verify").joinpath("fit.safetensors").read_bytes())


def classify(measured: Floats, setting: Setting, absent_odds: float = 1.0) -> Floats:
    """Return each word's probabilities of being RIGHT, WRONG and ABSENT: (words, 3)."""
    odds = np.exp(class_logits(fit_weights(), np, features(measured, setting)))
    odds[:, ABSENT] *= absent_odds
    return odds / odds.sum(axis=1, keepdims=True)
