"""Fitting the choice among languages, on clips that are each decoded in their few likeliest ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from training.fit.network import UNSEEN_VOICE
from training.fit.scenes import Utterance
from training.fit.texts import UNFILTERED, encoded
from wordclock.asr.base import Encoded, LanguageId, Recognizer, Request
from wordclock.asr.language_choice import MOST_LANGUAGES, POSSIBLE
from wordclock.asr.passage import Passage
from wordclock.backends.base import Floats, Weights, passes
from wordclock.pipeline.base import Models
from wordclock.timing.aligners import force_align
from wordclock.timing.forced.g2p import has_phones
from wordclock.verify.language_fit import LANGUAGE_FEATURES, language_features, language_rows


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
            batch, ids = _identified(recognizer, [clip.samples for clip in some])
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
        found = [LanguageExample(clip.language, []) for clip in some]
        for (slot, place), passage in zip(wanted, passages, strict=True):
            found[slot].candidates.append(Candidate(float(ids[slot].probabilities[place]), passage))
        yield from found


def _identified(recognizer: Recognizer, sounds: Sequence[Floats]) -> tuple[Encoded, list[LanguageId]]:
    """Encode and identify some clips, with dither for those that want it."""
    batch = encoded(recognizer, sounds)
    ids = recognizer.identify_languages(batch, 0)
    if dithered := [slot for slot, found in enumerate(ids) if found.wants_dither]:
        batch = encoded(recognizer, sounds, dithered)
        ids = recognizer.identify_languages(batch, 0)
    return batch, ids


def aligned_candidates(
    recognizer: Recognizer, clips: Sequence[Utterance], examples: Sequence[LanguageExample], batch_size: int
) -> Iterator[LanguageExample]:
    """Yield the examples for which several languages were tried, with the aligner's evidence."""
    pairs = [(clip, each) for clip, each in zip(clips, examples, strict=True) if each.candidates[1:]]
    for some in passes(pairs, batch_size):
        passages = [
            replace(c.passage, slot=slot) for slot, (_, each) in enumerate(some) for c in each.candidates
        ]
        with recognizer.backend.working():
            batch = encoded(recognizer, [clip.samples for clip, _ in some])
            timed = iter(force_align(recognizer, batch, passages))
        for _, each in some:
            yield each._replace(candidates=[c._replace(passage=next(timed)) for c in each.candidates])


def candidate_rows(example: LanguageExample) -> Floats:
    priors = np.array([candidate.prior for candidate in example.candidates])
    features = np.array([language_features(each.passage) for each in example.candidates])
    # The acoustic model was trained on these clips in their own language, so that one fits them too well.
    is_own = [each.passage.language == example.language != "en" for each in example.candidates]
    features[is_own, LANGUAGE_FEATURES.index("phone_fit")] -= UNSEEN_VOICE[0] * has_phones(example.language)
    return language_rows(priors, features)


def fit_language_choice(examples: Sequence[LanguageExample]) -> Weights:
    """Fit a conditional logit."""
    choices = [
        (
            candidate_rows(each),
            [*(c.passage.language for c in each.candidates), each.language].index(each.language),
        )
        for each in examples
    ]

    def loss(factors: Floats) -> float:
        return 0.05 * factors @ factors - sum(log_softmax(rows @ factors)[true] for rows, true in choices)

    return {"language.weight": minimize(loss, np.zeros(3 + len(LANGUAGE_FEATURES))).x.astype(np.float32)}
