"""G2P, from written words to sounds: English by a network, other languages loosely by their letters."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from wordclock.asr.base import Pronunciation
from wordclock.asr.passage import Passage
from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.acoustic_model import shipped_weights
from wordclock.timing.forced.phones import (
    PAUSE,
    PHONES,
    PHONES_PER_LETTER,
    UNKNOWN,
    letter_contexts,
    phone_logits,
)

# The English phones that a Latin letter may resemble in some language, the likeliest first.
_LOOSE_TABLE = """
    a ɑ æ ʌ aɪ aʊ | b b p v | c k s tʃ t θ | d d t ð | e ɛ eɪ ɪ ʌ i ɝ | f f v | g ɡ k dʒ ŋ h
    | h h k ʃ | i i ɪ j eɪ | j dʒ j ʒ h tʃ | k k ɡ | l l j | m m n | n n ŋ m | o oʊ ɔ ɑ u ʌ
    | p p b f | q k tʃ ʃ | r ɹ ɝ d h ʒ | s s z ʃ | t t d θ tʃ | u u ʊ w ʌ oʊ i | v v f b
    | w w v u | x ʃ s k h | y j i ɪ | z z s t θ dʒ | ch tʃ ʃ k h | sh ʃ s | zh dʒ ʒ tʃ | ng ŋ n
    | th t θ ð | ph f p | kh k h
"""
LOOSE = {row.split()[0]: [PHONES.index(name) for name in row.split()[1:]] for row in _LOOSE_TABLE.split("|")}
# A sound is a phone, UNKNOWN, or one of these.
READ_OUT = UNKNOWN + 1  # a digit, sign or initial, which may stand for whole words with pauses between
LOOSE_SOUNDS = {letters: READ_OUT + 1 + index for index, letters in enumerate(LOOSE)}
NEAREST_PHONE = np.array([*range(UNKNOWN + 1), UNKNOWN, *(phones[0] for phones in LOOSE.values())])

# Phones that accents, stress and misreading turn into each other, and the share of frames where they do.
_KIN = "ɑ æ ʌ ɔ aʊ aɪ ɛ ɝ eɪ ɪ i oʊ ɔɪ ʊ u | s z | t d | ʃ ʒ tʃ dʒ | m n ŋ | θ ð f v | k ɡ | p b"
_KIN_SHARE = 0.1

_SHORT_FORM = re.compile(r"\W*([A-Z]{2,5}s?|([A-Za-z]\.)+[A-Za-z]|(?i:[b-df-hj-np-tv-xz]{2,}|etc))\W*")
_SOUNDS = LOOSE_SOUNDS | {"?": UNKNOWN, "#": READ_OUT}
_LOOSE_LETTERS = re.compile("(" + "|".join(sorted(LOOSE, key=len, reverse=True)) + r")\1*|[?#]")
_ENGLISH = re.compile("([a-z][a-z']*)|[^a-z]")
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SAID_SIGNS = "%‰&#@°+=×÷"
_VOWELLESS = range(0x590, 0x1800)  # Hebrew, Arabic, the Indic scripts, Thai and more leave vowels unwritten
_HAN_FROM = 0x3400

LONGEST_WORD = 48  # characters: even at four tokens each, one word fits in half of a decoder
CLEAR = 0.55  # the clarity from which the acoustic model places English with little help
Sound = tuple[int, int]  # which sound, and the place of the character that it comes from


def pronounce(passage: Passage, clarity: float) -> tuple[Ints, list[Pronunciation]]:
    """Return the passage's sounds, with a PAUSE before, between and after its words, and each word's part."""
    clear = passage.language == "en" and clarity >= CLEAR
    texts = [word["word"] for word in passage.words]
    if "".join(texts).isupper():  # then capitals mark no short form
        texts = [text.lower() for text in texts]
    words = [_pronounced(text, passage.language, bool(clear)) for text in texts]
    return np.array([PAUSE, *(sound for own, _ in words for sound in own)]), [word for _, word in words]


@lru_cache(maxsize=20_000)
def _pronounced(word: str, language: str, clear: bool) -> tuple[tuple[int, ...], Pronunciation]:
    characters = said_characters(word)[:LONGEST_WORD] or "_"
    sounds, places = sounds_of("#" * len(characters) if is_short_form(word) else characters, language)
    text = " " * word[:1].isspace() + characters
    return (*sounds, PAUSE), Pronunciation(
        text, places, clear and max(sounds) < UNKNOWN and not characters.isdigit()
    )


def said_characters(word: str) -> str:
    """Return the letters, marks, digits, apostrophes and the signs that are read out, in lower case."""
    plain = unicodedata.normalize("NFC", word).lower().replace("’", "'")
    return "".join(filter(_is_said, plain)).strip("'")


def is_short_form(word: str) -> bool:
    """Return whether it is like FBI, U.S. or km, whose letters do not show how it is said."""
    return _SHORT_FORM.fullmatch(word) is not None


@lru_cache(maxsize=20_000)
def sounds_of(characters: str, language: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return at least one sound, and the place of the character that each comes from."""
    found = list(_english(characters) if language == "en" else _loose(characters, language))
    sounds, places = zip(*(found or [(UNKNOWN, 0)]), strict=True)
    return sounds, places


