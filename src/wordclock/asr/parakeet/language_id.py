"""Parakeet does not name the language that it writes, so that is read from the text."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from wordclock.asr.base import LanguageId
from wordclock.asr.parakeet.search import TdtHypothesis
from wordclock.backends.base import Floats

END_TOKENS = 24  # about ten words
SURE = 0.9  # the probability that both ends are in one language


class TextLanguages:
    """A naive Bayes classifier over the byte n-grams of a text."""

    def __init__(self, languages: Sequence[str]) -> None:
        self.languages = languages
        self.classifier: Any = None

    def load(self) -> None:
        if self.classifier is None and len(self.languages) > 1:
            from py3langid.langid import MODEL_FILE, LanguageIdentifier

            classifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
            classifier.set_languages(set(self.languages) & set(classifier.labels))
            self.classifier = classifier

    def probabilities(self, pieces: list[str]) -> Floats:
        text = "".join(pieces)
        found = dict(self.classifier.rank(text)) if self.classifier else dict.fromkeys(self.languages, 1)
        return np.array([found.get(code, 0) for code in self.languages], np.float32)

    def identify(self, pieces: list[str], found: TdtHypothesis, frames: int, stretches: int) -> LanguageId:
        """Identify the language of a window, and that of its stretches unless its two ends agree."""
        parts = np.zeros((0, len(self.languages)), np.float32)
        if len(pieces) > 2 * END_TOKENS:
            first, last = (self.probabilities(end) for end in (pieces[:END_TOKENS], pieces[-END_TOKENS:]))
            if first @ last >= SURE:
                return LanguageId(first * last / (first @ last), 0.0, parts)
        if stretches and len(pieces) > END_TOKENS:
            cuts = np.searchsorted(found.frames, np.linspace(0, frames, stretches + 1))
            parts = np.array([self.probabilities(pieces[first:stop]) for first, stop in pairwise(cuts)])
        return LanguageId(self.probabilities(pieces), 0.0, parts)
