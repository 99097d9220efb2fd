"""Spend less on the padding that fills a window up to 30 s, and on long pauses.

Cutting it off makes the decoder loop: it needs that silence to know where the speech ends. But the frames of
the padding are much alike, so one can stand for several if attention counts it that many times. The
exceptions are a few dozen frames, always at the same places, that idle heads use as attention sinks.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wordclock.backends.base import Array, Floats, Ints
from wordclock.backends.encoder_decoder import Network, Shape
from wordclock.storage import remembered

# In encoder frames of 20 ms.
MARGIN = 25  # kept whole beside the sound; with 10 in pauses, turbo drops punctuation
GROUP = 10
SINKS = 80
NEIGHBOURS = 15  # to each side
PAUSE_GROUP = 5
PAUSE_DB = 10  # the most that a pause lies above the window's floor, in each quarter of the bands
CLEAR_DB = 25  # the least that the sound rises above that floor; in louder noise, a pause can hide speech

Encode = Callable[[Floats], Iterable[Floats]]  # a whole window's mel -> each layer's keys and values


def attention_sinks(network: Network, encode: Encode, kind: str) -> Ints:
    """Return the attention sinks. Each `kind` of backend finds its own, whichever of them ran first."""
    find = partial(outlying_frames, encode, network.shape)
    return np.array(remembered(network.prepared, "sinks", kind, find))


def outlying_frames(encode: Encode, shape: Shape) -> list[int]:
    """Find the frames whose keys differ most from their neighbours' in a window that is mostly padding."""
    mel = np.full((1, 2 * shape.frames, shape.bands), -0.7, np.float32)
    mel[:, :50] = np.random.default_rng(0).uniform(-0.7, 1.3, (50, shape.bands))
    oddness = np.zeros(shape.frames)
    for layer in encode(mel):
        keys = layer[0, :, : shape.width]
        around = sliding_window_view(
            np.pad(keys, [(NEIGHBOURS,) * 2, (0, 0)], "reflect"), 2 * NEIGHBOURS + 1, 0
        )
        usual = np.sort(around[:, :, ::5])[:, :, NEIGHBOURS // 5]  # the median
        distance = np.linalg.norm(keys - usual, axis=1)
        oddness += distance / distance.mean()
    oddness[: 25 + MARGIN] = 0
    return sorted(np.argsort(oddness)[-SINKS:].tolist())


def group_starts(xp: Any, mel: Array, sinks: Array) -> Array:
    """Mark the encoder frames that begin a group: (windows, frames). Padding is a mel's last run of its
    lowest value. Nothing here waits for the device, so a CUDA graph can hold it."""
    places = xp.arange(mel.shape[1], device=mel.device)
    sounding = xp.amax(mel, axis=2) > xp.amin(mel, axis=(1, 2))[:, None]
    whole = xp.amax(sounding * places, axis=1, keepdims=True) // 2 + MARGIN
    frames = places[: len(places) // 2]
    apart = frames[:, None] - sinks
    beside_sinks = ((apart == 0) | (apart == 1)).any(axis=1)
    return (frames < whole) | ((frames - whole) % GROUP == 0) | beside_sinks


def deep_in_pauses(mel: Floats) -> NDArray[np.bool_]:
    """Mark the encoder frames of one window that lie in a pause, away from its ends."""
    levels = 40 * mel.reshape(len(mel) // 2, 2, 4, -1).mean(axis=(1, 3))  # in decibels
    unpadded = np.flatnonzero(mel.max(axis=1) > mel.min()).max(initial=0) // 2 + 1
    ordered = np.sort(levels[:unpadded], axis=0)
    floor, top = ordered[len(ordered) // 20], ordered[-len(ordered) // 20]
    is_loud = (levels > floor + PAUSE_DB).any(axis=1) | ((top - floor).max() < CLEAR_DB)
    return np.convolve(is_loud, np.ones(2 * MARGIN + 1), "same") == 0


@dataclass(frozen=True)
class Thinning:
    sizes: Ints  # of the groups of frames, in order

    @classmethod
    def none(cls, frames: int) -> "Thinning":
        return cls(np.ones(frames, np.int64))

    @classmethod
    def of(cls, mel: Floats, sinks: Ints, pauses: bool = False) -> "Thinning":
        """Group the padding of one window's mel, (frames, bands), and perhaps its pauses."""
        [starts] = group_starts(np, mel[None], sinks)
        if pauses:
            is_idle = deep_in_pauses(mel) & starts & np.append(starts[1:], True)  # and not yet in a group
            is_idle[sinks] = False
            starts[1:] &= ~(is_idle[1:] & is_idle[:-1] & (np.arange(1, len(starts)) % PAUSE_GROUP > 0))
        return cls(np.diff(np.flatnonzero(starts), append=len(starts)))

    def middles(self, x: Floats) -> Floats:
        """Take each group's middle frame: (1, frames, channels) -> (1, groups, channels)."""
        return x[:, np.cumsum(self.sizes) - (self.sizes + 1) // 2]

    def means(self, x: Floats) -> Floats:
        starts = np.cumsum(self.sizes) - self.sizes
        thinned = x[:, starts]
        for group in np.flatnonzero(self.sizes > 1):
            thinned[:, group] = x[:, starts[group] :][:, : self.sizes[group]].mean(axis=1)
        return thinned

    @property
    def offsets(self) -> Floats:
        """Return each group's bias on the attention logits."""
        return np.log(self.sizes, dtype=np.float32)

    @property
    def stand_ins(self) -> Ints:
        """Return the group of every frame."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)
