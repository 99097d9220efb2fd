"""The tokens that a fine-tune adds to Whisper's vocabulary.

They come after the timestamps, but decoding takes all below the end-of-text token for text and all past the
control tokens for times. So they are moved, with their rows of the weights, to just before the end of text.
"""

import re
from collections.abc import Collection

import numpy as np

from wordclock.backends.base import Ints

TIMESTAMPS = 1501
TIMESTAMP, CONTROL = re.compile(r"<\|\d+\.\d\d\|>"), re.compile(r"<\|.*\|>")


class AddedTokens:
    """`ids` are the checkpoint's own, `special` names those that are no text, and `size` counts its rows."""

    def __init__(self, ids: dict[str, int], special: Collection[str], size: int) -> None:
        self._end, self._size = ids["<|endoftext|>"], size
        self._first_stamp = ids["<|notimestamps|>"] + 1
        later = {token: name for name, token in ids.items() if self._first_stamp <= token < size}
        names = {token: name for token, name in sorted(later.items()) if not TIMESTAMP.fullmatch(name)}
        self._moved = {token: self._end + place for place, token in enumerate(names)}
        self.texts = {
            self._moved[token]: "" if name in special or CONTROL.fullmatch(name) else name.replace("Ġ", " ")
            for token, name in names.items()
        }
        # Older tokenizers had no timestamps, so what was added to them took the timestamps' rows.
        self.has_timestamps = min([size, *names]) >= self._first_stamp + TIMESTAMPS or not names

    def __len__(self) -> int:
        return len(self._moved)

    def renumbered(self, token: int) -> int:
        """Return our id for one of the checkpoint's."""
        return token if token < self._end else self._moved.get(token, token + len(self))

    @property
    def rows(self) -> Ints:
        """The checkpoint's id for each of ours."""
        rest = np.arange(self._end, self._first_stamp + TIMESTAMPS).clip(max=self._size - 1)
        return np.concatenate([np.arange(self._end), list(self._moved), rest]).astype(np.int64)
