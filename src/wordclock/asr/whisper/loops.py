"""Notice a decoder that has begun to repeat itself."""

import numpy as np

from wordclock.backends.base import Ints

# People do say a phrase five times; nobody fills this many tokens with this many copies.
FEWEST_TOKENS = 48
FEWEST_COPIES = 8
KEPT_COPIES = 4  # enough to show the phrase, whose true count is then taken from the sound
LONGEST_PHRASE = 24
CHECK_EVERY = 16


def loop_start(text: Ints) -> int | None:
    """If these text tokens end in a loop, return the place after its first few copies."""
    if len(text) < FEWEST_TOKENS:
        return None
    for period in (np.flatnonzero(text[-2 : -LONGEST_PHRASE - 2 : -1] == text[-1]) + 1).tolist():
        differs = np.flatnonzero(text[period:] != text[:-period])
        first_copy = differs[-1] + 1 if len(differs) else 0
        if len(text) - first_copy >= max(FEWEST_TOKENS, FEWEST_COPIES * period):
            return int(first_copy + KEPT_COPIES * period)
    return None
