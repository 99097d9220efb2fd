"""Which speech stands for which cue, and how far each match can be trusted."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from wordclock.text.sentence_ends import surely_ends_sentence
from wordclock.timing.retime.rhythm import PAUSE
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.wording import plain, spoken_length

CUE_SHARE = 0.4  # of a cue's letters must be found for it to stand on its own speech
CUE_LETTERS = 20  # or this many, as the rest may be a second language
LEAD = 0.8  # seconds before a cue's first word in which other speech may be a start that the cue leaves out
PHRASE = 4  # words that tell one cue's text from another's


class Speech(NamedTuple):
    """The words that were found for a cue."""

    start: float
    end: float
    opens: bool  # the cue's speech surely begins here; a condensed cue's may begin earlier
    whole: bool  # nothing else is said between them
    words: int
    unique: bool = True  # they are not also in speech or in cues that found no match


class SpeechFinder:
    def __init__(self, placement: Placement) -> None:
        self.placement, runs = placement, placement.unscripted()
        self.spare = sorted((word for run in runs for word in run), key=lambda word: word["start"])
        self.spare_starts = [word["start"] for word in self.spare]
        words = placement.script.words
        groups = groupby(range(len(words)), placement.found.__contains__)
        unmatched = ([words[place] for place in run] for is_found, run in groups if not is_found)
        self.spare_phrases = _phrases([*unmatched, *([word["word"] for word in run] for run in runs)])

    def speech(self, places: Sequence[int]) -> Speech | None:
        """Return what was found for the cue with these places in the script, if it is enough of the cue."""
        found, words = self.placement.found, self.placement.script.words
        said = [place for place in places if place in found]
        found_letters, letters = (
            sum(spoken_length(words[place]) for place in each) for each in (said, places)
        )
        if not said or found_letters < min(CUE_SHARE * letters, CUE_LETTERS):
            return None
        start, end = found[said[0]]["start"], found[said[-1]]["end"]
        first, stop = (bisect_left(self.spare_starts, time) for time in (start, end - 0.01))
        opens = said[0] == places[0] and not (first and self._may_open(first - 1, start))
        keys, size = [plain(words[place]) for place in said], min(PHRASE - 1, len(said))
        copies = [tuple(keys[at : at + size]) in self.spare_phrases for at in range(len(keys) - size + 1)]
        return Speech(
            start, end, opens, first == stop, len(said), not copies[0] and 3 * sum(copies) < len(copies)
        )

    def _may_open(self, index: int, start: float) -> bool:
        word = self.spare[index]
        return start - word["end"] < (PAUSE if surely_ends_sentence(word["word"]) else LEAD)


def _phrases(runs: Iterable[list[str]]) -> set[tuple[str, ...]]:
    keyed = (list(map(plain, run)) for run in runs)
    return {
        tuple(keys[first : first + size])
        for keys in keyed
        for first in range(len(keys))
        for size in range(1, PHRASE)
    }
