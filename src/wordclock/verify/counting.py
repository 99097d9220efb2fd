"""How often a repeated phrase was said. A recogniser loses count, so the acoustic model counts instead."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Array, Backend, Floats, Ints
from wordclock.text.repeats import Repeat
from wordclock.text.words import word_key
from wordclock.timing.forced.aligner import UNANCHORED, TextFit, text_fits
from wordclock.timing.forced.phones import PAUSE
from wordclock.transcript import Encode, Word

FASTEST = 30  # letters a second; brisk speech has 15
MANY_COPIES = 4  # a recogniser counts fewer well
POOR_FIT = 0.5  # a word's score
LONGEST_LONE_PHRASE = 6  # words
SHORTEST_COPY = 0.25  # seconds
MOST_COPIES = 100  # in a window
# These were chosen on chants of uneven pace, misspelled or not, with sentences or single words after them.
CHANT_GAIN = 2.5  # see `text_fits`; the usual one leaves a misspelled chant out
LEEWAY = 1.5  # by which a copy's phones may fit worse than the best copies' do
LONGEST_INTERRUPTION = 30  # frames of other speech within a chant


def recounted(
    recognizer: Recognizer, batch: Encoded, suspects: Sequence[tuple[Passage, Sequence[Repeat]]]
) -> list[Passage]:
    """Return each passage with its repeats as often as fits the sound best, or itself if they are right."""
    passages = [passage for passage, _ in suspects]
    repeats = [(place, repeat) for place, (_, own) in enumerate(suspects) for repeat in reversed(own)]
    counts = _counts(recognizer.backend, batch, [(passages[place], repeat) for place, repeat in repeats])
    for (place, repeat), count in zip(repeats, counts, strict=True):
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


def _counts(backend: Backend, batch: Encoded, suspects: Sequence[tuple[Passage, Repeat]]) -> list[int]:
    """Look for a chant first. What is none is counted warily, and a lone phrase stays alone."""
    counts = {at: 1 for at, (_, repeat) in enumerate(suspects) if repeat.copies == 1}
    chants = [at for at, (_, repeat) in enumerate(suspects) if not 1 < repeat.copies < MANY_COPIES]
    found = _best_counts(backend, batch, [suspects[at] for at in chants], CHANT_GAIN)
    for at, (count, fit) in zip(chants, found, strict=True):
        if (chanted := _true_copies(fit, suspects[at][1]._replace(copies=count))) >= MANY_COPIES:
            counts[at] = chanted
    rest = [at for at in range(len(suspects)) if at not in counts]
    found = _best_counts(backend, batch, [suspects[at] for at in rest], UNANCHORED)
    counts.update(zip(rest, (count for count, _ in found), strict=True))
    return [counts[at] for at in range(len(suspects))]


def _true_copies(fit: TextFit, repeat: Repeat) -> int:
    """Return the most copies in an unbroken run that fit alike. The path lays others on any speech."""
    path, in_word = fit.path, fit.path.anchor > 0
    pauses = np.flatnonzero(fit.sounds == PAUSE)[repeat.first : repeat.stop + 1 : repeat.period]
    starts, ends = path.entries[pauses[:-1] + 1], path.entries[pauses[1:]]

    def total(values: Array, firsts: Ints, stops: Ints) -> Floats:
        sums = np.append(0, np.cumsum(values))
        return sums[stops] - sums[firsts]

    fits = total(path.phone_fit * in_word, starts, ends) / np.maximum(total(in_word, starts, ends), 1)
    is_true = fits > max(np.sort(fits)[-2:].mean() - LEEWAY, 0)
    runs = np.cumsum([0, *(total(fit.speech > 0.5, ends[:-1], starts[1:]) > LONGEST_INTERRUPTION)])
    return int(np.bincount(runs, is_true).max())


def _best_counts(
    backend: Backend, batch: Encoded, suspects: Sequence[tuple[Passage, Repeat]], gain: float
) -> list[tuple[int, TextFit]]:
    """Try the counts up to one more than was written, and the larger ones only if that fits best."""
    limits = [_most_copies(each.words, repeat, batch.seconds[each.slot]) for each, repeat in suspects]
    fewest = [1 if may_be_too_many(passage.words, repeat) else repeat.copies for passage, repeat in suspects]
    fits, best = [dict[int, TextFit]() for _ in suspects], [repeat.copies + 1 for _, repeat in suspects]
    for reach in 1, MOST_COPIES:
        tried = [
            (place, count)
            for place, (_, repeat) in enumerate(suspects)
            if best[place] > repeat.copies
            for count in range(fewest[place], min(repeat.copies + reach, limits[place]) + 1)
            if count not in fits[place]
        ]
        texts = [_bare_text(*suspects[place], count) for place, count in tried]
        for (place, count), fit in zip(tried, text_fits(backend, batch, texts, gain), strict=True):
            fits[place][count] = fit
        best = [max(own.items(), key=lambda item: item[1].path.total)[0] for own in fits]
    return [(count, own[count]) for count, own in zip(best, fits, strict=True)]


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
