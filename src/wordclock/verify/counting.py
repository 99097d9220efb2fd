"""How often a repeated phrase was said. A recogniser loses count, so the acoustic model counts instead."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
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
# The fit has one peak, so these are tried first, and then only the counts beside the best of them.
ROUGH_COUNTS = 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80


@dataclass
class Count:
    """The search for how often one phrase was said."""

    passage: Passage
    repeat: Repeat
    gain: float
    fits: dict[int, TextFit] = field(default_factory=dict)  # by the number of copies

    @property
    def best(self) -> int:
        return max(sorted(self.fits), key=lambda copies: self.fits[copies].path.total)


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
    """Count each as a chant if it may be one, and warily in case it is none. A lone phrase stays alone."""
    chants = {
        at: Count(*own, CHANT_GAIN) for at, own in enumerate(suspects) if not 1 < own[1].copies < MANY_COPIES
    }
    wary = {at: Count(*own, UNANCHORED) for at, own in enumerate(suspects) if own[1].copies > 1}
    _search(backend, batch, [*chants.values(), *wary.values()])
    counts = [wary[at].best if at in wary else 1 for at in range(len(suspects))]
    for at, chant in chants.items():
        chanted = _true_copies(chant.fits[chant.best], chant.repeat._replace(copies=chant.best))
        counts[at] = chanted if chanted >= MANY_COPIES else counts[at]
    return counts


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


def _search(backend: Backend, batch: Encoded, counts: Sequence[Count]) -> None:
    """Fit texts in rounds, until each best count has been compared with its neighbours."""
    while tries := [(each, copies) for each in counts for copies in _worth_trying(each, batch)]:
        texts = [_bare_text(each.passage, each.repeat, copies) for each, copies in tries]
        fits = text_fits(backend, batch, texts, [each.gain for each, _ in tries])
        for (each, copies), fit in zip(tries, fits, strict=True):
            each.fits[copies] = fit


def _worth_trying(count: Count, batch: Encoded) -> list[int]:
    """Try the counts up to one more than was written, and the larger ones only if that fits best."""
    passage, repeat, tried = count.passage, count.repeat, count.fits
    if not tried:
        fewer = range(repeat.copies) if may_be_too_many(passage.words, repeat) else ()
        return [*(copies for copies in ROUGH_COUNTS if copies in fewer), repeat.copies, repeat.copies + 1]
    best, most = count.best, _most_copies(passage.words, repeat, batch.seconds[passage.slot])
    if best == max(tried) and best < most:
        return [*(copies for copies in ROUGH_COUNTS if best < copies < most), most]
    below = max((copies for copies in tried if copies < best), default=best)
    above = min((copies for copies in tried if copies > best), default=best)
    return [copies for copies in range(below, above) if copies not in tried]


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
