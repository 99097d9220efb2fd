"""What the lyrics alone say of a song's timing: how long each sound lasts, and where pauses may be."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from statistics import fmean, median

import numpy as np

from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats, Ints
from wordclock.media.mel import FRAME_RATE
from wordclock.options import Options
from wordclock.text.repeats import LONGEST_PHRASE
from wordclock.timing.forced.g2p import is_wordless, pronounce
from wordclock.timing.forced.phones import IS_CONSONANT, LOOSE_SOUNDS, PAUSE
from wordclock.timing.script.matching import Script
from wordclock.timing.script.scoring import untimed
from wordclock.timing.script.wording import plain
from wordclock.timing.song.sound import STEP
from wordclock.transcript import Word

RATE = FRAME_RATE / STEP  # steps a second
SongPath = dict[int, Ints]  # for each place in the script that is sung, the borders of its sounds' halves

# The constants are round values from broad optima over benchmarks/made_songs.py.
CONSONANT, SHORTEST_VOWEL, VOWEL, WORDLESS = 0.06, 0.08, 0.15, 1.0  # usual seconds
# The weights of the priors on the lengths. A wordless note's is firmer once its line has been timed.
CONSONANT_WEIGHT, VOWEL_WEIGHT, WORDLESS_WEIGHT, NOTE_WEIGHT = 6.0, 2.0, 1.5, 10.0
# How dear a pause is, beside one between two words of which nothing else is known.
AT_LINE_END, AT_PHRASE_END, WITHIN_LINE = 0.4, 0.6, 2.0
LONGEST_LINES = 15  # words on average, past which the text is not written in lines


@dataclass(frozen=True, eq=False)
class Lyrics:
    script: Script
    language: str
    options: Options
    found: dict[int, Word]  # by the earlier passes

    def passage(self, places: Sequence[int]) -> Passage:
        words = [untimed(self.script.as_recognized(place)) for place in places]
        return Passage(0, self.language, self.options, [Line([], 0.0, 0.0, words)])

    @cached_property
    def spellings(self) -> list[str]:
        return list(map(plain, self.script.words))

    @cached_property
    def is_wordless(self) -> list[bool]:
        """For each word, whether it is in a line such as "ooh ooh". A lone "oh" is a word like any other."""
        runs = [list(run) for _, run in groupby(map(is_wordless, self.script.words))]
        return [flag and len(run) > 1 for run in runs for flag in run]

    @cached_property
    def sounds(self) -> list[Ints]:
        sounds = by_word(pronounce(self.passage(range(len(self.spellings))), 0)[0])
        note = np.array([LOOSE_SOUNDS["*"]])
        return [note if flag else own for flag, (_, own) in zip(self.is_wordless, sounds, strict=True)]

    @cached_property
    def trust(self) -> dict[int, float]:
        """The fit scores of the words that were found. A recogniser finds a wordless line anywhere."""
        return {at: word.get("score", 1.0) for at, word in self.found.items() if not self.is_wordless[at]}

    @cached_property
    def pause_prices(self) -> Floats:
        """How dear a pause is before each word, and after the last."""
        words, breaks = self.script.words, np.array(self.script.breaks, bool)
        has_lines = len(words) <= LONGEST_LINES * (breaks.sum() - 1)
        prices, pairs = (
            np.full(len(breaks), WITHIN_LINE if has_lines else 1.0),
            Counter(pairwise(self.spellings)),
        )
        # Words that meet again elsewhere belong together, and a line is seldom one word long.
        is_repeated = np.array([pairs[pair] > 1 for pair in pairwise(self.spellings)], bool)
        prices[1:-1][is_repeated | breaks[:-2] | breaks[2:]] = WITHIN_LINE
        prices[[place for place, word in enumerate(words, 1) if not word[-1].isalnum()]] = AT_PHRASE_END
        for first, period, stop in _repeats(self.spellings):
            prices[first : stop + 1 : period] = AT_PHRASE_END
        prices[breaks | np.diff([False, *self.is_wordless, False])] = AT_LINE_END
        return prices

    def lengths(self, earlier: SongPath) -> list[Floats]:
        """Return the usual steps of each half of each word's sounds, with their weights: (halves, 2)."""
        lengths = self._usual_lengths.copy()
        for place, held in self._notes(earlier).items():
            lengths[place] = _lengths(self.sounds[place], held)
        return lengths

    @cached_property
    def _usual_lengths(self) -> list[Floats]:
        vowel, note = (self._vowel * RATE, VOWEL_WEIGHT), (WORDLESS * RATE, WORDLESS_WEIGHT)
        pairs = zip(self.sounds, self.is_wordless, strict=True)
        return [_lengths(sounds, note if is_note else vowel) for sounds, is_note in pairs]

    def _notes(self, earlier: SongPath) -> dict[int, tuple[float, float]]:
        """The notes of a wordless line are about equally long, which tells where each one ends."""
        runs = [list(run) for is_note, run in groupby(earlier, self.is_wordless.__getitem__) if is_note]
        means = (fmean(np.ptp(earlier[place]) for place in run) for run in runs)
        return {place: (mean, NOTE_WEIGHT) for run, mean in zip(runs, means, strict=True) for place in run}

    @cached_property
    def _vowel(self) -> float:
        """The usual seconds of a vowel in this song."""
        seconds = []
        for place, word in self.found.items():
            consonants = IS_CONSONANT[self.sounds[place]]
            held = word["end"] - word["start"] - CONSONANT * consonants.sum()
            seconds.append(held / max((~consonants).sum(), 1))
        return max(median(seconds), SHORTEST_VOWEL) if seconds else VOWEL


def by_word(sounds: Ints) -> list[tuple[slice, Ints]]:
    """Split a passage's sounds at its pauses. Return where each word's are, and them."""
    parts = [slice(before + 1, after) for before, after in pairwise(np.flatnonzero(sounds == PAUSE))]
    return [(part, sounds[part]) for part in parts]


def _lengths(sounds: Ints, held: tuple[float, float]) -> Floats:
    whole = np.where(IS_CONSONANT[sounds, None], (CONSONANT * RATE, CONSONANT_WEIGHT), held)
    return (whole / (2, 1)).repeat(2, axis=0).astype(np.float32)


def _repeats(words: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield the start, the length and the stop of each phrase that comes twice or more in a row."""
    for period in range(1, LONGEST_PHRASE + 1):
        first = 0
        for is_same, run in groupby(a == b for a, b in zip(words, words[period:], strict=False)):
            count = len(list(run))
            if is_same and count >= max(period, 2):
                yield first, period, first + period + count
            first += count
