"""Decide, from the two texts alone, where the script's words should replace what was recognized."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from wordclock.timing.script.matching import Kind, Stretch, runs
from wordclock.timing.script.wording import Wording, plain

LONGEST_SLIP = 40  # letters that the model may get wrong in a row, inside a sentence that it gets right
ALIKE = 0.6  # the share of their letters that two spellings of the same words have in common


class Verdict(Enum):
    AGREED = "agreed"  # the texts have the same letters
    MISRECOGNIZED = "misrecognized"  # the script's words were said, and the model wrote them otherwise
    DOUBTFUL = "doubtful"  # they may not have been said at all; the model must be asked
    UNSCRIPTED = "unscripted"  # speech that the script lacks


class Edit(NamedTuple):
    verdict: Verdict
    script: range
    recognized: range


def edits(script: Wording, recognized: Wording, stretches: list[Stretch]) -> Iterator[Edit]:
    """Yield an edit with a verdict for each part of the stretches, in order."""
    for whole, parts in runs(stretches):
        if whole.kind is Kind.SAME:
            yield from (Edit(Verdict.AGREED, part.script, part.recognized) for part in parts)
        elif whole.kind is Kind.APART or _equally_long(script, recognized, whole):
            yield Edit(_verdict(script, recognized, whole, whole), whole.script, whole.recognized)
        else:
            for part in _joined(parts):
                yield Edit(_verdict(script, recognized, part, whole), part.script, part.recognized)


def _joined(parts: list[Stretch]) -> list[Stretch]:
    """Join neighbouring script words that have no recognized counterpart, to be judged together."""
    joined = parts[:1]
    for part in parts[1:]:
        if not part.recognized and not joined[-1].recognized:
            joined[-1] = joined[-1]._replace(script=range(joined[-1].script.start, part.script.stop))
        else:
            joined.append(part)
    return joined


def _verdict(script: Wording, recognized: Wording, part: Stretch, whole: Stretch) -> Verdict:
    if not part.script:
        return Verdict.UNSCRIPTED
    if part.kind is Kind.APART or not _equally_long(script, recognized, part):
        return Verdict.DOUBTFUL
    if likeness(script, recognized, part) >= ALIKE:
        return Verdict.MISRECOGNIZED
    held_left = whole.recognized.start > 0 and not script.breaks[whole.script.start]
    held_right = whole.recognized.stop < len(recognized.words) and not script.breaks[whole.script.stop]
    is_slip = (held_left or held_right) and recognized.length(part.recognized) <= LONGEST_SLIP
    return Verdict.MISRECOGNIZED if is_slip else Verdict.DOUBTFUL


def _equally_long(script: Wording, recognized: Wording, stretch: Stretch) -> bool:
    if not stretch.script or not stretch.recognized or len(stretch.script) > 10 * len(stretch.recognized):
        return False
    shorter, longer = sorted([script.length(stretch.script), recognized.length(stretch.recognized)])
    has_numbers = script.has_digits(stretch.script) != recognized.has_digits(stretch.recognized)
    return longer <= (3 if has_numbers else 1.5) * shorter + 4


def likeness(script: Wording, recognized: Wording, stretch: Stretch) -> float:
    """Return the share of their letters that the two sides of a stretch have in common."""
    from rapidfuzz.distance import Indel

    given = "".join(plain(script.words[index]) for index in stretch.script)
    written = "".join(plain(recognized.words[index]) for index in stretch.recognized)
    return Indel.normalized_similarity(given, written)
