"""Fitting the choice among languages, on clips that are each decoded in their few likeliest ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from training.fit.examples import UNFILTERED
from training.fit.scenes import Utterance
from wordclock.asr.base import Request
from wordclock.asr.passage import Passage
from wordclock.backends.base import Floats, Weights, passes
from wordclock.pipeline.base import Models
from wordclock.timing.aligners import force_align
from wordclock.vad.loudness import Loudness
from wordclock.verify.language_fit import (
    LANGUAGE_FEATURES,
    MOST_LANGUAGES,
    POSSIBLE,
    language_features,
    language_rows,
)


class Candidate(NamedTuple):
    prior: float
    passage: Passage


class LanguageExample(NamedTuple):
    language: str
    candidates: list[Candidate]


def language_examples(
    models: Models, clips: Sequence[Utterance], batch_size: int
) -> Iterator[LanguageExample]:
    recognizer = models.recognizer
    for some in passes(clips, batch_size):
        with recognizer.backend.working():
            batch = recognizer.encode(
                [Loudness.of(clip.samples).audible(clip.samples) for clip in some], range(len(some))
            )
            ids = recognizer.identify_languages(batch, 0)
            wanted = [
                (slot, place)
                for slot, found in enumerate(ids)
                for place in np.argsort(-found.probabilities)[:MOST_LANGUAGES]
                if found.probabilities[place] >= POSSIBLE
            ]
            texts = recognizer.transcribe(
                batch, [Request(s, recognizer.languages[p], UNFILTERED, []) for s, p in wanted]
            )
            passages = [
                Passage(slot, text.language, UNFILTERED, text.lines)
                for (slot, _), text in zip(wanted, texts, strict=True)
            ]
            passages = force_align(recognizer, batch, passages)
        found = [LanguageExample(clip.language, []) for clip in some]
        for (slot, place), passage in zip(wanted, passages, strict=True):
            found[slot].candidates.append(Candidate(float(ids[slot].probabilities[place]), passage))
        yield from found


def candidate_rows(example: LanguageExample) -> Floats:
    priors = np.array([candidate.prior for candidate in example.candidates])
    return language_rows(priors, np.array([language_features(each.passage) for each in example.candidates]))


def fit_language_choice(examples: Sequence[LanguageExample]) -> Weights:
    """Fit a conditional logit, on the clips for which several languages were tried."""
    choices = [
        (candidate_rows(example), [*codes, example.language].index(example.language))
        for example in examples
        if len(codes := [each.passage.language for each in example.candidates]) > 1
    ]

    def loss(factors: Floats) -> float:
        return 0.05 * factors @ factors - sum(log_softmax(rows @ factors)[true] for rows, true in choices)

    return {"language.weight": minimize(loss, np.zeros(3 + len(LANGUAGE_FEATURES))).x.astype(np.float32)}
