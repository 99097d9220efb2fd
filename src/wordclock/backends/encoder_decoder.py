"""Operations for a Transformer whose decoder attends to an encoder: the two caches, and batched encoding."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

from wordclock.backends.base import Array, Backend, Ints, ResidualOps, Weights

# (ops, mel, perhaps a function that thins the frames) -> each decoder layer's keys and values, side by side
EncoderNetwork: TypeAlias = Callable[..., Iterable[Array]]


@dataclass(frozen=True)
class Shape:
    """The sizes that a backend needs in order to allocate the caches."""

    bands: int  # of the mel
    frames: int  # that the encoder gives for a window, one for every two of the mel
    encoder_layers: int
    vocabulary: int
    positions: int  # the most tokens that the decoder holds
    width: int
    heads: int
    layers: int  # of the decoder


@dataclass(frozen=True)
class Network:
    """What a backend needs in order to load an encoder-decoder model."""

    encoder: EncoderNetwork
    weights: Weights
    shape: Shape
    prepared: Path | None  # a folder in which to keep what is slow to make
    speech: Callable[[], Array]  # the mel of one window of speech, to calibrate int8 on


class KVCache(Protocol):
    """The keys and values of the tokens so far, with a view of the cross-attention cache.

    Its rows are the same number of sequences (beams or samples) for each of some windows, window by window.
    """

    def attend_text(self, layer: int, qkv: Array, positions: Array) -> Array:
        """Store these tokens' keys and values at `positions`, and attend to everything up to each."""

    def attend_audio(self, layer: int, queries: Array) -> Array:
        """Attend to the encoder's frames."""

    def narrow(self, spans: Ints) -> None:
        """From now on, let each row attend only to the frames from its first up to its second: (rows, 2)."""

    def audio_logits(self, layer: int, queries: Array, head: int, out: Array) -> None:
        """Write one head's cross-attention, before its softmax, into `out`: (rows, tokens, frames)."""

    def follow(self, parents: Array) -> None:
        """Give each row the history of the row that `parents` names, which has the same window."""

    def keep(self, windows: Array) -> None:
        """Drop the rows of every window but these, given by their present places."""


class CrossAttentionCache(Protocol):
    """The cross-attention keys and values of a batch of windows, one slot each."""

    def kv_cache(self, slots: Sequence[int], group: int = 1, capacity: int = 0) -> KVCache:
        """Wait for the encoder, and return `group` rows a slot with room for `capacity` tokens each.

        With no room, each text must be given whole.
        """


class Engine(Protocol):
    """One network, loaded on one device."""

    batch_size: int  # the windows to encode at once, unless the user says otherwise
    overlaps: bool  # whether it gains from encoding a batch while the one before it is decoded

    @property
    def ops(self) -> ResidualOps: ...

    def encode(self, mel: Array) -> CrossAttentionCache:
        """Start to encode (windows, frames, bands), and return without waiting."""

    def shrink(self, batch_size: int) -> None:
        """Drop what was kept for larger batches."""


class EncoderDecoderBackend(Backend, Protocol):
    def load(self, network: Network) -> Engine: ...
