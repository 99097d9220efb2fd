"""Whether a text ends with the mark of a sentence or of a clause."""

import unicodedata

from wordclock.text.unicode_scripts import SENTENCE_MARKS

AFTER_MARK = " \"'”’»)]」』）"


def ends_sentence(text: str) -> bool:
    last = text.rstrip(AFTER_MARK)[-1:]
    return bool(last) and last in SENTENCE_MARKS


def ends_clause(text: str) -> bool:
    return unicodedata.category(text.rstrip()[-1:] or " ").startswith("P")
