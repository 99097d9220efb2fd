"""How often a repeated phrase was said. A recogniser loses count, so the acoustic model counts instead."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Backend
from wordclock.text.repeats import Repeat
from wordclock.text.words import word_key
from wordclock.timing.forced.aligner import UNANCHORED, text_scores
from wordclock.transcript import Encode, Word
from wordclock.verify.fit import COLUMN

FASTEST = 30  # letters a second; brisk speech has 15
MANY_COPIES = 4  # a recogniser counts fewer well
POOR_FIT = 0.5  # a word's score
LONGEST_LONE_PHRASE = 6  # words
SHORTEST_COPY = 0.25  # seconds
# See `text_scores`. The usual gain leaves a misspelled chant out; from 2.5, other speech passes for copies.
LONE_COPY_GAIN = 1.5
MOST_COPIES = 100  # in a window


def recounted(
    recognizer: Recognizer, batch: Encoded, suspects: Sequence[tuple[Passage, Sequence[Repeat]]]
) -> list[Passage]:
    """Return each passage with its repeats as often as fits the sound best, or itself if they are right."""
    passages = [passage for passage, _ in suspects]
    repeats = [(place, repeat) for place, (_, own) in enumerate(suspects) for repeat in reversed(own)]
    counts: dict[tuple[int, Repeat], int] = {}
    for is_lone, gain in (False, UNANCHORED), (True, LONE_COPY_GAIN):
        some = [(place, repeat) for place, repeat in repeats if (repeat.copies == 1) == is_lone]
        found = _best_counts(recognizer.backend, batch, [(passages[at], repeat) for at, repeat in some], gain)
        counts.update(zip(some, found, strict=True))
    for (place, repeat), count in counts.items():
        if count != repeat.copies:
            places = _places(repeat, count, len(passages[place].words))
            passages[place] = _of_places(passages[place], places, recognizer.tokenize)
    return passages


def may_be_too_many(words: Sequence[Word], repeat: Repeat) -> bool:
    """Return whether a repeat is long or fits badly. Any other can only have too few copies."""
    scores = [word["score"] for word in words[repeat.first : repeat.stop]]
    return repeat.copies >= MANY_COPIES or min(scores) < POOR_FIT


def as_chant(
    passage: Passage, repeats: Sequence[Repeat], tokenize: Encode
) -> tuple[Passage, list[Repeat]] | None:
    """Return a passage's longest repeat by itself, in case its other words are that phrase, misheard."""
    repeat = max(repeats, key=lambda each: each.stop - each.first)
    places = range(repeat.first, repeat.stop)
    if repeat.copies < MANY_COPIES or len(places) == len(passage.words):
        return None
    return _of_places(passage, places, tokenize), [repeat._replace(first=0)]


def may_be_one_copy(passage: Passage) -> bool:
    """Return whether a text is a short phrase amid speech enough for many copies. turbo writes chants so."""
    words = passage.words
    if not 0 < len(words) <= LONGEST_LONE_PHRASE:
        return False
    written = sum(word["end"] - word["start"] for word in words)  # they may lie on different copies
    missed = sum(sound["end"] - sound["start"] for sound in passage.untranscribed)
    return missed >= MANY_COPIES * max(written, SHORTEST_COPY)


def is_chant(passage: Passage, period: int) -> bool:
    """Return whether a timed text has many copies, which mostly fit better than speech in general does."""
    assert passage.evidence is not None
    fits = passage.evidence[:, COLUMN["phone_fit"]]
    return len(fits) >= MANY_COPIES * period and bool(np.quantile(fits, 0.25) > 0)


def _best_counts(
    backend: Backend, batch: Encoded, suspects: Sequence[tuple[Passage, Repeat]], gain: float
) -> list[int]:
    """Try the counts up to one more than was written, and the larger ones only if that fits best."""
    limits = [_most_copies(each.words, repeat, batch.seconds[each.slot]) for each, repeat in suspects]
    fewest = [1 if may_be_too_many(passage.words, repeat) else repeat.copies for passage, repeat in suspects]
    scores, best = [dict[int, float]() for _ in suspects], [repeat.copies + 1 for _, repeat in suspects]
    for reach in 1, MOST_COPIES:
        tried = [
            (place, count)
            for place, (_, repeat) in enumerate(suspects)
            if best[place] > repeat.copies
            for count in range(fewest[place], min(repeat.copies + reach, limits[place]) + 1)
            if count not in scores[place]
        ]
        texts = [_bare_text(*suspects[place], count) for place, count in tried]
        for (place, count), score in zip(tried, text_scores(backend, batch, texts, gain), strict=True):
            scores[place][count] = score
        best = [max(own, key=own.__getitem__) for own in scores]
    return best


def _most_copies(words: Sequence[Word], repeat: Repeat, seconds: float) -> int:
    """Return how many copies have room between the words around them. Each count costs a search."""
    start = words[repeat.first - 1]["end"] if repeat.first else 0.0
    end = words[repeat.stop]["start"] if repeat.stop < len(words) else seconds
    length = max(sum(len(word_key(word["word"])) for word in words[repeat.first :][: repeat.period]), 3)
    return max(min(int((end - start) * FASTEST / length), MOST_COPIES), repeat.copies + 1)


def _places(repeat: Repeat, count: int, words: int) -> list[int]:
    """Return the places of the words that make up the text with so many copies.

    The first copy and the last stay, with their capitals and stops, and copies of the second fill in.
    """
    copies = [
        range(first, first + repeat.period) for first in range(repeat.first, repeat.stop, repeat.period)
    ]
    middle = [copies[min(place, max(len(copies) - 2, 1), len(copies) - 1)] for place in range(1, count - 1)]
    chosen = [copies[0], *middle, copies[-1]][:count]
    return [*range(repeat.first), *chain(*chosen), *range(repeat.stop, words)]


def _bare_text(passage: Passage, repeat: Repeat, count: int) -> Passage:
    """Return the words with so many copies as one line without tokens, which is enough to pronounce them."""
    words = passage.words
    return replace(passage, lines=[Line([], 0, 0, [words[at] for at in _places(repeat, count, len(words))])])


def _of_places(passage: Passage, places: Iterable[int], tokenize: Encode) -> Passage:
    """Return a passage of the words at these places, whose lines open where they did."""
    homes = [(word, line) for line in passage.lines for word in line.words]
    lines: list[Line] = []
    for word, home in (homes[place] for place in places):
        if word is home.words[0] or not lines:
            lines.append(Line([], home.start, home.end, []))
        lines[-1].words.append(word.copy())
    return replace(passage, lines=[Line.of(line.words, line.start, line.end, tokenize) for line in lines])
