"""Operations for a network over sequences of different lengths, packed end to end as (rows, channels)."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from wordclock.backends.base import Array, Backend, ResidualOps, Weights


class Sequences(NamedTuple):
    lengths: list[int]
    bounds: Array  # on the device: each one's first row, and then the number of rows

    @classmethod
    def of(cls, backend: Backend, lengths: list[int]) -> "Sequences":
        return cls(lengths, backend.array(np.cumsum([0, *lengths])))


class PackedOps(ResidualOps, Protocol):
    """No sequence sees another, so its result does not depend on what it is packed with."""

    def silu(self, x: Array) -> Array:
        """Apply SiLU, perhaps in place."""

    def relative_attention(self, qkv: Array, name: str, heads: int, sequences: Sequences) -> Array:
        """Apply self-attention whose logits gain a term for the distance from the query to the key.

        `name` is a linear layer from one head's query to that term, with 2 x reach outputs for each head
        in turn. Output `reach + key - query` is the one that counts, and no sequence is longer than `reach`.
        """

    def gated_conv(self, x: Array, name: str, sequences: Sequences) -> Array:
        """Apply a GLU, a depthwise convolution along time and SiLU. The weight is (taps, channels)."""

    def halving_conv(self, x: Array, name: str, valid: Array, rectify: bool) -> Array:
        """Convolve (time, bands, channels) depthwise, 3 x 3 with stride 2, after ReLU if `rectify`.

        Times that are not `valid` count as zeros. The weight is (3, 3, channels), and x may have one channel.
        """


class PackedBackend(Backend, Protocol):
    rows_at_once: int  # how many a network should take in one pass
    queues_work: bool  # whether the host only queues operations, and need not wait for them

    def ops(self, weights: Weights, exact: bool = True) -> PackedOps: ...

    def load_layers(self, weights: Weights, prepared: Path | None, sample: Callable[[Any], Any]) -> PackedOps:
        """Return layers in the user's precision. What is slow to make is kept in the folder `prepared`.

        `sample(ops)` runs, on some speech, those layers that may be calibrated for int8.
        """

    def windows_at_once(self, bytes_each: float) -> int:
        """Return the batch size that suits the device and its free memory."""

    def start(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Callable[[], list[Any]]:
        """Begin `work` on each item in the background. Call what this returns, once, for the results."""
