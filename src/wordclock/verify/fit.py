"""The fit score: how probable it is that a word is what was said at its place.

A small network weighs named features of the word and of its neighbours. `python -m training.fit` trains it.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from math import log
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from wordclock.asr.passage import Passage, word_times
from wordclock.backends.base import Array, Floats, Ints, Weights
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
VAD = COLUMN["vad"]
PHONETIC = [COLUMN[name] for name in ("phone_fit", "worst_phone_fit")]
# The means of these over the neighbours, and over the window, are features too.
_SHARED = "phone_fit", "anchor", "speech", "certainty", "log_frames_a_sound", "log_probability", "vad"
SHARED = [COLUMN[name] for name in _SHARED]
NEIGHBOURS = 2  # words to each side
MANY_WORDS = 20  # in a window; more say no more of it
LONGEST_PAUSE = 150  # frames; a longer one says no more


class Setting(NamedTuple):
    """What the words of a window have in common."""

    is_english: bool  # the acoustic model knows it best
    has_phones: bool  # in other languages, letters stand for loose sounds
    is_given: bool  # the text is a user's, so the recogniser may find it unlikely though it is right
    is_translated: bool = False  # so its phones say nothing
    no_speech_prob: float = 0.0
    language_prob: float = 1.0  # of the likeliest language; any model is unsure of the language of a noise


# These run on every window, so they avoid NumPy's helpers that are written in Python, such as pad and tile.
def measures(passage: Passage, seconds: float, vad: Floats) -> Floats:
    """Return (words, MEASURES) for a passage that the precise aligner has timed. `vad` is by frame."""
    assert passage.evidence is not None
    words = passage.words
    times = word_times(words).T.ravel() * FRAME_RATE  # each word's start, then its end
    edges = np.concatenate([[0], times, [seconds * FRAME_RATE]])
    pauses, probabilities = edges[1::2] - edges[::2], np.array([word["probability"] for word in words])
    room = np.array([pauses[:-1], pauses[1:], edges[-1] - times[::2]]).clip(0, LONGEST_PAUSE)
    columns = passage.evidence.T, [np.log(probabilities + 1e-4)], np.log1p(room), [_means(vad, times)]
    return np.concatenate(columns, dtype=np.float32).T


def _means(values: Floats, edges: Array) -> Floats:
    """Return the mean of the frames from each even edge to the next, or NaN where any is unknown."""
    frames = np.minimum(edges.astype(int), len(values) - 1)
    frames[1::2] += 1
    return np.add.reduceat(np.concatenate([values, values[:1]]), frames)[::2] / (frames[1::2] - frames[::2])


def features(measured: Floats, setting: Setting) -> Floats:
    """Return the network's input for the words of one window."""
    count, vad, own = len(measured), measured[:, VAD], measured.T.copy()
    has_vad = ~np.isnan(vad)
    own[VAD] = -np.log(1.005 - np.where(has_vad, vad, 0.5))  # speech gets 0.99, and a howl 0.9
    if setting.is_translated:
        own[PHONETIC] = 0
    firsts, stops = _neighbourhoods(count)
    totals = np.zeros((len(SHARED), count + 1), np.float32)
    own[SHARED].cumsum(axis=1, out=totals[:, 1:])
    near = (totals.take(stops, axis=1) - totals.take(firsts, axis=1)) / (stops - firsts)
    window = np.concatenate([totals[:, -1] / count, [log(min(count, MANY_WORDS)), *setting]])
    return np.concatenate([own, [has_vad], near, window[:, None].repeat(count, axis=1)], dtype=np.float32).T


@cache
def _neighbourhoods(count: int) -> tuple[Ints, Ints]:
    """Return the first of the words around each of so many, and the one after the last."""
    places = np.arange(count)
    return np.maximum(places - NEIGHBOURS, 0), np.minimum(places + NEIGHBOURS + 1, count)


def class_logits(weights: Mapping[str, Array], xp: Any, x: Array) -> Array:
    """(words, features) -> (words, 3)"""
    x = ((x - weights["fit.mean"]) / weights["fit.spread"]).clip(-4, 4)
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
