"""Parakeet does not name the language that it writes, so that is read from the text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wordclock.asr.base import LanguageId
from wordclock.asr.parakeet.search import Hypothesis
from wordclock.backends.base import Floats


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

    def probabilities(self, text: str) -> Floats:
        found = dict(self.classifier.rank(text)) if self.classifier else dict.fromkeys(self.languages, 1)
        return np.array([found.get(code, 0) for code in self.languages], np.float32)

    def identify(self, pieces: list[str], hypothesis: Hypothesis, frames: int, stretches: int) -> LanguageId:
        """Identify the language of a window's tokens, and of its stretches if its two ends differ."""
        whole, third = self.probabilities("".join(pieces)), len(pieces) // 3
        ends = ("".join(pieces[:third]), "".join(pieces[-third:])) if stretches and third else ()
        parts = np.zeros((0, len(whole)), np.float32)
        if any(self.probabilities(end).argmax() != whole.argmax() for end in ends):
            cuts = np.searchsorted(hypothesis.frames, np.linspace(0, frames, stretches + 1))
            texts = ["".join(pieces[first:stop]) for first, stop in zip(cuts, cuts[1:], strict=False)]
            parts = np.array(list(map(self.probabilities, texts)))
        return LanguageId(whole, 0.0, parts)
