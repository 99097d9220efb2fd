"""Whether a text ends with the mark of a sentence or of a clause."""

import unicodedata

from wordclock.text.unicode_scripts import SENTENCE_MARKS

AFTER_MARK = " \"'”’»)]」』）"
# A full stop after one of these does not end a sentence.
TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "st", "sr", "sra", "mme", "vs", "gen", "sen", "rev"})


def ends_sentence(text: str) -> bool:
    bare = text.rstrip(AFTER_MARK)
    if bare.endswith("."):
        word = bare[:-1].rpartition(" ")[2]
        return not (word.istitle() and word.lower() in TITLES)
    return bool(bare) and bare[-1] in SENTENCE_MARKS


def ends_clause(text: str) -> bool:
    return unicodedata.category(text.rstrip()[-1:] or " ").startswith("P")
