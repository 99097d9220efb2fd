"""Put a new text on timed words, so that the words that it keeps have exactly their old times."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import cast

from wordclock.options import Options
from wordclock.text.word_diff import shared_runs
from wordclock.text.words import split_text, word_key
from wordclock.transcript import SHORTEST_WORD, Word, settle_times


def reworded(words: Sequence[Word], text: str) -> list[Word]:
    """Return the words of `text`. New ones share the time of those that they replace, or of a neighbour."""
    return reworded_parts(words, [text])[0]


def reworded_parts(words: Sequence[Word], parts: Sequence[str]) -> list[list[Word]]:
    """Do what `reworded` does, for a text in several parts such as segments. `words` must not be empty."""
    split = [split_text(part, "", Options()) for part in parts]
    texts, result = [text for part in split for text in part], []
    for old, new in _changes(words, texts):
        result += timed_like(words[old.start : old.stop], texts[new.start : new.stop])
    return [result[start:stop] for start, stop in pairwise(accumulate(map(len, split), initial=0))]


def _changes(words: Sequence[Word], texts: list[str]) -> list[tuple[range, range]]:
    """Return ranges of old and new words that stand for each other. Added words join a neighbour's."""
    runs = shared_runs([word["word"] for word in words], texts)
    pairs = [(run.old + step, run.new + step) for run in runs for step in range(run.size)]
    changes: list[tuple[range, range]] = []
    a = b = 0
    for i, j in [*pairs, (len(words), len(texts))]:
        if i > a:
            changes.append((range(a, i), range(b, j)))
            b = j
        elif j > b and changes:
            changes[-1] = changes[-1][0], range(changes[-1][1].start, j)
            b = j
        if i < len(words):
            changes.append((range(i, i + 1), range(b, j + 1)))
        a, b = i + 1, j + 1
    return changes


def timed_like(words: Sequence[Word], texts: list[str]) -> list[Word]:
    """Return the texts with the words' times: one for one if they are as many, else shared by length."""
    if len(words) == len(texts):
        return [_respelled(word, text) for word, text in zip(words, texts, strict=True)]
    return shared_out(words, texts)


def _respelled(word: Word, text: str) -> Word:
    return {**(word if word_key(text) == word_key(word["word"]) else _without_sound(word)), "word": text}


def _without_sound(word: Word) -> Word:
    """Return a word without the fields that hold only for what it says."""
    return cast(
        Word, {key: value for key, value in word.items() if key not in ("phones", "filler", "restored")}
    )


def shared_out(words: Sequence[Word], texts: list[str]) -> list[Word]:
    """Return the texts with the words' whole time, shared by length."""
    start, end = words[0]["start"], words[-1]["end"]
    totals = list(accumulate(map(len, texts), initial=0))
    edges = [start + (end - start) * total / max(totals[-1], 1) for total in totals]
    shared = [
        Word(**{**_without_sound(words[0]), "word": text, "start": first, "end": last})
        for text, first, last in zip(texts, edges, edges[1:], strict=False)
    ]
    if end - start > SHORTEST_WORD:
        settle_times(shared, start, end)
    return shared
