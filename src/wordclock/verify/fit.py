"""The fit score: how probable it is that a word is what was said at its place.

A small network weighs named features of the word and of its neighbours. `python -m training.fit` trains it.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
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
WORDS_AT_ONCE = 200  # for more, NumPy's BLAS wakes a thread on every core, and they spin long after
LONGEST_PAUSE = 150  # frames; a longer one says no more


class Setting(NamedTuple):
    """What the words of a window have in common."""

    is_english: bool  # the acoustic model knows it best
    has_phones: bool  # in other languages, letters stand for loose sounds
    is_given: bool  # the text is a user's, so the recogniser may find it unlikely though it is right
    is_translated: bool = False  # so its phones say nothing
    no_speech_prob: float = 0.0
    language_prob: float = 1.0  # of the likeliest language; any model is unsure of the language of a noise


def measures(passages: Sequence[Passage], seconds: Sequence[float], vads: Sequence[Floats]) -> Floats:
    """Return (words, MEASURES) for passages that the precise aligner has timed. `vads` are by frame."""
    evidence = [passage.evidence for passage in passages if passage.evidence is not None]
    words, counts = [word for passage in passages for word in passage.words], list(map(len, evidence))
    (starts, ends), is_first = word_times(words) * FRAME_RATE, _places(counts) == 0
    left = np.repeat(seconds, counts) * FRAME_RATE
    before = starts - np.where(is_first, 0, np.roll(ends, 1))
    after = np.where(np.roll(is_first, -1), left, np.roll(starts, -1)) - ends
    room = np.log1p(np.clip([before, after, left - starts], 0, LONGEST_PAUSE))
    probabilities = np.log([word["probability"] + 1e-4 for word in words])
    under = _means(vads, counts, starts.astype(int), ends.astype(int) + 1)
    return np.column_stack([np.concatenate(evidence), probabilities, *room, under]).astype(np.float32)


def _places(counts: Sequence[int]) -> Ints:
    """Return each word's place in its own window."""
    return np.arange(sum(counts)) - np.repeat(np.cumsum(counts) - counts, counts)


def _means(tracks: Sequence[Floats], counts: Sequence[int], firsts: Ints, stops: Ints) -> Floats:
    """Return the mean of each word's frames in its window's track, or NaN where any of them is unknown."""
    frames = np.array(list(map(len, tracks)))
    offsets, lengths = np.repeat([np.cumsum(frames) - frames, frames], counts, axis=1)
    firsts, stops = firsts.clip(0, lengths - 1), stops.clip(1, lengths)
    edges = np.column_stack([firsts, stops]) + offsets[:, None]
    return np.add.reduceat(np.concatenate([*tracks, [0]]), edges.ravel())[::2] / (stops - firsts)


def features(measured: Floats, settings: Sequence[Setting], counts: Sequence[int]) -> Floats:
    """Return the network's input for the words of some windows, which have `counts` of them."""
    own, has_vad = np.nan_to_num(measured, nan=0.5), ~np.isnan(measured[:, VAD])
    own[:, VAD] = -np.log(1.005 - own[:, VAD])  # speech gets 0.99, and a howl 0.9
    is_spoken = np.repeat([not setting.is_translated for setting in settings], counts)
    own[:, PHONETIC] *= is_spoken[:, None]
    totals = np.cumsum(np.pad(own[:, SHARED], [(1, 0), (0, 0)]), axis=0, dtype=float)
    words, lengths = np.arange(len(own)), np.repeat(counts, counts)
    firsts = words - _places(counts)

    def means(firsts: Ints, stops: Ints) -> Array:
        return (totals[stops] - totals[firsts]) / (stops - firsts)[:, None]

    near = means(np.maximum(words - NEIGHBOURS, firsts), np.minimum(words + NEIGHBOURS + 1, firsts + lengths))
    window = (
        means(firsts, firsts + lengths),
        np.log(np.minimum(lengths, MANY_WORDS)),
        np.repeat(settings, counts, axis=0),
    )
    return np.column_stack([own, has_vad, near, *window]).astype(np.float32)


def class_logits(weights: Mapping[str, Array], xp: Any, x: Array) -> Array:
    """(words, features) -> (words, 3)"""
    x = ((x - weights["fit.mean"]) / weights["fit.spread"]).clip(-4, 4)
    hidden = xp.tanh(x @ weights["fit.hidden.weight"] + weights["fit.hidden.bias"])
    return hidden @ weights["fit.output.weight"] + weights["fit.output.bias"]


@cache
def fit_weights() -> Weights:
    return load(files("wordclock.verify").joinpath("fit.safetensors").read_bytes())


def classify(x: Floats, absent_odds: Floats) -> Floats:
    """Return each word's probabilities of being RIGHT, WRONG and ABSENT, given its features: (words, 3)."""
    parts = np.split(x, range(WORDS_AT_ONCE, len(x), WORDS_AT_ONCE))
    odds = np.exp(np.concatenate([class_logits(fit_weights(), np, part) for part in parts]))
    odds[:, ABSENT] *= absent_odds
    return odds / odds.sum(axis=1, keepdims=True)
