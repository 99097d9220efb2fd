"""Where text has spaces and may break: one clean line, graphemes, and phrases in scripts without spaces."""

import re

from wordclock.text import unicode_scripts
from wordclock.text.unicode_scripts import HAN, KANA, THAI, han_model, phrase_parser, uses

# Line breaks and control characters. No-break spaces are not here: they are part of a word.
BLANKS = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ufffe\uffff]+")
# A line may also break beside these scripts' punctuation, and in Tibetan.
UNSPACED = unicode_scripts.UNSPACED + "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\uff01-\uff65"


def one_line(text: str) -> str:
    return BLANKS.sub(" ", text).strip()


def space_between(before: str, after: str) -> str:
    """Return the space, if any, that belongs between two words that came without their spacing."""
    return "" if uses(UNSPACED, before[-1:] + after[:1]) else " "


def graphemes(text: str) -> list[str]:
    import regex

    return regex.findall(r"\X", text)


def phrases(text: str, language: str) -> list[str]:
    """Cut Chinese, Japanese or Thai text into phrases. Other text stays whole."""
    if uses(THAI, text):
        return phrase_parser("thai")(text)
    return phrase_parser(han_model(text, language))(text) if uses(KANA + HAN, text) else [text]
