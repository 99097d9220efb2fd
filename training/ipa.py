"""The aligner's nearest phones to ARPAbet and to eSpeak NG's phonetic letters."""

import re
import unicodedata

from wordclock.timing.forced.phones import PHONES

_ARPABET = """
    AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH
"""
FROM_ARPABET = dict(zip(_ARPABET.split(), PHONES[1:], strict=False))

# A phone, and the other signs that stand for it.
_TABLE = """
    ɑ ɒ | a ä | ʌ ə ɐ ɤ ɘ ɜ | ɝ ɚ | ɪ ᵻ | oʊ əʊ | y ʏ ʉ | ø œ ɵ ɶ | ɨ ɯ | ɑ̃ ã ɐ̃ ʌ̃ ə̃ | ɛ̃ ẽ œ̃ | ɔ̃ õ | b β ɓ
    | tʃ ʈʂ tʂ | tɕ c | d ɖ ɗ | f ɸ | ɡ g ɣ ɢ | h ɦ ħ | x χ | dʒ dʑ ɟ | k q | l ɫ ɭ ʎ ɬ | m ɱ | n ɳ | ɹ ɻ
    | r ɾ ɽ | ʁ ʀ | ʃ ʂ | ɕ ç | t ʈ | v ʋ | w ɥ | j ʝ | ʒ ʐ ʑ
"""
# Where eSpeak NG uses a sign in a way of its own. A dash means no phone.
_BY_LANGUAGE = {
    "en": "ɝ ɜ | d ɾ | t ʔ | ɛ e | oʊ o | æ a",
    "da": "ɛ ε",
    "de": "ʁ r ɾ | a ɑ | ɔɪ ɔø | ʊ ??",
    "el": "k c | ɡ ɟ",
    "es": "j ʎ",
    "is": "k c",
    "ko": "a ɐ",
    "pt": "ɪ y | - ə",
    "ru": "ɨ y | o ɵ | a ɑ",
    "tr": "k c | ɡ ɟ",
    "vi": "ɨ y | k c | - ɜ",
}


def _signs(table: str) -> dict[str, str]:
    rows = [unicodedata.normalize("NFD", row).split() for row in table.split("|")]
    return {sign: row[0] for row in rows for sign in row}


_NEAREST = {phone: phone for phone in PHONES[1:]} | _signs(_TABLE)
_OWN = {language: _NEAREST | _signs(table) for language, table in _BY_LANGUAGE.items()}
_SIGNS = re.compile("|".join(map(re.escape, sorted(set().union(*_OWN.values()), key=len, reverse=True))))


def nearest_phones(ipa: str, language: str) -> list[str]:
    nearest = _OWN.get(language, _NEAREST)
    signs = _SIGNS.findall(unicodedata.normalize("NFD", ipa))
    if language == "en":
        signs = [part for sign in signs for part in (sign if sign == "ts" else [sign])]
    return [nearest[sign] for sign in signs if nearest.get(sign, "-") != "-"]
