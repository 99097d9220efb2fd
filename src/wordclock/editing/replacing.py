"""Find and replace whole words and phrases."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby
from unicodedata import normalize

import regex

from wordclock.editing.draft import Retyping, Token
from wordclock.terminal import log
from wordclock.text.sentence_ends import ends_sentence
from wordclock.text.unicode_scripts import SENTENCE_MARKS, UNSPACED

LETTER = rf"[^\W{UNSPACED}]"
# A match does not stop inside a word, a contraction or a number. It may stop before a possessive.
OPENING = rf"(?<!{LETTER})(?!(?<=\d[.,:])\d)(?!(?<={LETTER}['’])(?:s|t|d|m|ll|re|ve)\b)"
CLOSING = rf"(?!{LETTER}|(?<=\d)[.,:]\d|(?<=n)['’]t\b)"
ENCLOSING = ("()", "[]", '""', "“”", "«»")
TRAILING_MARKS = regex.compile(rf"[,;:、，{SENTENCE_MARKS}]*")

Swap = tuple[int, int, str]  # characters from and to, and what stands in their place


def replacement_edits(tokens: list[Token], replacements: Mapping[str, str]) -> list[Retyping]:
    """Return the edits that make all the replacements at once. The longest match at a place wins."""
    olds = sorted(replacements, key=len, reverse=True)
    pattern = regex.compile("|".join(f"({_pattern(old)})" for old in olds))
    counts, edits, offset = dict.fromkeys(replacements, 0), [], 0
    for _, turn in groupby(tokens, lambda token: token.speaker):
        texts = [token.text for token in turn]
        text, swaps = "".join(texts), []
        for match in pattern.finditer(text):
            old = olds[(match.lastindex or 1) - 1]
            new = replacements[old]
            if old[0].islower() and match[0][0].isupper():
                if not _opens_sentence(text, match.start()):
                    continue
                new = new[:1].upper() + new[1:] if new.partition(" ")[0].islower() else new
            counts[old] += 1
            swaps.append((*match.span(), new))
        for first, stop, typed in _by_words(texts, list(_tidied(text, swaps))):
            edits.append(Retyping(offset + first, offset + stop, typed))
        offset += len(texts)
    for old, count in counts.items():
        if count:
            log.info("replaced %r %s", old, "once" if count == 1 else f"{count} times")
        else:
            log.warning("replace: %r is not in the text as a whole word, in that case", old)
    return edits


def _pattern(old: str) -> str:
    """Match a phrase in either Unicode form, with either apostrophe, and with a capital if it has none."""
    spellings = {old, old[0].upper() + old[1:]} if old[0].islower() else {old}
    forms = {form for each in spellings for form in (normalize("NFC", each), normalize("NFD", each))}
    body = "|".join(regex.sub("['’]", "['’]", regex.escape(form)) for form in sorted(forms))
    opening, closing = (bool(regex.match(LETTER, edge)) for edge in (old[0], old[-1]))
    return f"{OPENING * opening}(?:{body}){CLOSING * closing}"


def _opens_sentence(text: str, place: int) -> bool:
    before = text[max(place - 20, 0) : place].rstrip(" \"'“‘«([¿¡-–—")
    return not before or ends_sentence(before)


def _tidied(text: str, swaps: list[Swap]) -> Iterator[Swap]:
    """Widen each deletion to its space and comma. A full stop and a sentence's capital stay."""
    done = 0
    while swaps:
        start, stop, new = swaps.pop(0)
        if new:
            yield start, (done := stop), new
            continue
        while swaps and not swaps[0][2] and not text[stop : swaps[0][0]].strip(" ,、，"):
            stop = swaps.pop(0)[1]
        if start > done and text[start - 1] + text[stop : stop + 1] in ENCLOSING:
            start, stop = start - 1, stop + 1
        limit = swaps[0][0] if swaps else len(text)
        marks = TRAILING_MARKS.findall(text[stop : min(stop + 5, limit)])[0]
        stop += len(marks)
        before = text[done:start]
        if _opens_sentence(text, start) and text[stop:limit].strip() and not ends_sentence(marks):
            following = limit - len(text[stop:limit].lstrip())
            new = text[following].upper() if text[start].isupper() else text[following]
            stop = following + 1
        elif ends_sentence(marks) and not _opens_sentence(text, start):
            start, new = done + len(before.rstrip(" ,;:、，")), marks
        elif before[-1:] in (pair[0] for pair in ENCLOSING) and text[stop:limit].startswith(" "):
            stop += 1
        elif not text[stop : stop + 1].isalnum():
            start = done + len(before.rstrip(" "))
        yield start, (done := stop), new


def _by_words(texts: list[str], swaps: list[Swap]) -> Iterator[Retyping]:
    """Yield an edit for the words that each swap touches. Swaps that touch the same word share one."""
    whole, edges = "".join(texts), list(accumulate(map(len, texts), initial=0))
    typed, first, position = "", 0, None
    for number, (start, end, new) in enumerate(swaps, 1):
        if position is None:
            first = bisect_right(edges, start) - 1
            typed, position = "", edges[first]
        typed, position, stop = typed + whole[position:start] + new, end, bisect_left(edges, end)
        if number == len(swaps) or swaps[number][0] >= edges[stop]:
            yield Retyping(first, stop, typed + whole[end : edges[stop]])
            position = None
