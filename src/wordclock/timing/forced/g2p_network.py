"""A network that reads the letters of many languages as phones, and lists of the words that it misreads."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from safetensors.numpy import load

from wordclock.backends.base import Array, Floats, Weights
from wordclock.timing.forced.phones import PAUSE, PHONES

LETTER_REACH = 4
CONTEXT_LETTERS = 2 * LETTER_REACH + 1
PHONES_PER_LETTER = 2  # x has two
Sound = tuple[int, int]  # which sound, and the place of the character that it comes from

# Common words that the sources read wrongly when they stand alone, most of them as the name of a letter.
_CORRECTIONS = {
    "cs": ["z z"],
    "el": ["η i"],
    "ja": ["私 ワタシ", "日本 ニホン", "一人 ヒトリ", "二人 フタリ", "明日 アシタ"],
    "mk": ["со s o"],
    "pt": ["é ɛ", "e i", "o ʊ"],
    "sk": ["z z"],
    "sl": ["vi v i"],
    "uk": ["їх j i x", "їм j i m"],
}
_CONTEXTS = np.arange(CONTEXT_LETTERS)


@cache
def g2p_weights() -> Weights:
    return load(files("wordclock.timing.forced").joinpath("g2p.safetensors").read_bytes())


def _text(name: str) -> str:
    return g2p_weights()[name].tobytes().decode() if name in g2p_weights() else ""


@cache
def alphabet(language: str) -> dict[str, int]:
    """Return the number of each letter, where 0 is a space. Empty if the network lacks the language."""
    return {letter: code for code, letter in enumerate(_text(f"{language}.alphabet"))}


@cache
def lexicon(language: str) -> dict[str, str]:
    """Return the phones of common words that the network misreads; for Japanese, the kana of kanji."""
    lines = [*_text(f"{language}.lexicon").splitlines(), *_CORRECTIONS.get(language, ())]
    return dict(line.split(" ", 1) for line in lines)


def folded(character: str) -> str:
    """Return the letters that the network sees for a character. A Korean syllable has two or three."""
    return unicodedata.normalize("NFD", character) if "가" <= character <= "힣" else character.casefold()


def phone_logits(weights: Mapping[str, Array], xp: Any, sums: Array) -> Array:
    """(..., letters, first layer) -> (..., letters * PHONES_PER_LETTER, phones), where PAUSE means none."""
    hidden = xp.clip(xp.clip(sums, 0, None) @ weights["hidden"], 0, None)
    return (hidden @ weights["phones"]).reshape(*sums.shape[:-2], -1, len(PHONES))


def read_letters(letters: str, language: str) -> Sequence[Sound]:
    """Return the phones of a word whose letters are all in the language's alphabet."""
    if listed := lexicon(language).get(letters):
        return spread(list(map(PHONES.index, listed.split())), len(letters))
    codes = np.array([alphabet(language)[each] for each in letters.center(len(letters) + 2 * LETTER_REACH)])
    sums = _first_layer(language)[_CONTEXTS, codes[np.arange(len(letters))[:, None] + _CONTEXTS]].sum(axis=1)
    phones = phone_logits(_later_layers(), np, sums).argmax(axis=1).tolist()
    return [
        (phone, slot // PHONES_PER_LETTER)
        for slot, phone in enumerate(phones)
        if phone != PAUSE and (slot == 0 or phone != phones[slot - 1])
    ]


def spread(sounds: Sequence[int], characters: int) -> list[Sound]:
    """Share sounds evenly among so many characters."""
    return [(sound, index * characters // len(sounds)) for index, sound in enumerate(sounds)]


@cache
def _first_layer(language: str) -> Floats:
    """Return what each letter adds at each place of a context: (places, letters, first layer)."""
    return g2p_weights()[f"{language}.letters"].astype(np.float32) @ g2p_weights()["first"].astype(np.float32)


@cache
def _later_layers() -> Weights:
    return {name: g2p_weights()[name].astype(np.float32) for name in ("hidden", "phones")}
