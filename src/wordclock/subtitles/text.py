"""What layout needs to know about text: clean text, graphemes, and scripts without spaces."""

import re
from functools import cache

from wordclock.text import unicode_scripts
from wordclock.text.unicode_scripts import HAN, KANA, THAI, phrase_parser

# Line breaks and control characters. No-break spaces are not here: they are part of a word.
BLANKS = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ufffe\uffff]+")
# A line may also break beside these scripts' punctuation, and in Tibetan.
UNSPACED = unicode_scripts.UNSPACED + "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\uff01-\uff65"


def one_line(text: str) -> str:
    return BLANKS.sub(" ", text).strip()


@cache
def _any_of(script: str) -> re.Pattern[str]:
    return re.compile(f"[{script}]")


def uses(script: str, text: str) -> bool:
    return not text.isascii() and _any_of(script).search(text) is not None


def is_mostly(script: str, text: str) -> bool:
    return uses(script, text) and 2 * len(_any_of(script).findall(text)) > sum(map(str.isalpha, text))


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
    if not uses(KANA + HAN, text):
        return [text]
    if language == "ja" or uses(KANA, text):
        return phrase_parser("japanese")(text)
    # Whisper calls both kinds of Chinese "zh"; only simplified text fits the mainland's character set.
    simplified = "?" not in "".join(_any_of(HAN).findall(text)).encode("gb2312", "replace").decode("gb2312")
    return phrase_parser("simplified_chinese" if simplified else "traditional_chinese")(text)
