"""The language of each window, in the light of the speech before it."""

from collections import Counter

import numpy as np

from wordclock.asr.base import LanguageId, Recognizer
from wordclock.backends.base import Floats
from wordclock.errors import UsageError
from wordclock.options import Options
from wordclock.text.languages import LANGUAGES, language_codes

# The standing of a language that has not been spoken yet, against 1 for the only one that has.
NEWCOMER = 0.05
DOUBT_SECONDS = 5  # of evidence, with which a language has half its standing
LEAST_EVIDENCE = 0.2  # the probability from which a window speaks for a language
MOST_LANGUAGES = 3  # candidates for a window
POSSIBLE = 0.01  # the probability from which a language is worth decoding
CHANGE_SECONDS = 1.2  # of sure speech in each of two languages, for a window to be split


def allowed_languages(recognizer: Recognizer, options: Options) -> list[str]:
    """Return the languages to choose among. Raise UsageError for one that the model does not know."""
    if not options.language and recognizer.default_language:
        return [recognizer.default_language]
    wanted = language_codes(options.language)
    for code in wanted:
        if code not in recognizer.languages:
            name = LANGUAGES[code].title()
            raise UsageError(f"{recognizer.name} does not know {name}; use a model such as turbo or large-v3")
    return wanted or recognizer.languages


class LanguageChoice:
    """One recording's allowed languages, and the evidence that its finished windows gave for each."""

    def __init__(self, recognizer: Recognizer, options: Options) -> None:
        self.allowed = allowed_languages(recognizer, options)
        places = {code: place for place, code in enumerate(recognizer.languages)}
        self.places = np.array([places[code] for code in self.allowed])
        self.evidence: Counter[str] = Counter()
        self.pending: dict[int, dict[str, float]] = {}  # by number, that of windows which are not finished

    def before(self, number: int) -> Counter[str]:
        """Return the evidence that there is for a window."""
        evidence = self.evidence.copy()
        for earlier, own in self.pending.items():
            if earlier < number:
                evidence.update(own)
        return evidence

    @property
    def usual(self) -> str:
        default = "en" if "en" in self.allowed else self.allowed[0]
        return max(self.evidence, key=self.evidence.__getitem__, default=default)

    def probabilities(self, found: LanguageId) -> Floats:
        """Return the probability of each allowed language, if no other can be spoken."""
        allowed = found.probabilities[self.places] + 1e-30
        return allowed / allowed.sum()

    def evidence_of(self, found: LanguageId, seconds: float) -> dict[str, float]:
        """Return the evidence that a window gives. Sounds that are not speech leave the model unsure."""
        weight, probabilities = seconds * (1 - found.no_speech_prob), self.probabilities(found)
        [likely] = (probabilities > LEAST_EVIDENCE).nonzero()
        return {self.allowed[place]: weight * float(probabilities[place]) ** 4 for place in likely}

    def candidates(self, found: LanguageId, before: Counter[str]) -> dict[str, float]:
        """Return a window's likeliest languages in order, with their probabilities given those before it."""
        odds, total = self.probabilities(found), before.total() + DOUBT_SECONDS
        for code in before.keys() & self.allowed:
            odds[self.allowed.index(code)] *= 1 + before[code] / total / NEWCOMER
        odds /= odds.sum()
        first, *others = (-odds).argsort(kind="stable")[:MOST_LANGUAGES]
        likeliest = first, *(place for place in others if odds[place] >= POSSIBLE)
        return {self.allowed[place]: float(odds[place]) for place in likeliest}

    def may_change(self, found: LanguageId) -> bool:
        """Return whether the stretches of a window differ in their likeliest language."""
        return (
            len(found.stretches) > 0 and len(set(found.stretches[:, self.places].argmax(axis=1).tolist())) > 1
        )

    def change(self, found: LanguageId, sounding: Floats) -> float | None:
        """Return where a window goes over to another language, if it does, counted in stretches.

        `sounding` is the seconds of sound in each stretch.
        """
        probabilities = found.stretches[:, self.places] + 1e-30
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
