"""The language of each window, in the light of the speech before it."""

from collections import Counter

import numpy as np

from wordclock.asr.whisper.language_id import Glance
from wordclock.asr.whisper.model import Whisper
from wordclock.backends.base import Floats
from wordclock.errors import UsageError
from wordclock.options import Options
from wordclock.text.languages import LANGUAGES, language_codes

# The standing of a language that has not been heard yet, against 1 for the only one that has.
NEWCOMER = 0.05
DOUBT_SECONDS = 5  # of evidence, with which a language has half its standing
CHANGE_SECONDS = 1.2  # of sure speech in each of two languages, for a window to be split


def allowed_languages(whisper: Whisper, options: Options) -> list[str]:
    """Refuses what the checkpoint would answer with nonsense."""
    name, dims, known = whisper.checkpoint.name, whisper.dims, whisper.tokenizer.languages
    if options.task == "translate" and (
        len(known) == 1 or (dims.n_audio_layer, dims.n_text_layer) == (32, 4)
    ):
        raise UsageError(
            f"{name} was not trained to translate; use a model such as large-v3, medium or small"
        )
    wanted = language_codes(options.language)
    for code in wanted:
        if code not in known:
            raise UsageError(
                f"{name} does not know {LANGUAGES[code].title()}; use a model such as turbo or large-v3"
            )
    return wanted or list(known)


class LanguageChoice:
    """Windows must be shown in their order, so that a choice does not depend on the batch."""

    def __init__(self, whisper: Whisper, options: Options) -> None:
        self.allowed = allowed_languages(whisper, options)
        places = {code: place for place, code in enumerate(whisper.tokenizer.languages)}
        self.places = np.array([places[code] for code in self.allowed])
        self.evidence: Counter[str] = Counter()

    @property
    def usual(self) -> str:
        default = "en" if "en" in self.allowed else self.allowed[0]
        return max(self.evidence, key=self.evidence.__getitem__, default=default)

    def probabilities(self, glance: Glance) -> dict[str, float]:
        probabilities = glance.languages[self.places] + 1e-30
        return dict(zip(self.allowed, (probabilities / probabilities.sum()).tolist(), strict=True))

    def observe(self, glance: Glance, seconds: float) -> dict[str, float]:
        """Count a window in; return what it added. Sounds that are not speech leave the model unsure."""
        weight = seconds * (1 - glance.no_speech_prob)
        added = {
            code: weight * chance**4 for code, chance in self.probabilities(glance).items() if chance > 0.2
        }
        self.evidence.update(added)
        return added

    def choose(self, glance: Glance, before: Counter[str] | None = None) -> str:
        """`before` is the evidence of the windows before this one; by default, of all that were observed."""
        evidence = self.evidence if before is None else before
        probabilities, total = self.probabilities(glance), evidence.total() + DOUBT_SECONDS
        for code in evidence.keys() & probabilities.keys():
            probabilities[code] *= 1 + evidence[code] / total / NEWCOMER
        return max(probabilities, key=probabilities.__getitem__)

    def change(self, glance: Glance, sounding: Floats) -> float | None:
        """Where a window goes over to another language, if it does, counted in stretches.

        `sounding` is the seconds of sound in each stretch.
        """
        if len(self.allowed) == 1:
            return None
        probabilities = glance.stretches[:, self.places] + 1e-30
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        second, first = np.argsort(sounding @ probabilities**2)[-2:]
        # Languages that the model confuses share the same stretches; two that are both spoken do not.
        lead = probabilities[:, first] - probabilities[:, second]
        if (
            sounding @ np.minimum(lead, 0) ** 2 < CHANGE_SECONDS
            or sounding @ np.maximum(lead, 0) ** 2 < CHANGE_SECONDS
        ):
            return None
        contrast = 2 * np.cumsum(lead * sounding)[:-1] - lead @ sounding
        last = int(np.abs(contrast).argmax())
        # A stretch that holds the change is partly in each language.
        return last + float((1 + np.sign(contrast[last]) * lead[last : last + 2]).sum() / 2)
