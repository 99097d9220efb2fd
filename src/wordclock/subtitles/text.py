"""What layout needs to know about writing: clean text, graphemes, and scripts without spaces."""

import re
from functools import cache
from typing import Any

# Line breaks and control characters. No-break spaces are not here: they are part of a word.
BLANKS = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029\ufffe\uffff]+")
THAI = "\u0e00-\u0e7f"
KANA = "\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f"
HANGUL = "\u1100-\u11ff\uac00-\ud7af"
HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Also Lao, Tibetan, Burmese, Khmer, and CJK punctuation.
UNSPACED = f"{THAI}{KANA}{HAN}\u0e80-\u109f\u1780-\u17ff\u3000-\u303f\uff01-\uff65"
RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"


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
    """What stands between two words that came without their spacing."""
    return "" if uses(UNSPACED, before[-1:] + after[:1]) else " "


def graphemes(text: str) -> list[str]:
    import regex

    return regex.findall(r"\X", text)


@cache
def _phrase_parser(name: str) -> Any:
    import budoux

    return getattr(budoux, f"load_default_{name}_parser")()


def phrases(text: str, language: str) -> list[str]:
    """Chinese, Japanese or Thai text cut into phrases. Other text stays whole."""
    if uses(THAI, text):
        return _phrase_parser("thai").parse(text)
    if not uses(KANA + HAN, text):
        return [text]
    if language == "ja" or uses(KANA, text):
        return _phrase_parser("japanese").parse(text)
    # Whisper calls both kinds of Chinese "zh"; only simplified text fits the mainland's character set.
    simplified = "?" not in "".join(_any_of(HAN).findall(text)).encode("gb2312", "replace").decode("gb2312")
    return _phrase_parser("simplified_chinese" if simplified else "traditional_chinese").parse(text)
