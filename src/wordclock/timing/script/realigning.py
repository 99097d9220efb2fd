"""Listen again where the script and the first hearing still differ: at window edges and in hard passages."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from wordclock.asr.passage import Passage
from wordclock.asr.whisper.model import Batch, Whisper
from wordclock.backends.base import Floats
from wordclock.options import Options
from wordclock.timing.aligners import time_words
from wordclock.timing.script.edits import Edit, Verdict
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.scoring import FIRST_SURPRISE, Score, line_of, untimed, word_scores
from wordclock.timing.script.wording import spoken_length
from wordclock.transcript import SAMPLE_RATE, Transcript, Word

LONGEST_GAP = 20.0  # seconds recognized at once; the rest of a window is context
CONTEXT = 6.0  # before the gap; after it, half as much
MARGIN = 0.25
EMPTY_ROOM = 1.5  # in a shorter pause with no voice in it, nothing was missed
FASTEST_SPEECH = 22  # letters a second
HOPELESS_FALL = 18.0  # a fall in the evidence
NEIGHBOURS = 3  # words to each side of a gap that are timed anew
PATIENCE = 3.0  # windows of speech in a row that may fail before the rest is taken to be another text
LATER_PATIENCE = 15  # the same, once some of the gap was found
FIRST_REACH, LATER_REACH = 3, 15  # sentences at which a window may begin, before and after that
CONTEXT_WORDS = 20
LONGEST_GUESS = 200  # words
GUESSES_AT_ONCE = 3


@dataclass
class Excerpt:
    """A stretch of a gap, with the recognized words in it and around it."""

    start: float
    end: float
    before: list[Word]
    inside: range
    after: list[Word]
    is_last: bool


@dataclass
class Rehearing:
    whisper: Whisper
    options: Options
    placement: Placement
    transcript: Transcript
    samples: Callable[[float, float], Floats]  # between two times; asked for in order
    has_voice: Callable[[float, float], bool]  # likewise

    def run(self) -> None:
        for edit in self.placement.open_edits():
            recognized = self.placement.recognized
            start = recognized[edit.recognized.start - 1]["end"] if edit.recognized.start else 0.0
            end = (
                recognized[edit.recognized.stop]["start"]
                if edit.recognized.stop < len(recognized)
                else self.transcript["duration"]
            )
            voiced = (
                start < span["end"] and span["start"] < end for span in self.transcript["untranscribed"]
            )
            # Half a sentence is seldom left unsaid, and its neighbours may have taken its time.
            is_torn = not all(
                self.placement.script.breaks[edge] for edge in (edit.script.start, edit.script.stop)
            )
            if edit.recognized or is_torn or end - start > EMPTY_ROOM or any(voiced):
                self._walk(edit, start, end)

    def _walk(self, edit: Edit, start: float, end: float) -> None:
        """Through a gap of any length. Each window takes as much of the script as it holds."""
        waiting, inside, patience = edit.script, edit.recognized, PATIENCE
        while waiting and patience > 0:
            excerpt = self._excerpt(start, end, inside, inside.start == edit.recognized.start)
            is_sure = edit.verdict is Verdict.MISHEARD and excerpt.is_last
            reach = FIRST_REACH if waiting == edit.script else LATER_REACH
            # Over an interlude of music, a few words of any script can be likelier than over silence.
            is_recognized = excerpt.inside or excerpt.is_last or self.has_voice(excerpt.start, excerpt.end)
            taken = self._hear(excerpt, waiting, is_sure, reach) if is_recognized else range(0)
            if excerpt.is_last:
                return
            patience = LATER_PATIENCE if taken else patience - (1 if excerpt.inside else 0.25)
            waiting = range(taken.stop if taken else waiting.start, waiting.stop)
            start, inside = excerpt.end, range(excerpt.inside.stop, inside.stop)

    def _excerpt(self, start: float, end: float, inside: range, is_first: bool) -> Excerpt:
        recognized, after = self.placement.recognized, []
        before = [
            w
            for w in recognized[max(0, inside.start - CONTEXT_WORDS) : inside.start]
            if w["start"] > start - CONTEXT
        ]
        if is_last := end - start <= LONGEST_GAP:
            after = [
                word
                for word in recognized[inside.stop : inside.stop + CONTEXT_WORDS]
                if word["end"] < end + CONTEXT / 2
            ]
        else:
            end = _pause_near(recognized[inside.start : inside.stop], start + LONGEST_GAP)
            inside = inside[: bisect_left(inside, end, key=lambda index: recognized[index]["end"])]
        return Excerpt(start, end, before if is_first else [], inside, after, is_last)

    def _hear(self, excerpt: Excerpt, waiting: range, is_sure: bool, reach: int) -> range:
        """Time those of the waiting words that are said in the excerpt, and return them."""
        start, end = self._bounds(excerpt)
        samples = self.samples(start, end)
        if not len(samples):
            return range(0)
        batch = self.whisper.encode([samples] if is_sure else [samples, np.zeros(SAMPLE_RATE, np.float32)])
        for guesses in [[waiting]] if is_sure else self._guesses(waiting, excerpt, reach):
            gain, taken, scores = self._best_guess(batch, guesses, waiting, excerpt, is_sure)
            if gain > 0:
                words = self._words(taken)
                for word, score in zip(words, scores, strict=False):
                    word["probability"] = score.probability
                self._time(batch, excerpt, words, start, leads=taken.start == waiting.start)
                self.placement.found |= dict(zip(taken, words, strict=True))
                return taken
        return range(0)

    def _best_guess(
        self, batch: Batch, guesses: list[range], waiting: range, excerpt: Excerpt, is_sure: bool
    ) -> tuple[float, range, list[Score]]:
        """The evidence for it, the part of it that is said, and its words' scores."""
        passages = [self._passage(excerpt, self._words(guess), batch.seconds[0]) for guess in guesses]
        readings = word_scores(self.whisper, batch, passages, None if is_sure else 1)
        choices = []
        for guess, scores in zip(guesses, readings, strict=True):
            own = scores[len(excerpt.before) :][: len(guess)]
            gain, count = (1.0, len(guess)) if is_sure else self._best_prefix(guess, own, waiting, excerpt)
            choices.append((gain, guess[:count], own))
        return max(choices, key=lambda choice: choice[0])

    def _bounds(self, excerpt: Excerpt) -> tuple[float, float]:
        """Of the audio: a little beyond the context, but not into the next word."""
        recognized, start, end = self.placement.recognized, excerpt.start, excerpt.end
        if excerpt.before:
            outside = excerpt.inside.start - len(excerpt.before) - 1
            start = max(
                excerpt.before[0]["start"] - MARGIN, recognized[outside]["end"] if outside >= 0 else 0.0
            )
        if excerpt.after:
            outside = excerpt.inside.stop + len(excerpt.after)
            limit = recognized[outside]["start"] if outside < len(recognized) else self.transcript["duration"]
            end = min(excerpt.after[-1]["end"] + MARGIN, limit)
        return start, end

    def _guesses(self, waiting: range, excerpt: Excerpt, reach: int) -> Iterator[list[range]]:
        """A few at a time: as many words as could be said, from the start of each of the next sentences."""
        script, room = self.placement.script, FASTEST_SPEECH * (excerpt.end - excerpt.start + 1.5)
        sentences = script.sentences(waiting)
        guesses = []
        for first in sorted({each.start for each in sentences[:reach] + sentences[-1:] * excerpt.is_last}):
            rest = range(first, waiting.stop)[:LONGEST_GUESS]
            lengths = list(accumulate(spoken_length(script.words[index]) for index in rest))
            guesses.append(rest[: max(1, bisect_right(lengths, room))])
        return (guesses[first : first + GUESSES_AT_ONCE] for first in range(0, len(guesses), GUESSES_AT_ONCE))

    def _best_prefix(
        self, guess: range, scores: list[Score], waiting: range, excerpt: Excerpt
    ) -> tuple[float, int]:
        """The evidence for the likeliest number of words, and that number."""
        choices, peak = [(0.0, 0)], 0.0
        for count, gain in enumerate(accumulate(score.evidence for score in scores), 1):
            # What follows text that nobody says proves nothing: a repeat of it is likely to the model.
            if gain < (peak := max(peak, gain)) - HOPELESS_FALL:
                break
            stop = guess.start + count
            if guess[:count] == waiting and excerpt.inside:
                choices.append((gain + FIRST_SURPRISE, count))
            elif stop == waiting.stop or self.placement.script.breaks[stop]:
                choices.append((gain, count))
            elif not excerpt.is_last:  # a word or two of any text can be likely
                choices.append((gain - FIRST_SURPRISE, count))
        return max(choices)

    def _time(self, batch: Batch, excerpt: Excerpt, words: list[Word], offset: float, leads: bool) -> None:
        """Heard words that the script's cannot account for stay in the text, after them or before."""
        recognized = self.placement.recognized
        inside = excerpt.inside if leads else excerpt.inside[::-1]
        lengths = list(accumulate(spoken_length(recognized[index]["word"]) for index in inside))
        own = sum(spoken_length(word["word"]) for word in words)
        count = bisect_right(lengths, own + 2) if lengths and lengths[-1] > 2 * own + 10 else len(inside)
        self.placement.claimed.update(inside[:count])
        spare = [recognized[index].copy() for index in sorted(inside[count:])]
        passage = self._passage(excerpt, words + spare if leads else spare + words, batch.seconds[0])
        time_words(self.whisper, batch, [passage])
        for word in passage.words:
            word["start"], word["end"] = word["start"] + offset, word["end"] + offset
        # The neighbours may have held these words' time.
        before = list(zip(excerpt.before, passage.words, strict=False))[-NEIGHBOURS:]
        after = list(zip(excerpt.after[::-1], passage.words[::-1], strict=False))[-NEIGHBOURS:]
        for old, new in before + after:
            old["start"], old["end"] = new["start"], new["end"]

    def _words(self, places: range) -> list[Word]:
        return [untimed(self.placement.script.as_recognized(index)) for index in places]

    def _passage(self, excerpt: Excerpt, words: list[Word], seconds: float) -> Passage:
        before, after = ([word.copy() for word in context] for context in (excerpt.before, excerpt.after))
        sources = self.placement.sources[max(0, excerpt.inside.start - 1) :][:1]
        language = next((s["language"] for s in sources if "language" in s), self.transcript["language"])
        return Passage(
            0, language, self.options, [line_of(self.whisper, before + words + after, 0.0, seconds)]
        )


def _pause_near(words: list[Word], latest: float) -> float:
    """The middle of the longest pause in the ten seconds before this time."""
    edges = [
        (-float("inf"), -float("inf")),
        *((word["start"], word["end"]) for word in words),
        (latest, latest),
    ]
    pauses = [(max(end, latest - 10), min(start, latest)) for (_, end), (start, _) in pairwise(edges)]
    start, end = max(pauses, key=lambda pause: pause[1] - pause[0])
    return (start + end) / 2 if start <= end else latest
