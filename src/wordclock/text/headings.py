"""The shape of a book's text: its headings, their Roman numerals, and lines that were only wrapped."""

import re
from collections.abc import Iterator
from itertools import pairwise

from wordclock.text.notes import Extent
from wordclock.text.unicode_scripts import SENTENCE_MARKS

DIVISION = (
    "chapter|part|book|volume|vol|section|act|scene|canto|stave|letter|psalm|sonnet|lesson|kapitel|teil|buch|akt"
    "|chapitre|partie|livre|tome|acte|capítulo|capitolo|parte|libro|livro|hoofdstuk|deel|rozdział|глава|часть|книга"
)
NUMBER_WORDS = (
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|[a-z]+ty(?:-[a-z]+)?)"
)
NUMBERED = rf"(?:(?:{DIVISION})\.? (?:\d+|[ivxlc]+|{NUMBER_WORDS})\b|第[\d一二三四五六七八九十百]+[章回节節])"
NUMBERED_HEADING = re.compile(rf"(?i){NUMBERED}(?:[.:]|\s*$|(?= [-–—])|(?<=[章回节節])(?=\s))")
ROMAN = re.compile(r"(\W*)(?=[IVXLC])(C{0,3}(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3}))(\W*)", re.IGNORECASE)
BEFORE_NUMERAL = re.compile(rf"(?i)\W*(?:{DIVISION}|war)\.?")
ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100}
ENDS_SENTENCE = re.compile(rf"[{SENTENCE_MARKS}]\W{{0,8}}$")
LONGEST_HEADING = 60  # characters
LONGEST_SENTENCE = 400  # characters, on average, in a text that is punctuated
FULL_LINE = 0.8  # of the page's width; proportional type leaves lines this uneven
NARROWEST_PAGE = 30  # characters


def in_digits(word: str, before: str, after: str) -> str:
    """Return a Roman numeral as digits, to be timed as a number in any language. Other words stay."""
    if not (match := ROMAN.fullmatch(word)):
        return word
    lead, numeral, marks = match.groups()
    stands_apart = bool(marks) or not after or after[0] in "\r\n"
    if BEFORE_NUMERAL.fullmatch(before):  # but not "the part I played" or "the book I."
        is_number = (len(numeral) > 1 and numeral.isupper()) or (stands_apart and not before.islower())
    else:
        opens_line = not before or "\n" in lead
        is_alone = after[:1] in "\r\n" and marks.strip() in ("", ".")
        is_number = numeral.isupper() and opens_line and (is_alone or (marks == "." and len(numeral) > 1))
    if not is_number:
        return word
    values = [ROMAN_VALUES[letter] for letter in numeral.upper()]
    return f"{lead}{sum(-own if own < later else own for own, later in pairwise([*values, 0]))}{marks}"


def wrapped_line_ends(text: str) -> set[int]:
    """Return the places of the line feeds that only keep a paragraph inside the page's width."""
    lines = list(re.finditer(r"^.*$", text, re.MULTILINE))
    lengths = sorted(len(line[0].rstrip()) for line in lines if line[0].strip())
    width = lengths[len(lengths) * 9 // 10] if lengths else 0
    full, continued = [], []
    for line, following in pairwise(lines):
        if (
            line[0].strip()
            and (words := following[0].split(maxsplit=1))
            and not ENDS_SENTENCE.search(line[0][-20:])
        ):
            own = line[0].rstrip()
            is_full = len(own) + 1 + len(words[0]) >= FULL_LINE * width or own.endswith("-")
            full += [line.end()] * is_full
            continued += [(line.end(), is_full)] * words[0].lstrip("\"'“‘(")[:1].islower()
    if width < NARROWEST_PAGE or 3 * sum(is_full for _, is_full in continued) <= 2 * len(continued):
        return set()  # verse, lyrics, or lines that somebody chose
    return {*full, *(end for end, _ in continued)}


def find_headings(text: str, wraps: set[int]) -> Iterator[Extent]:
    """Yield the titles and chapter headings."""
    lines = list(re.finditer(r"^[^\S\n]*(.*)$", text, re.MULTILINE))
    texts = ["", *(line[1].rstrip() for line in lines), ""]
    is_prose = len(re.findall(f"[{SENTENCE_MARKS}]", text)) * LONGEST_SENTENCE > len(text)
    shouts, is_heading = text.isupper(), False
    for line, before, own, following in zip(lines, texts, texts[1:], texts[2:], strict=False):
        is_opening = not before or is_heading
        numbered = NUMBERED_HEADING.match(own)
        is_whole = bool(numbered and numbered.end() == len(own) and own[0].isupper())
        if not (is_opening or is_whole or ENDS_SENTENCE.search(before[-20:])):
            numbered = None
        is_heading = False
        if own and len(own) <= LONGEST_HEADING and own[-1] not in ',!?"”':
            is_capitals = own.isupper() and not shouts
            is_title = is_prose and _is_title(own, following, line.end() in wraps, is_first=not line.start())
            is_heading = bool(numbered and line.end() not in wraps) or (
                is_opening and (is_capitals or is_title)
            )
        if is_heading or numbered:
            yield line.start(1), line.start(1) + (numbered.end() if numbered and not is_heading else len(own))


def _is_title(line: str, following: str, is_wrapped: bool, is_first: bool) -> bool:
    """Return whether a short line that opens a paragraph of prose is its title."""
    if not line[-1].isalnum() or line[0].islower():
        return False
    is_shorter = len(following) > 1.5 * len(line)
    stands_out = _is_title_case(line) or (is_first and not is_wrapped and not following[:1].islower())
    return not following or (stands_out and (is_shorter or NUMBERED_HEADING.match(following) is not None))


def _is_title_case(line: str) -> bool:
    words = [word for word in line.split() if len(word) > 3]
    return len(line.split()) > 1 and bool(words) and all(word[0].isupper() for word in words)
