"""Parakeet does not name the language that it writes, so that is read from the text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from wordclock.asr.base import LanguageId
from wordclock.asr.parakeet.search import TdtHypothesis
from wordclock.backends.base import Floats
from wordclock.backends.tensor_files import kept_tensors

END_TOKENS = 24  # about ten words
SURE = 0.9  # the probability that both ends are in one language


class TextLanguages:
    """A naive Bayes classifier over the byte n-grams of a text."""

    def __init__(self, languages: Sequence[str], prepared: Path | None) -> None:
        self.languages, self.prepared = languages, prepared
        self.classifier: Any = None

    def load(self) -> None:
        if self.classifier is None and len(self.languages) > 1:
            import py3langid

            # The package's own file takes as long to unpack as 30 s of sound take to transcribe.
            name = f"languages-{crc32(repr([py3langid.__version__, *self.languages]).encode()):08x}.v1"
            tables = kept_tensors(self.prepared and self.prepared / name, self.tables)
            self.classifier = py3langid.langid.LanguageIdentifier(
                tables["weights"],
                tables["priors"],
                tables["classes"].tolist(),
                tables["moves"].data,
                tables["features"].data,
                norm_probs=True,
                tk_row=tables["rows"].data,
            )

    def tables(self) -> Iterator[tuple[str, NDArray[Any]]]:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        whole = LanguageIdentifier.from_model_file(MODEL_FILE)
        whole.set_languages(set(self.languages) & set(whole.labels))
        tables = {"weights": whole.nb_ptc, "priors": whole.nb_pc, "classes": whole.nb_classes}
        tables |= {"moves": whole.tk_nextmove, "features": whole.tk_output, "rows": whole.tk_row}
        return ((name, np.asarray(values)) for name, values in tables.items())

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
