"""The nearest English phones to eSpeak NG's phonetic letters."""

import re

_TABLE = """
    AA ɑ ɒ a ä | AE æ | AH ʌ ə ɐ ɤ ɘ | AO ɔ | AW aʊ | AY aɪ | EH ɛ e œ | ER ɜ ɚ ɝ | EY eɪ | IH ɪ ᵻ ɨ ʏ
    | IY i y | OW o oʊ əʊ ø | OY ɔɪ | UH ʊ ɵ | UW u ɯ ʉ | B b β | CH tʃ tɕ ʈʂ c | D d ɖ ɾ | DH ð | F f ɸ
    | G ɡ g ɣ | HH h x χ ɦ ħ | JH dʒ dʑ ɟ | K k q | L l ɫ ɭ ʎ | M m ɱ | N n ɲ ɳ | NG ŋ | P p | R ɹ r ʁ ɻ ʀ
    | S s | SH ʃ ʂ ɕ ç | T t ʈ ʔ | TH θ | V v ʋ | W w ɥ | Y j ʝ | Z z | ZH ʒ ʐ ʑ
"""
_NEAREST = {sign: row.split()[0] for row in _TABLE.split("|") for sign in row.split()[1:]}
_SIGNS = re.compile("|".join(sorted(_NEAREST, key=len, reverse=True)))


def nearest_phones(ipa: str) -> list[str]:
    return [_NEAREST[sign] for sign in _SIGNS.findall(ipa)]


ARPABET = ["-", *sorted(set(_NEAREST.values()))]  # in the order of `PHONES`
