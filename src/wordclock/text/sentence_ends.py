"""Whether a text ends with the mark of a sentence or of a clause."""

import re
import unicodedata

from wordclock.text.unicode_scripts import SENTENCE_MARKS

AFTER_MARK = " \"'”’“‘»«)]」』）*_\n"
# A full stop after one of these does not end a sentence.
TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "st", "sr", "sra", "mme", "vs", "gen", "sen", "rev"})
INITIALS = re.compile(r"\W*(?:[A-Z]\.|(?:\w\.){2,})$")


def ends_sentence(text: str) -> bool:
    bare = text.rstrip(AFTER_MARK)
    if bare.endswith("."):
        word = re.split(r"\W", bare[-8:-1])[-1]  # no title is longer
        return not (word.istitle() and word.lower() in TITLES)
    return bool(bare) and bare[-1] in SENTENCE_MARKS


def surely_ends_sentence(word: str) -> bool:
    """Return whether a word ends a sentence, and cannot be initials such as "J." or "U.S."."""
    return ends_sentence(word) and not INITIALS.match(word)


def may_be_abbreviation(word: str) -> bool:
    """Return whether a word is like "Mt." or "J.". So is "Bob.", and only what follows can tell."""
    word = word.strip()
    return len(word) <= len("Mrs.") and word[:1].isupper() and word.endswith(".")


def ends_clause(text: str) -> bool:
    return unicodedata.category(text.rstrip()[-1:] or " ").startswith("P")
