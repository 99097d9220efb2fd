"""The world's scripts as character classes, and phrases in those that are written without spaces."""

import re
from collections.abc import Callable
from functools import cache

# Each script's letters, marks and digits, without its punctuation.
KANA = "\u3041-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"
HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
THAI = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e50-\u0e59"
LAO = "\u0e81-\u0edf"
BURMESE = "\u1000-\u1049\u104c-\u109d"
KHMER = "\u1780-\u17d3\u17d7\u17dc-\u17e9"
UNSPACED = KANA + HAN + THAI + LAO + BURMESE + KHMER
HANGUL = "\u1100-\u11ff\uac00-\ud7af"
RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
SENTENCE_MARKS = ".?!…。？！｡؟।॥۔።។။"


@cache
def _any_of(script: str) -> re.Pattern[str]:
    return re.compile(f"[{script}]")


def uses(script: str, text: str) -> bool:
    return not text.isascii() and _any_of(script).search(text) is not None


def is_mostly(script: str, text: str) -> bool:
    return uses(script, text) and 2 * len(_any_of(script).findall(text)) > sum(map(str.isalpha, text))


@cache
def phrase_parser(model: str) -> Callable[[str], list[str]]:
    """Return BudouX's phrase splitter for japanese, simplified_chinese, traditional_chinese or thai."""
    try:
        import budoux
    except ImportError:  # a bare GPU image; a word is then a character
        return list
    return getattr(budoux, f"load_default_{model}_parser")().parse


def han_model(run: str, language: str) -> str:
    """Return the name of the phrase model for Chinese or Japanese text."""
    if language == "ja" or uses(KANA, run):
        return "japanese"
    # Each of these old encodings holds the characters of one way of writing Chinese.
    traditional = len(run.encode("big5", "ignore")) > len(run.encode("gb2312", "ignore"))
    return "traditional_chinese" if traditional else "simplified_chinese"
