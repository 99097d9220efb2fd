"""Search a batch of excerpts for the script's words that wait there, and time those that are said.

The recogniser proposes a run of words, and where it cannot, forced alignment does. Either is then timed,
and stays as far as the recogniser's evidence and the fit score together support it.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats, passes
from wordclock.options import Options
from wordclock.text.repeats import find_repeats
from wordclock.timing.aligners import force_align, with_classic_times
from wordclock.timing.forced.aligner import FEWEST_COPIES, UNANCHORED, text_fits
from wordclock.timing.script.gaps import Excerpt, Found
from wordclock.timing.script.matching import Script
from wordclock.timing.script.open_ended import words_held
from wordclock.timing.script.runs import best_prefix, best_run, with_fit
from wordclock.timing.script.scoring import Score, untimed, word_scores
from wordclock.timing.script.wording import echoes, spoken_length
from wordclock.transcript import Word, moved_word

FASTEST_SPEECH = 22  # letters a second
NEIGHBOURS = 3  # words to each side of a gap that are timed anew
LONGEST_GUESS = 200  # words
LONGEST_SENTENCE = 40  # words; in a longer one, guesses begin at a quarter of this apart
GUESSES_AT_ONCE = 3
PROMISING = 8.0  # the gain over silence that 97% of right sentences reach with tiny in a wrong language
IN_ORDER = 1.5  # a run that skips words needs this many times the evidence of one that does not
MOST_TRIMS = 3  # of one proposal


@dataclass(frozen=True, eq=False)
class ExcerptTask:
    excerpt: Excerpt
    samples: Floats  # within its bounds
    script: Script
    options: Options


class Guess(NamedTuple):
    """Words of the script that an excerpt may hold, with the recogniser's score for each."""

    slot: int
    places: range
    scores: list[Score]

    def part(self, places: range) -> "Guess":
        return Guess(self.slot, places, self.scores[places.start - self.places.start :][: len(places)])


class Said(NamedTuple):
    merit: float
    guess: Guess
    passage: Passage  # timed and scored, with the excerpt's context


