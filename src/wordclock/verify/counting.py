"""How often a repeated phrase was said. A recogniser loses count, so the acoustic model counts instead."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Backend
from wordclock.text.repeats import Repeat, letters
from wordclock.timing.forced.aligner import text_scores
from wordclock.transcript import Encode, Word

FASTEST = 30  # letters a second; brisk speech has 15
MOST_COPIES = 100  # in a window
FEW_MORE = 3  # copies beyond those written, which are tried first


def recounted(
    recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage], repeats: Sequence[Sequence[Repeat]]
) -> list[Passage | None]:
    """Return each passage with its repeated phrases as often as fits the sound best, if that changes it."""
    suspects = [(place, repeat) for place, own in enumerate(repeats) for repeat in reversed(own)]
    results: list[Passage | None] = [None] * len(passages)
    counts = _best_counts(
        recognizer.backend, batch, [(passages[place], repeat) for place, repeat in suspects]
    )
    for (place, repeat), count in zip(suspects, counts, strict=True):
        if count != repeat.copies:
            results[place] = _with_copies(
                results[place] or passages[place], repeat, count, recognizer.tokenize
            )
    return results


def _best_counts(backend: Backend, batch: Encoded, suspects: Sequence[tuple[Passage, Repeat]]) -> list[int]:
    """Try the counts up to a few more than were written, and the larger ones only if more fit better."""
    limits = [_most_copies(each.words, repeat, batch.seconds[each.slot]) for each, repeat in suspects]
    scores, best = [list[float]() for _ in suspects], [repeat.copies + 1 for _, repeat in suspects]
    for reach in FEW_MORE, MOST_COPIES:
        tried = [
            (place, _bare_text(passage, repeat, count))
            for place, (passage, repeat) in enumerate(suspects)
            if best[place] > repeat.copies
            for count in range(len(scores[place]) + 1, min(repeat.copies + reach, limits[place]) + 1)
        ]
        for (place, _), score in zip(tried, text_scores(backend, batch, [t for _, t in tried]), strict=True):
            scores[place].append(score)
        best = [1 + own.index(max(own)) for own in scores]
    return best


def _most_copies(words: Sequence[Word], repeat: Repeat, seconds: float) -> int:
    """Return how many copies have room between the words around them. Each count costs a search."""
    start = words[repeat.first - 1]["end"] if repeat.first else 0.0
    end = words[repeat.stop]["start"] if repeat.stop < len(words) else seconds
    length = max(sum(len(letters(word["word"])) for word in words[repeat.first :][: repeat.period]), 3)
    return max(min(int((end - start) * FASTEST / length), MOST_COPIES), repeat.copies + 1)


def _places(repeat: Repeat, count: int, words: int) -> list[int]:
    """Return the places of the words that make up the text with so many copies.

    The first copy and the last stay, with their capitals and stops, and copies of the second fill in.
    """
    copies = [
        range(first, first + repeat.period) for first in range(repeat.first, repeat.stop, repeat.period)
    ]
    middle = [copies[min(place, max(len(copies) - 2, 1))] for place in range(1, count - 1)]
    chosen = [copies[0], *middle, copies[-1]][:count]
    return [*range(repeat.first), *chain(*chosen), *range(repeat.stop, words)]


def _bare_text(passage: Passage, repeat: Repeat, count: int) -> Passage:
    """Return the words with so many copies as one line without tokens, which is enough to pronounce them."""
    words = passage.words
    return replace(passage, lines=[Line([], 0, 0, [words[at] for at in _places(repeat, count, len(words))])])


def _with_copies(passage: Passage, repeat: Repeat, count: int, tokenize: Encode) -> Passage:
    homes = [(word, line) for line in passage.lines for word in line.words]
    lines: list[Line] = []
    for word, home in (homes[place] for place in _places(repeat, count, len(homes))):
        if word is home.words[0] or not lines:
            lines.append(Line([], home.start, home.end, []))
        lines[-1].words.append(word.copy())
    return replace(passage, lines=[Line.of(line.words, line.start, line.end, tokenize) for line in lines])
