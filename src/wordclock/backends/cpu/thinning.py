"""Spend less on the padding that fills a window up to 30 s.

Cutting it off makes Whisper loop: it leans on that silence to know where the speech ends. But the frames of
the padding are much alike, so one can stand for several if attention counts it that many times. The
exceptions are a few dozen frames, always at the same places, on which idle heads rest their attention.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordclock.backends.base import Dims, Floats, Ints

# In encoder frames of 20 ms.
MARGIN = 25  # kept whole after the sound
GROUP = 10
RESTING = 80
NEIGHBOURS = 15  # to each side


def resting_frames(encode: Callable[[Floats], Iterable[Floats]], dims: Dims) -> Ints:
    """The frames whose keys stand out most from their neighbours' in a window of little but padding."""
    mel = np.full((1, 2 * dims.n_audio_ctx, dims.n_mels), -0.7, np.float32)
    mel[:, :50] = np.random.default_rng(0).uniform(-0.7, 1.3, (50, dims.n_mels))
    oddness = np.zeros(dims.n_audio_ctx)
    for layer in encode(mel):
        keys = layer[0, :, : dims.n_text_state]
        around = sliding_window_view(
            np.pad(keys, [(NEIGHBOURS,) * 2, (0, 0)], "reflect"), 2 * NEIGHBOURS + 1, 0
        )
        usual = np.sort(around[:, :, ::5])[:, :, NEIGHBOURS // 5]  # the median
        distance = np.linalg.norm(keys - usual, axis=1)
        oddness += distance / distance.mean()
    oddness[: 25 + MARGIN] = 0
    return np.sort(np.argsort(oddness)[-RESTING:])


@dataclass(frozen=True)
class Thinning:
    sizes: Ints  # of the groups of frames, in order

    @classmethod
    def none(cls, frames: int) -> "Thinning":
        return cls(np.ones(frames, np.int64))

    @classmethod
    def of(cls, mel: Floats, resting: Ints) -> "Thinning":
        """From one window's (frames, bands), in which padding is a run of the lowest value."""
        frames = len(mel) // 2
        whole = min(np.flatnonzero(mel.max(axis=1) > mel.min()).max(initial=0) // 2 + MARGIN, frames)
        edges = [np.arange(whole), np.arange(whole, frames, GROUP), resting, resting + 1, np.array([frames])]
        return cls(np.diff(np.unique(np.concatenate(edges))))

    def middles(self, x: Floats) -> Floats:
        """(1, frames, channels) -> (1, groups, channels)"""
        return x[:, np.cumsum(self.sizes) - (self.sizes + 1) // 2]

    def means(self, x: Floats) -> Floats:
        starts = np.cumsum(self.sizes) - self.sizes
        thinned = x[:, starts]
        for group in np.flatnonzero(self.sizes > 1):
            thinned[:, group] = x[:, starts[group] :][:, : self.sizes[group]].mean(axis=1)
        return thinned

    @property
    def offsets(self) -> Floats:
        """To add to the attention logits."""
        return np.log(self.sizes, dtype=np.float32)

    @property
    def stand_ins(self) -> Ints:
        """For every frame, its group."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)
