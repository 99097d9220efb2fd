"""Error rates of text, and boundary errors of word times."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from recordings import Recording, TimedWord

UNSPACED_LANGUAGES = {"ja", "th", "zh"}


@dataclass(frozen=True)
class TextErrors:
    """Counts of words, or of characters in a language that is written without spaces."""

    length: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    def __add__(self, other: "TextErrors") -> "TextErrors":
        return TextErrors(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    @property
    def percent(self) -> float:
        return 100 * (self.substitutions + self.deletions + self.insertions) / self.length


@dataclass(frozen=True)
class BoundaryErrors:
    """Found minus true time of every matched word's edges, in milliseconds."""

    starts: NDArray[np.float64]
    ends: NDArray[np.float64]
    matched: int  # reference words that the scored words cover
    expected: int  # all reference words
    extra: int  # timed words that match none of them

    @property
    def edges(self) -> NDArray[np.float64]:
        return np.concatenate([self.starts, self.ends])

    @property
    def mean(self) -> float:
        return float(np.abs(self.edges).mean())

    def percent_within(self, milliseconds: float) -> float:
        # Rounded, or an error of exactly one 20 ms frame would fall on either side by chance.
        return float(100 * (np.abs(self.edges).round(6) <= milliseconds).mean())


@cache
def normaliser(language: str | None) -> Callable[[str], str]:
    from whisper.normalizers import BasicTextNormalizer, EnglishTextNormalizer

    return EnglishTextNormalizer() if language == "en" else BasicTextNormalizer()


def units(text: str, language: str | None) -> list[str]:
    words = text.split()
    return list("".join(words)) if language in UNSPACED_LANGUAGES else words


def text_errors(recording: Recording, text: str) -> TextErrors:
    language = recording.language
    # The English normaliser expands contractions only where the apostrophe is straight.
    true, found = (units(normaliser(language)(t.replace("’", "'")), language) for t in (recording.text, text))
    edits = Counter(edit.tag for edit in Levenshtein.editops(true, found))
    return TextErrors(len(true), edits["replace"], edits["delete"], edits["insert"])


def total_errors(recordings: Iterable[Recording], results: Iterable[Mapping[str, Any]]) -> TextErrors:
    pairs = zip(recordings, results, strict=True)
    return sum((text_errors(recording, result["text"]) for recording, result in pairs), TextErrors())


def bare(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))


def word_count(text: str) -> int:
    """Count the words before normalising, which would hide hallucinations in brackets."""
    return sum(1 for word in text.split() if bare(word))


def timed_words(result: Mapping[str, Any]) -> list[TimedWord]:
    """Return the words that have times: not a script's unspoken ones, nor those that a peer gave up on."""
    words = (word for segment in result["segments"] for word in segment.get("words", ()))
    return [word for word in words if "start" in word and word.get("spoken", True)]


def matching_places(found: Sequence[str], true: Sequence[str]) -> dict[int, int]:
    blocks = Levenshtein.opcodes(found, true).as_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}


def boundary_errors(recording: Recording, words: Sequence[TimedWord]) -> BoundaryErrors:
    """Score the words that match the reference.

    Without spaces the reference times each character, and a word is scored at its outer edges. An edge that
    the reference does not know is NaN there.
    """
    true = recording.words
    spellings = [units(bare(word["word"]), recording.language) for word in words]
    places = matching_places([unit for parts in spellings for unit in parts], [bare(w["word"]) for w in true])
    starts, ends, matched, extra, position = [], [], 0, 0, 0
    for word, parts in zip(words, spellings, strict=True):
        covered = [places[at] for at in range(position, position + len(parts)) if at in places]
        position += len(parts)
        if parts and len(covered) == len(parts):
            starts.append(word["start"] - true[covered[0]]["start"])
            ends.append(word["end"] - true[covered[-1]]["end"])
            matched += len(parts)
        elif parts:
            extra += 1
    known = (1000 * side[~np.isnan(side)] for side in map(np.array, (starts, ends)))
    return BoundaryErrors(*known, matched, len(true), extra)
