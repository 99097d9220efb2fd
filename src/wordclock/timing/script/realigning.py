"""Search a batch of excerpts for the script's words that wait there, and time those that are said."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats, passes
from wordclock.options import Options
from wordclock.timing.aligners import time_words
from wordclock.timing.script.gaps import Excerpt, Found
from wordclock.timing.script.matching import Script
from wordclock.timing.script.scoring import FIRST_SURPRISE, Score, untimed, word_scores
from wordclock.timing.script.wording import spoken_length
from wordclock.transcript import Word

FASTEST_SPEECH = 22  # letters a second
HOPELESS_FALL = 18.0  # a fall in the evidence
NEIGHBOURS = 3  # words to each side of a gap that are timed anew
LONGEST_GUESS = 200  # words
GUESSES_AT_ONCE = 3


@dataclass(frozen=True, eq=False)
class ExcerptTask:
    excerpt: Excerpt
    samples: Floats  # within its bounds
    script: Script
    options: Options


Said = tuple[int, list[Word]]  # a place in the script, and its words from there on with their probabilities


@dataclass
class Realigner:
    """The tasks have a slot each in the batch. If any of them is not sure, a silent window follows."""

    recognizer: Recognizer
    batch: Encoded
    tasks: Sequence[ExcerptTask]

    def run(self) -> dict[ExcerptTask, Found]:
        said = self._sure_words() | self._likely_words()
        replaced = {slot: _replaced(self.tasks[slot].excerpt, *own) for slot, own in said.items()}
        passages = [self._with_spare_words(slot, *own, replaced[slot]) for slot, own in said.items()]
        return {
            self.tasks[p.slot]: _found(self.tasks[p.slot].excerpt, p.words, said[p.slot], replaced[p.slot])
            for p in time_words(self.recognizer, self.batch, passages)
        }

    def _sure_words(self) -> dict[int, Said]:
        sure = [(slot, task.excerpt.waiting) for slot, task in enumerate(self.tasks) if task.excerpt.is_sure]
        scores = self._scores(sure, None)
        return {slot: self._said(slot, guess, own) for (slot, guess), own in zip(sure, scores, strict=True)}

    def _likely_words(self) -> dict[int, Said]:
        """Try a few guesses for every excerpt at a time, until one has evidence or none is left."""
        rounds = {slot: _guesses(task) for slot, task in enumerate(self.tasks) if not task.excerpt.is_sure}
        said: dict[int, Said] = {}
        while tries := [(slot, g) for slot, own in rounds.items() if slot not in said for g in next(own, ())]:
            best: dict[int, float] = {}
            for (slot, guess), scores in zip(tries, self._scores(tries, len(self.tasks)), strict=True):
                gain, length = _best_prefix(self.tasks[slot], guess, scores)
                if gain > best.get(slot, 0.0):
                    best[slot], said[slot] = gain, self._said(slot, guess[:length], scores)
        return said

    def _scores(self, guesses: Sequence[tuple[int, range]], silent_slot: int | None) -> list[list[Score]]:
        passages = [self._passage(slot, self._words(slot, guess)) for slot, guess in guesses]
        scores = word_scores(self.recognizer, self.batch, passages, silent_slot)
        return [
            own[len(self.tasks[slot].excerpt.before) :][: len(guess)]
            for (slot, guess), own in zip(guesses, scores, strict=True)
        ]

    def _words(self, slot: int, places: range) -> list[Word]:
        return [untimed(self.tasks[slot].script.as_recognized(place)) for place in places]

    def _said(self, slot: int, places: range, scores: list[Score]) -> Said:
        words = zip(self._words(slot, places), scores, strict=False)
        return places.start, [{**word, "probability": score.probability} for word, score in words]

    def _with_spare_words(self, slot: int, first: int, words: list[Word], replaced: list[int]) -> Passage:
        """Keep the recognized words that the script's cannot account for, after them or before."""
        excerpt = self.tasks[slot].excerpt
        spare = [word for place, word in enumerate(excerpt.inside) if place not in replaced]
        return self._passage(slot, words + spare if first == excerpt.waiting.start else spare + words)

    def _passage(self, slot: int, words: list[Word]) -> Passage:
        excerpt = self.tasks[slot].excerpt
        text = excerpt.before + words + excerpt.after
        line = Line.of(text, 0.0, self.batch.seconds[slot], self.recognizer.tokenize)
        return Passage(slot, excerpt.language, self.tasks[slot].options, [line])


def _guesses(task: ExcerptTask) -> Iterator[Sequence[range]]:
    """Return, a few at a time, as many words as could be said from the start of each next sentence."""
    script, excerpt = task.script, task.excerpt
    room, sentences = FASTEST_SPEECH * (excerpt.end - excerpt.start + 1.5), script.sentences(excerpt.waiting)
    guesses = []
    for first in sorted(
        {each.start for each in sentences[: excerpt.reach] + sentences[-1:] * excerpt.is_last}
    ):
        rest = range(first, excerpt.waiting.stop)[:LONGEST_GUESS]
        lengths = list(accumulate(spoken_length(script.words[index]) for index in rest))
        guesses.append(rest[: max(1, bisect_right(lengths, room))])
    return iter(passes(guesses, GUESSES_AT_ONCE))


def _best_prefix(task: ExcerptTask, guess: range, scores: list[Score]) -> tuple[float, int]:
    """Return the evidence for the likeliest number of words, and that number."""
    excerpt, choices, peak = task.excerpt, [(0.0, 0)], 0.0
    for length, gain in enumerate(accumulate(score.evidence for score in scores), 1):
        # What follows text that nobody says proves nothing: a repeat of it is likely to the model.
        if gain < (peak := max(peak, gain)) - HOPELESS_FALL:
            break
        stop = guess.start + length
        if guess[:length] == excerpt.waiting and excerpt.inside:
            choices.append((gain + FIRST_SURPRISE, length))
        elif stop == excerpt.waiting.stop or task.script.breaks[stop]:
            choices.append((gain, length))
        elif not excerpt.is_last:  # a word or two of any text can be likely
            choices.append((gain - FIRST_SURPRISE, length))
    return max(choices)


def _replaced(excerpt: Excerpt, first: int, words: list[Word]) -> list[int]:
    """Return which recognized words the script's stand for: all, unless they are far more."""
    places = list(range(len(excerpt.inside)))[:: 1 if first == excerpt.waiting.start else -1]
    lengths = list(accumulate(spoken_length(excerpt.inside[place]["word"]) for place in places))
    own = sum(spoken_length(word["word"]) for word in words)
    return places[: bisect_right(lengths, own + 2)] if lengths and lengths[-1] > 2 * own + 10 else places


def _found(excerpt: Excerpt, timed: list[Word], said: Said, replaced: list[int]) -> Found:
    (first, words), offset = said, excerpt.bounds[0]
    timed = [{**word, "start": word["start"] + offset, "end": word["end"] + offset} for word in timed]
    before, after = len(excerpt.before), len(timed) - len(excerpt.after)
    own = timed[before:][: len(words)] if first == excerpt.waiting.start else timed[:after][-len(words) :]
    return Found(
        first=first,
        words=own,
        replaced=replaced,
        before=timed[:before][-NEIGHBOURS:],
        after=timed[after:][:NEIGHBOURS],
    )
