"""Split text, or decoded tokens, into written words that join back to it letter for letter."""

import codecs
import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, repeat
from typing import Protocol

from wordclock.options import Options
from wordclock.text.unicode_scripts import UNSPACED
from wordclock.text.unspaced import phrase_starts
from wordclock.transcript import Word

LETTER = rf"[^\W_{UNSPACED}]"
# These part two words even with no space beside them. Any other mark between letters is part of the word.
PARTING = "—―…\u200b、。《》「」『』【】〔〕〈〉・（），：；！？"
# A word without the punctuation around it, or a whole run of a script that has no spaces.
CORE = re.compile(
    rf"{LETTER}(?:(?:[^\s{UNSPACED}{PARTING}.-]|\.(?!\.)|-(?!-))*{LETTER})?|((?=\w)[{UNSPACED}]+)"
)
MARKS = re.compile(r"[\W_]")
SPACE = re.compile(r"\s+")
USUAL_GAPS = {" ", ", ", ". "}


class TokenBytes(Protocol):
    @property
    def token_bytes(self) -> Callable[[int], bytes]: ...


def split_text(text: str, language: str, options: Options) -> list[str]:
    """Return the written words, each with its punctuation and the space before it.

    A text with no letter or digit comes back whole: see `has_letters`.
    """
    cuts = [0]
    for (first, end), (start, _) in pairwise(_cores(text, language)):
        if text[end:start] in USUAL_GAPS:
            cuts.append(start - 1)
        elif not _is_one_word(text, first, end, start):
            cuts.append(end + _cut_in_gap(text, end, start, options))
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])] if text else []


def bare_word(text: str, keeping: str = "") -> str:
    """Return a written word without the spaces and punctuation around it."""
    marks = (char for char in text if char.isspace() or unicodedata.category(char)[0] == "P")
    return text.strip("".join(char for char in marks if char not in keeping))


@lru_cache(maxsize=1 << 14)
def word_key(word: str) -> str:
    """Return a word without its case and punctuation. Accents and vowel signs stay."""
    folded = unicodedata.normalize("NFC", word.casefold())
    return MARKS.sub(lambda mark: mark[0] * unicodedata.category(mark[0]).startswith("M"), folded)


def split_tokens(
    tokenizer: TokenBytes, tokens: Sequence[int], logprobs: Sequence[float], language: str, options: Options
) -> list[Word]:
    """Return the untimed words of text tokens. A word's probability is the mean of its tokens'."""
    pieces = token_texts(tokenizer, tokens)
    words = split_text("".join(pieces), language, options)
    probabilities = list(map(math.exp, logprobs))
    return [
        {
            "word": word,
            "start": 0.0,
            "end": 0.0,
            "probability": sum(probabilities[first:stop]) / (stop - first),
        }
        for word, (first, stop) in zip(words, token_spans(pieces, words), strict=True)
    ]


def has_letters(text: str) -> bool:
    """Return whether the text has a letter or a digit."""
    return CORE.search(text) is not None


def token_texts(tokenizer: TokenBytes, tokens: Sequence[int]) -> list[str]:
    """Return the text that each token adds. A character split over tokens comes with the last of them."""
    parts = list(map(tokenizer.token_bytes, tokens))
    if all(map(bytes.isascii, parts)):
        return list(map(bytes.decode, parts))
    return list(map(codecs.getincrementaldecoder("utf-8")("ignore").decode, parts))


def token_spans(pieces: Sequence[str], words: Sequence[str]) -> list[tuple[int, int]]:
    """Return each word's first token and the one after its last. Neighbours may share a token."""
    edges = list(accumulate(map(len, pieces), initial=0))
    places = list(accumulate(map(len, words), initial=0))
    stops = list(map(bisect_left, repeat(edges), places))
    firsts = map(min, stops, map(bisect_right, repeat(edges[1:]), places))
    return list(zip(firsts, stops[1:], strict=False))


def _cores(text: str, language: str) -> Iterator[tuple[int, int]]:
    for match in CORE.finditer(text):
        if match.lastindex:
            starts = [match.start() + place for place in phrase_starts(match[0], language)]
            yield from pairwise([*starts, match.end()])
        else:
            yield match.span()


def _is_one_word(text: str, first: int, end: int, start: int) -> bool:
    """Return whether two parts are a number and its counter (3人), its thousands, or a stranded mark."""
    gap, number = text[end:start], text[first].isdecimal() and text[end - 1].isdecimal()
    if number and (not gap or (gap in ("\xa0", "\u202f") and text[start].isdecimal())):
        return True
    return any(left.isspace() and unicodedata.category(right)[0] == "M" for left, right in pairwise(gap))


def _cut_in_gap(text: str, end: int, start: int, options: Options) -> int:
    """Return where the second of two words begins, in the marks and spaces between them."""
    gap = text[end:start]
    spaces = list(SPACE.finditer(gap))
    if not spaces:
        opening = (place for place in range(end, start) if _opens(text, place, options))
        return next(opening, start) - end
    if line_ends := [space for space in spaces if "\n" in space[0]]:
        return line_ends[-1].start()
    return next(
        (space for space in spaces[:-1] if _opens(text, end + space.end(), options)), spaces[-1]
    ).start()


def _opens(text: str, place: int, options: Options) -> bool:
    """Return whether the mark at this place belongs to the word after it."""
    mark = text[place]
    before, after = mark in options.prepend_punctuations, mark in options.append_punctuations
    if before and after:  # a straight quote opens when those on its line so far are paired
        return text[max(0, place - 500) : place].rpartition("\n")[2].count(mark) % 2 == 0
    if before or after:
        return before and (mark != "-" or text[place - 1].isspace())
    return mark in "¿¡" or unicodedata.category(mark) in ("Ps", "Pi")