@dataclass
class Realigner:
    """The tasks have a slot each in the batch. If any of them is not sure, a silent window follows."""

    recognizer: Recognizer
    batch: Encoded
    tasks: Sequence[ExcerptTask]
    with_fit_scores: Callable[[list[Passage]], list[Passage]]

    def run(self) -> dict[ExcerptTask, Found]:
        said = [*self._sure_words(), *self._likely_words()]
        passages = with_classic_times(self.recognizer, self.batch, [each.passage for each in said])
        return {
            self.tasks[passage.slot]: _found(self.tasks[passage.slot].excerpt, passage, each.guess.places)
            for each, passage in zip(said, passages, strict=True)
        }

    def _sure_words(self) -> list[Said]:
        sure = [(slot, task.excerpt.waiting) for slot, task in enumerate(self.tasks) if task.excerpt.is_sure]
        guesses = self._scored(sure, None)
        return [Said(0.0, *pair) for pair in zip(guesses, self._timed(guesses), strict=True)]

    def _likely_words(self) -> list[Said]:
        """Try a few guesses for every excerpt at a time, until one has evidence or none is left."""
        rounds = {slot: _guesses(task) for slot, task in enumerate(self.tasks) if not task.excerpt.is_sure}
        said: dict[int, Said] = {}
        while tries := [(slot, g) for slot, own in rounds.items() if slot not in said for g in next(own, ())]:
            guesses = self._scored(tries, len(self.tasks))
            said |= self._supported(self._by_text(guesses))
            said |= self._supported(self._by_sound([guess for guess in guesses if guess.slot not in said]))
        return list(said.values())

    def _by_text(self, guesses: Sequence[Guess]) -> list[Guess]:
        """Return each excerpt's best beginning of a guess by the recogniser's evidence, if it has any."""
        proposals, repeating = [], set()
        for guess in guesses:
            task, evidence = self.tasks[guess.slot], [score.evidence for score in guess.scores]
            run = best_prefix(task.script, task.excerpt, guess.places, evidence)
            if run.places:
                proposals.append((run.evidence, guess.part(run.places)))
            if find_repeats(task.script.words[run.places.start : run.places.stop], FEWEST_COPIES):
                repeating.add(guess.slot)  # a recogniser cannot count the copies of a phrase
        best = {guess.slot: guess for _, guess in sorted(proposals, key=lambda pair: self._merit(*pair))}
        return [guess for slot, guess in best.items() if slot not in repeating]

    def _merit(self, evidence: float, guess: Guess) -> float:
        return evidence * (IN_ORDER if self._is_next(guess) else 1)

    def _is_next(self, guess: Guess) -> bool:
        return guess.places.start == self.tasks[guess.slot].excerpt.waiting.start

    def _by_sound(self, guesses: Sequence[Guess]) -> list[Guess]:
        """Return as much of each promising guess as forced alignment finds room for."""
        proposals = []
        for guess in guesses:
            excerpt = self.tasks[guess.slot].excerpt
            if self._is_next(guess) or max(accumulate(score.gain for score in guess.scores)) > PROMISING:
                passage = self._passage(guess.slot, self._words(guess), after=False)
                seconds = excerpt.end - excerpt.bounds[0]
                count = words_held(self.recognizer, self.batch, passage, len(excerpt.before), seconds)
                proposals.append(guess.part(self._to_sentence_end(guess, count)))
        return proposals

    def _to_sentence_end(self, guess: Guess, count: int) -> range:
        """Return so many of a guess's words, or a few more if they end the last sentence of a gap."""
        task = self.tasks[guess.slot]
        rest = task.script.sentences(guess.places[count - 1 :])[0]
        is_nearly_whole = task.excerpt.is_last and len(rest) - 1 <= max(count // 3, 1)
        return range(guess.places.start, rest.stop) if is_nearly_whole else guess.places[:count]

    def _supported(self, proposals: list[Guess]) -> dict[int, Said]:
        """Trim each proposal until the sound supports all of it. Return the best one of each excerpt."""
        said: list[Said] = []
        for _ in range(1 + MOST_TRIMS):
            trimmed = []
            for guess, passage in zip(proposals, self._timed(proposals), strict=True):
                task = self.tasks[guess.slot]
                evidence = list(map(with_fit, guess.scores, passage.words[len(task.excerpt.before) :]))
                run = best_run(task.script, task.excerpt, guess.places, evidence)
                places = self._without_echoes(guess.part(run.places))
                if places == guess.places:
                    said.append(Said(self._merit(run.evidence, guess), guess, passage))
                elif places:
                    trimmed.append(guess.part(places))
            proposals = trimmed
        return {each.guess.slot: each for each in sorted(said, key=lambda each: each.merit)}

    def _without_echoes(self, guess: Guess) -> range:
        """Leave out the last sentences that repeat the words beside them and have no speech of their own."""
        task, places = self.tasks[guess.slot], guess.places
        before, after = ([word["word"] for word in own] for own in (task.excerpt.before, task.excerpt.after))
        while places:
            last = task.script.sentences(places)[-1]
            rest, words = range(places.start, last.start), task.script.words
            if not echoes(words[last.start : last.stop], [*before, *words[rest.start : rest.stop]], after):
                break
            texts = [self._passage(guess.slot, self._words(guess.part(each))) for each in (places, rest)]
            with_it, without = text_fits(self.recognizer.backend, self.batch, texts, [UNANCHORED] * 2)
            if with_it.path.total > without.path.total:
                break
            places = rest
        return places

    def _scored(self, tries: Sequence[tuple[int, range]], silent_slot: int | None) -> list[Guess]:
        passages = [
            self._passage(slot, [untimed(self.tasks[slot].script.as_recognized(place)) for place in places])
            for slot, places in tries
        ]
        scores = word_scores(self.recognizer, self.batch, passages, silent_slot)
        return [
            Guess(slot, places, own[len(self.tasks[slot].excerpt.before) :][: len(places)])
            for (slot, places), own in zip(tries, scores, strict=True)
        ]

    def _timed(self, guesses: Sequence[Guess]) -> list[Passage]:
        passages = [self._passage(guess.slot, self._words(guess)) for guess in guesses]
        return self.with_fit_scores(force_align(self.recognizer, self.batch, passages)) if passages else []

    def _words(self, guess: Guess) -> list[Word]:
        texts = map(self.tasks[guess.slot].script.as_recognized, guess.places)
        return [
            {**untimed(text), "probability": score.probability}
            for text, score in zip(texts, guess.scores, strict=True)
        ]

    def _passage(self, slot: int, words: list[Word], after: bool = True) -> Passage:
        excerpt = self.tasks[slot].excerpt
        text = excerpt.before + words + (excerpt.after if after else [])
        line = Line.of(text, 0.0, self.batch.seconds[slot], self.recognizer.tokenize)
        return Passage(slot, excerpt.language, self.tasks[slot].options, [line])


def _guesses(task: ExcerptTask) -> Iterator[Sequence[range]]:
    """Return, a few at a time, as many words as could be said from the start of each next sentence."""
    script, excerpt = task.script, task.excerpt
    room, guesses = FASTEST_SPEECH * (excerpt.end - excerpt.start + 1.5), []
    firsts = [
        first
        for sentence in script.sentences(excerpt.waiting)
        for first in (
            sentence[:: LONGEST_SENTENCE // 4] if len(sentence) > LONGEST_SENTENCE else sentence[:1]
        )
    ]
    for first in sorted({*firsts[: excerpt.reach], *firsts[-1:] * excerpt.is_last}):
        rest = range(first, excerpt.waiting.stop)[:LONGEST_GUESS]
        lengths = list(accumulate(spoken_length(script.words[index]) for index in rest))
        guesses.append(rest[: max(1, bisect_right(lengths, room))])
    return iter(passes(guesses, GUESSES_AT_ONCE))


def _found(excerpt: Excerpt, passage: Passage, places: range) -> Found:
    offset, first = excerpt.bounds[0], len(excerpt.before)
    timed = [moved_word(word, offset) for word in passage.words]
    stop = first + len(places)
    return Found(
        first=places.start,
        words=timed[first:stop],
        before=timed[:first][-NEIGHBOURS:],
        after=timed[stop:][:NEIGHBOURS],
    )
