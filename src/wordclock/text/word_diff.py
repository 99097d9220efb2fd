"""Find which words of a text are still there after it has been edited."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import NamedTuple

from wordclock.options import Options
from wordclock.text.sentence_ends import ends_sentence
from wordclock.text.unicode_scripts import UNSPACED
from wordclock.text.words import has_letters, split_text, word_key

ANCHOR = 8  # words; a run this long is not shared by chance, as "the" is with any deleted sentence
LARGEST_SEARCH = 4_000_000  # old words times new words between two anchors, which difflib does in a second
UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")


class SharedRun(NamedTuple):
    """Words that both texts have: where they begin in each, and how many they are."""

    old: int
    new: int
    size: int


def split_like(words: Sequence[str], text: str, language: str) -> list[str]:
    """Split an edited text into words. Where it is unchanged, it is cut exactly as the old words were."""
    from rapidfuzz.distance import Levenshtein

    usual = set(accumulate(map(len, split_text(text, language, Options())), initial=0))
    cuts, kept = usual.copy(), set()
    flat, old = text.replace("\n", " "), "".join(words)
    blocks = Levenshtein.opcodes(old, flat, score_hint=64).as_matching_blocks()[::-1]
    for start, stop in pairwise(accumulate(map(len, words), initial=0)):
        while len(blocks) > 1 and blocks[-1].a + blocks[-1].size < stop:
            blocks.pop()
        block = blocks[-1]
        edges = start + block.b - block.a, stop + block.b - block.a
        if start >= block.a and all(
            edge in cuts or block.b < edge < block.b + block.size or _parts_unspaced(flat, edge)
            for edge in edges
        ):
            cuts.difference_update(range(*edges))
            cuts.update(edges)
            kept.add(edges)
    for edges in pairwise(sorted(cuts)):  # a mark that was added beside a word belongs to a word
        if edges not in kept and not has_letters(text[slice(*edges)]):
            cuts.difference_update([edge for edge in edges if edge not in usual][:1])
    return [text[start:stop] for start, stop in pairwise(sorted(cuts))]


def _parts_unspaced(text: str, place: int) -> bool:
    return UNSPACED_LETTER.match(text, place) is not None and text[place].isalpha()


def shared_runs(old: Sequence[str], new: Sequence[str]) -> list[SharedRun]:
    """Return the runs of words that are equal but for case and punctuation, then an empty one."""
    numbers: dict[str, int] = {}
    a, b = ([numbers.setdefault(word_key(word), len(numbers)) for word in words] for words in (old, new))
    runs = [SharedRun(0, 0, 0)]
    for run in _matches(a, b):
        last = runs[-1]
        if (last.old + last.size, last.new + last.size) == run[:2]:
            runs[-1] = last._replace(size=last.size + run.size)
        else:
            runs += _slid(runs.pop(), run, (a, b), (old, new))
    return [*(run for run in runs if run.size), SharedRun(len(a), len(b), 0)]


def _matches(a: list[int], b: list[int]) -> Iterator[SharedRun]:
    """Yield long runs by edit distance, which is quick, and between them the longest runs first."""
    from rapidfuzz.distance import Levenshtein

    blocks = [SharedRun(*block) for block in Levenshtein.opcodes(a, b, score_hint=64).as_matching_blocks()]
    i = j = 0
    short: list[SharedRun] = []
    for block in blocks:
        if 0 < block.size < ANCHOR:
            short.append(block)
            continue
        if (block.old - i) * (block.new - j) <= LARGEST_SEARCH:
            found = SequenceMatcher(None, a[i : block.old], b[j : block.new], False).get_matching_blocks()
            short = [SharedRun(i + each.a, j + each.b, each.size) for each in found if each.size]
        yield from (*short, block)
        i, j, short = block.old + block.size, block.new + block.size, []


def _slid(
    left: SharedRun,
    right: SharedRun,
    keys: tuple[list[int], list[int]],
    words: tuple[Sequence[str], Sequence[str]],
) -> list[SharedRun]:
    """Move a deletion or insertion along equal words, so that "The cat ran. The dog" loses a sentence."""
    gaps = [right[side] - left[side] - left.size for side in (0, 1)]
    if all(gaps):
        return [left, right]
    side = int(gaps[1] > 0)
    own, texts, other = keys[side], words[side], words[1 - side]
    first, stop, place = right[side] - gaps[side], right[side], right[1 - side]
    low = high = 0
    while -low < left.size and own[first + low - 1] == own[stop + low - 1]:
        low -= 1
    while high < right.size and own[first + high] == own[stop + high]:
        high += 1
    # For each shift: how many more words keep their very spelling, and how many edges are sentence ends.
    gains = (
        (texts[first + step].strip() == other[place + step].strip())
        - (texts[stop + step].strip() == other[place + step].strip())
        for step in range(low, high)
    )
    merits = {
        shift: (
            gain,
            sum(not edge or ends_sentence(texts[edge - 1]) for edge in (first + shift, stop + shift)),
        )
        for shift, gain in enumerate(accumulate(gains, initial=0), low)
    }
    shift = max(merits, key=lambda each: (merits[each], each))
    return [
        left._replace(size=left.size + shift),
        SharedRun(right.old + shift, right.new + shift, right.size - shift),
    ]