def likenesses() -> Floats:
    """Return how each sound is shared among the phones: (sounds, phones). UNKNOWN and READ_OUT have none."""
    shares = np.eye(len(NEAREST_PHONE), len(PHONES), dtype=np.float32)
    for letters, phones in LOOSE.items():
        weights = 1 / np.arange(2, len(phones) + 2)
        shares[LOOSE_SOUNDS[letters], phones] = weights / weights.sum()
    for group in _KIN.split("|"):
        kin = [PHONES.index(name) for name in group.split()]
        shares[:, kin] += _KIN_SHARE * (shares[:, kin].mean(axis=1, keepdims=True) - shares[:, kin])
    return shares


def _is_said(character: str) -> bool:
    kind = unicodedata.category(character)
    return kind[0] in "LMN" or kind == "Sc" or character in _SAID_SIGNS or character == "'"


def _english(characters: str) -> Iterator[Sound]:
    if re.fullmatch("[1-9]?[0-9]", characters):  # larger numbers are said in several ways
        tens, ones = divmod(int(characters), 10)
        names = [_SMALL[int(characters)]] if tens < 2 else [_TENS[tens - 2], *[_SMALL[ones]] * (ones > 0)]
        yield from ((sound, place) for place, name in enumerate(names) for sound, _ in _english(name))
        return
    for run in _ENGLISH.finditer(characters):
        if not run[1]:
            yield from ((sound, run.start()) for sound, _ in _loose(run[0], "en"))
            continue
        phones = phone_logits(shipped_weights(), np, letter_contexts(run[0])).argmax(axis=1).tolist()
        for slot, phone in enumerate(phones):
            if phone != PAUSE and (slot == 0 or phone != phones[slot - 1]):
                yield phone, run.start() + slot // PHONES_PER_LETTER


def _loose(characters: str, language: str) -> Iterator[Sound]:
    spellings = [_in_latin(character, language) for character in characters]
    places = [place for place, letters in enumerate(spellings) for _ in letters]
    latin = "".join(spellings)
    for match in _LOOSE_LETTERS.finditer(latin):
        yield _SOUNDS[match[1] or match[0]], places[match.start()]


def _in_latin(character: str, language: str) -> str:
    """Transliterate, with ? for a sound that the writing does not give away, and # for what is read out."""
    kind = unicodedata.category(character)
    if character == "'" or "a" <= character <= "z":
        return character
    if kind[0] not in "LM":
        return "#"
    if ord(character) >= _HAN_FROM and language in ("ja", "yue"):
        return "??"  # the transliteration would be Mandarin
    from anyascii import anyascii

    return anyascii(character).lower() + "?" * (kind == "Lo" and ord(character) in _VOWELLESS)
