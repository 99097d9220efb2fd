"""The phones that the precise aligner knows, and a network that reads English words as phones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wordclock.backends.base import Array, Ints

_ENGLISH = "ɑ æ ʌ ɔ aʊ aɪ b tʃ d ð ɛ ɝ eɪ f ɡ h ɪ i dʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ u v w j z ʒ"
PHONES = ["-", *_ENGLISH.split()]  # in IPA; ʌ includes schwa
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
