"""How each language writes its fillers: the sounds of hesitation, which are no words of the language."""

import re
from collections.abc import Sequence
from functools import cache

from wordclock.text.word_diff import word_key
from wordclock.transcript import Word

# For each language: how a held vowel and one that closes in a hum are written, and then its other fillers.
# Words that hesitate but also mean something ("like", "este", "ну", "あの", "那个") are left out, and so are
# those that are spelled like a real word: German and Portuguese "um", Dutch and Danish "er", Czech "ee".
_SPELLINGS = """
    en uh um er erm | de äh ähm öh öhm | fr euh hum heu euhm | es eh em | ca eh ehm | it eh ehm uhm
    | pt ãh hum ahn hã éh | nl eh ehm uh um euh | sv eh ehm öh öhm | da øh øhm æh æhm | no eh ehm øh øhm
    | nn eh ehm øh øhm | fi öö ööm ää | et ee ehm | pl yyy ehm eee | cs eh ehm | sk eh ehm | hu öö ööm őő
    | ro ăă ăăm îî | tr ıı ımm eee | el εε εμ | ru э-э эм э | uk е-е ем | bg ъъ ъм | he אהה אממ
    | ar آآ إمم اممم | id eh em | ja えー んー えーと えーっと えっと ええと うーん あー
    | zh 呃 嗯 | yue 呃 嗯 | ko 어 음 | th เอ่อ อืม | vi ờ ừm
"""
SPELLINGS = {row.split()[0]: row.split()[1:] for row in _SPELLINGS.split("|")}
DEFAULT = ["uh", "uhm"]
ANYWHERE = ("uhm", "ehm", "umm", "uhh", "hm", "mm", "хм", "мм")  # these are words in no language
UNITS = ("mm", "мм", "hm", "em")
REPLY = re.compile(r"(?i)\b(?:uh[ -](?:huh|oh)|uh-uh|m+[ -]h+m+|m+-m+)\b")
LONGEST_SPELLING = 16  # letters


def written_fillers(language: str) -> list[str]:
    """Return how the language writes "uh" and "um"."""
    return SPELLINGS.get(language, DEFAULT)[:2]


@cache
def _pattern(language: str) -> re.Pattern[str]:
    """Any letter may be drawn out, as in "uuum". English "err" and "e'er" are words."""
    keys = map(word_key, [*SPELLINGS.get(language, DEFAULT), *ANYWHERE])
    return re.compile(
        "(?!err$|eer$)(?:" + "|".join("".join(f"{letter}+" for letter in key) for key in keys) + ")"
    )


def filler_flags(texts: Sequence[str], language: str) -> list[bool]:
    """Return which of some words in a row are fillers."""
    pattern, padded, has_case = _pattern(language), ["", *texts, ""], not "".join(texts).isupper()
    return [
        len(key := word_key(text)) <= LONGEST_SPELLING
        and pattern.fullmatch(key) is not None
        and not (has_case and len(key) > 1 and text.isupper())  # a short form, such as ER
        and not _means_something(before, text, after)
        for before, text, after in zip(padded, texts, padded[2:], strict=False)
    ]


def _means_something(before: str, text: str, after: str) -> bool:
    """Return whether a filler's spelling is a question, a unit, or part of a reply such as "uh huh"."""
    is_unit = word_key(text) in UNITS and before[-1:].isdigit()
    phrase = before + text + after
    starts = len(before) + len(text) - len(text.lstrip())
    return "?" in text or is_unit or any(m.start() <= starts < m.end() for m in REPLY.finditer(phrase))


def mark_fillers(words: Sequence[Word], language: str) -> None:
    for word, is_filler in zip(words, filler_flags([word["word"] for word in words], language), strict=True):
        if is_filler and word.get("spoken", True):
            word["filler"] = True
