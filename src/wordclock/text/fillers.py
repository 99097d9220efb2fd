"""How each language writes its fillers: the sounds of hesitation, which are no words of the language."""

import re
from collections.abc import Sequence
from functools import cache

from wordclock.text.words import word_key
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
HUMS = dict.fromkeys(["en", "de", "fr", "es", "it", "pt", "nl"], "hmm")  # with no vowel before it
UNITS = ("mm", "мм", "hm", "em")
REPLY = re.compile(r"(?i)\b(?:uh[ -](?:huh|oh)|uh-uh|m+[ -]h+m+|m+-m+)\b")
LONGEST_SPELLING = 16  # letters


def written_filler(language: str, has_vowel: bool, has_hum: bool) -> str:
    """Return how the language writes "uh", "um" or "hmm"."""
    vowel, closed = SPELLINGS.get(language, DEFAULT)[:2]
    return HUMS.get(language, closed) if not has_vowel else closed if has_hum else vowel


@cache
def _pattern(language: str) -> re.Pattern[str]:
    """Match a language's fillers, also drawn out as "uuum". English "err" and "e'er" are words."""
    keys = map(word_key, [*SPELLINGS.get(language, DEFAULT), *ANYWHERE])
    return re.compile(
        "(?!err$|eer$)(?:" + "|".join("".join(f"{letter}+" for letter in key) for key in keys) + ")"
    )


def filler_flags(texts: Sequence[str], language: str) -> list[bool]:
    """Return which of some words in a row are fillers."""
    padded, has_case = ["", *texts, ""], not "".join(texts).isupper()
    return [
        _is_spelled_so(key := word_key(text), language)
        and not (has_case and len(key) > 1 and text.isupper())  # a short form, such as ER
        and not _means_something(before, text, after)
        for before, text, after in zip(padded, texts, padded[2:], strict=False)
    ]


def is_always_filler(text: str, language: str) -> bool:
    """Return whether a word is a filler after any other, even a number."""
    key = word_key(text)
    is_short_form = len(key) > 1 and text.isupper()
    return _is_spelled_so(key, language) and key not in UNITS and not is_short_form and not REPLY.search(text)


def _is_spelled_so(key: str, language: str) -> bool:
    return len(key) <= LONGEST_SPELLING and _pattern(language).fullmatch(key) is not None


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
