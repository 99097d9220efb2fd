"""The words in which a number is said."""

import re
from functools import cache
from typing import Any

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_IRREGULAR = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_ORDINAL = re.compile(r"([1-9]?[0-9])(st|nd|rd|th)")
_YEARS = range(1100, 2100)
_PLAIN_YEARS = "fr", "ja"  # whose speakers say a year like any number, whatever Unicode's rules offer


def number_words(digits: str, language: str) -> list[str]:
    """Return the words, or none for what is said in several ways: a code, or English from 100 on."""
    if not re.fullmatch("[1-9]?[0-9]" if language == "en" else "0|[1-9][0-9]{,3}|[1-9][0-9]{1,2}000", digits):
        return []
    number = int(digits)
    if language == "en":
        tens, ones = divmod(number, 10)
        return [_SMALL[number]] if tens < 2 else [_TENS[tens - 2], *[_SMALL[ones]] * (ones > 0)]
    if language == "zh" and number in _YEARS:  # digit by digit; the rules lose the zero of 2024
        return [word for digit in digits for word in number_words(digit, language)]
    if (speller := _speller(language)) is None:
        return []
    rules = (
        "spellout-numbering-year"
        if number in _YEARS and language not in _PLAIN_YEARS
        else "spellout-numbering"
    )
    text = speller.format_number(number, ruleset_names=[rules]).text
    return re.split(r"[\s,\u200b-]+", text.replace("\xad", "").replace("〇", "零").lower())


def ordinal_words(characters: str) -> list[str]:
    """Return the English words for what is like 21st, and none for anything else."""
    if not (found := _ORDINAL.fullmatch(characters)):
        return []
    *firsts, last = number_words(found[1], "en")
    return [*firsts, _IRREGULAR.get(last) or re.sub("y$", "ie", last) + "th"]


@cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
