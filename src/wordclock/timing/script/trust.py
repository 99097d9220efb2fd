"""Which matches between a script and the first pass to believe. The others are left to the second pass."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from wordclock.timing.script.edits import ALIKE, likeness
from wordclock.timing.script.matching import Kind, Stretch
from wordclock.timing.script.wording import Wording, spoken_length

# A match's support is the number of its letters that both texts have, each times its word's fit score.
# The limits are loose, since the second pass finds a right match again. `benchmarks/scripts.py` checks them.
LEAST_SHARE = 0.4  # of a sentence's letters
SLIP = 10  # letters without support that even a short sentence may have
CHANCE = 16  # the support that unrelated texts can reach, with words such as "one of the"


def trusted(
    script: Wording, recognized: Wording, stretches: list[Stretch], scores: Sequence[float] = ()
) -> list[Stretch]:
    """Return the stretches, with those set apart that the sound does not support or that may be chance.

    `scores` are the recognized words' fit scores, once they are known.
    """
    weights = [spoken_length(word) * (scores[i] if scores else 1) for i, word in enumerate(recognized.words)]

    def agreement(part: Stretch) -> float:
        if part.kind is not Kind.NEAR:
            return part.kind is Kind.SAME
        return share if (share := likeness(script, recognized, part)) >= ALIKE else 0.0

    def support(parts: list[Stretch]) -> float:
        return sum(agreement(p) * sum(weights[p.recognized.start : p.recognized.stop]) for p in parts)

    def fits(sentence: list[Stretch]) -> bool:
        length = script.length(_script_words(sentence))
        return support(sentence) >= min(LEAST_SHARE * length, length - SLIP)

    def stands_alone(passage: list[Stretch]) -> bool:
        words, own = _script_words(passage), support(passage)
        is_whole = bool(script.breaks[words.start] and script.breaks[words.stop])
        return own >= CHANCE or (is_whole and own >= LEAST_SHARE * script.length(words))

    fitting = [
        part
        for passage in _passages(stretches)
        for sentence in _sentences(script, passage)
        for part in (sentence if fits(sentence) else _apart(sentence))
    ]
    return [part for own in _passages(fitting) for part in (own if stands_alone(own) else _apart(own))]


def _passages(stretches: list[Stretch]) -> Iterator[list[Stretch]]:
    """Cut the stretches wherever the two texts part or meet."""
    return (list(group) for _, group in groupby(stretches, lambda part: part.kind is Kind.APART))


def _sentences(script: Wording, passage: list[Stretch]) -> Iterator[list[Stretch]]:
    first = 0
    for place, part in enumerate(passage):
        if place and part.script and script.breaks[part.script.start]:
            yield passage[first:place]
            first = place
    yield passage[first:]


def _script_words(parts: list[Stretch]) -> range:
    return range(parts[0].script.start, parts[-1].script.stop)


def _apart(parts: list[Stretch]) -> list[Stretch]:
    return [part._replace(kind=Kind.APART) for part in parts]
