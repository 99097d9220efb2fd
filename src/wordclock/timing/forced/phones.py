"""The phones that the precise aligner knows, and a network that reads English words as phones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wordclock.backends.base import Array, Ints

_ARPABET = """
    AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W Y Z ZH
"""
PHONES = ["-", *_ARPABET.split()]
PAUSE = 0
UNKNOWN = len(PHONES)  # some speech sound
HALVES = 2 * len(PHONES) - 1  # phone p's halves are the classes 2p - 1 and 2p; a pause has only class 0

LETTERS = " 'abcdefghijklmnopqrstuvwxyz"
LETTER_REACH = 4
PHONES_PER_LETTER = 2  # x has two


def letter_contexts(word: str) -> Ints:
    """Each letter among its neighbours, as rows of `g2p.letters`: (letters, 2 * LETTER_REACH + 1)."""
    codes = np.array([LETTERS.index(letter) for letter in word.center(len(word) + 2 * LETTER_REACH)])
    places = np.arange(2 * LETTER_REACH + 1)
    return codes[np.arange(len(word))[:, None] + places] + places * len(LETTERS)


def phone_logits(weights: Mapping[str, Array], xp: Any, contexts: Array) -> Array:
    """(..., letters, context) -> (..., letters * PHONES_PER_LETTER, phones), where PAUSE means none."""
    hidden = xp.clip(weights["g2p.letters"][contexts].sum(axis=-2), 0, None)
    hidden = xp.clip(hidden @ weights["g2p.hidden"], 0, None)
    return (hidden @ weights["g2p.phones"]).reshape(*contexts.shape[:-2], -1, len(PHONES))
