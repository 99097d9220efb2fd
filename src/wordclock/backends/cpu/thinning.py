"""Spend less on the padding that fills a window up to 30 s.

Cutting it off makes Whisper loop: it leans on that silence to know where the speech ends. But the frames
of the padding are much alike, so one can stand for several if attention counts it that many times.
"""

from dataclasses import dataclass

import numpy as np

from wordclock.backends.base import Floats, Ints

# In encoder frames of 20 ms.
MARGIN = 25  # kept whole after the sound
TAIL = 8  # kept whole at the very end, where the model parks its attention
GROUP = 7


@dataclass(frozen=True)
class Thinning:
    sizes: Ints  # how many frames each kept one stands for

    @classmethod
    def none(cls, frames: int) -> "Thinning":
        return cls(np.ones(frames, np.int64))

    @classmethod
    def of(cls, mel: Floats) -> "Thinning":
        """From one window's (frames, bands), in which padding is a run of the lowest value."""
        frames = len(mel) // 2
        sounding = np.flatnonzero(mel.max(axis=1) > mel.min()).max(initial=0) // 2
        thinned = np.arange(min(sounding + MARGIN, frames - TAIL), frames - TAIL)
        return cls(np.diff(np.setdiff1d(np.arange(frames + 1), thinned[np.arange(len(thinned)) % GROUP > 0])))

    @property
    def kept(self) -> Ints:
        return np.cumsum(self.sizes) - (self.sizes + 1) // 2

    @property
    def offsets(self) -> Floats:
        """To add to the attention logits."""
        return np.log(self.sizes, dtype=np.float32)

    @property
    def stand_ins(self) -> Ints:
        """For every frame, the place of the kept one that stands for it."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)
