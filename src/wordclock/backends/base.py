"""What a backend offers. Networks, decoding rules and aligners are written once, against these names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

# A NumPy array, a PyTorch tensor or a node of an OpenVINO graph. All of them add, multiply and divide.
Array: TypeAlias = Any
T = TypeVar("T")
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Weights: TypeAlias = Mapping[str, NDArray[Any]]
Head: TypeAlias = tuple[int, int]  # layer, head


@dataclass(frozen=True)
class Dims:
    """A Whisper network's shapes, under openai-whisper's names."""

    n_mels: int
    n_vocab: int
    n_audio_ctx: int
    n_audio_state: int
    n_audio_head: int
    n_audio_layer: int
    n_text_ctx: int
    n_text_state: int
    n_text_head: int
    n_text_layer: int


def passes(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


class Ops(Protocol):
    """Layers over one set of weights. Activations are (batch, time, channels).

    A layer called `name` reads `name.weight` and, if there is one, `name.bias`, in PyTorch's shapes.
    """

    def linear(self, x: Array, name: str) -> Array: ...

    def conv(self, x: Array, name: str, stride: int = 1, dilation: int = 1) -> Array:
        """Along time, padded with zeros so that stride 1 keeps the length."""

    def norm(self, x: Array, name: str) -> Array:
        """Layer norm over the channels."""

    def gelu(self, x: Array) -> Array:
        """May write over x."""

    def lookup(self, ids: Array, name: str) -> Array:
        """Rows of `name.weight`."""

    def lstm(self, x: Array, name: str) -> Array:
        """One layer in both directions. `name.input` is a linear layer that gives the gates of both, in
        PyTorch's order; `name.forward.weight` and `name.backward.weight` are the recurrent weights."""

    def attention(self, qkv: Array, heads: int) -> Array:
        """Every step attends to every step. Queries, keys and values lie side by side along the channels."""


class Context(Protocol):
    """What the decoder attends to: its own tokens so far, and the audio.

    Its rows are the same number of sequences (beams or samples) for each of some windows, window by window.
    """

    def attend_text(self, layer: int, qkv: Array, positions: Array) -> Array:
        """Remember these tokens' keys and values at `positions`, and attend to everything up to each."""

    def attend_audio(self, layer: int, queries: Array) -> Array: ...

    def narrow(self, spans: Ints) -> None:
        """From now on each row hears only the frames from its first up to its second: (rows, 2)."""

    def audio_logits(self, layer: int, queries: Array, head: int, out: Array) -> None:
        """One head's cross-attention before its softmax, into `out`: (rows, tokens, 1500)."""

    def follow(self, parents: Array) -> None:
        """Give each row the history of the row `parents` names, which has the same window."""

    def keep(self, windows: Array) -> None:
        """Drop the rows of every window but these, given by their present places."""


class Memory(Protocol):
    """The cross-attention keys and values of a batch of windows, one slot each."""

    def context(self, slots: Sequence[int], group: int = 1, capacity: int = 0) -> Context:
        """`group` rows a slot, with room for `capacity` tokens. With no room, texts are read whole."""


# (ops, mel, perhaps a function that thins the frames) -> each decoder layer's keys and values, side by side
EncoderNetwork: TypeAlias = Callable[..., Iterable[Array]]


@dataclass(frozen=True)
class Source:
    """What an engine is made from."""

    encoder: EncoderNetwork
    weights: Weights
    dims: Dims
    prepared: Path | None  # a folder in which to keep what is slow to make
    speech: Callable[[], Array]  # the mel of one window of speech


class Engine(Protocol):
    """One checkpoint, loaded on one device."""

    batch_size: int  # the windows to hear at once, unless the user says otherwise
    overlaps: bool  # whether it gains from encoding a batch while the one before it is finished

    @property
    def ops(self) -> Ops: ...

    def encode(self, mel: Array) -> Memory: ...


class Backend(Protocol):
    """A device. Its arrays belong to the namespace `xp`, which is NumPy or PyTorch.

    Code that takes a backend keeps to what both namespaces spell alike (`axis=`, `keepdims=`, `xp.amax`,
    `xp.where`, `xp.concatenate`, indexing), works on whole batches, and calls `host` as seldom as it can.
    """

    @property
    def xp(self) -> Any: ...

    device: str  # for the `device=` of `xp.zeros`, `xp.arange` and their like
    check_every: int  # decoding steps between two looks at which windows have finished
    shrink_at: float  # the share of finished windows at which they are dropped from a search
    readers: int  # recordings to read side by side, so that the device is kept busy
    pass_size: int  # how many sequences to give `Whisper.read` at once

    def array(self, values: NDArray[Any]) -> Array:
        """On the device."""

    def host(self, values: Array) -> NDArray[Any]: ...

    def ops(self, weights: Weights, exact: bool = True) -> Ops:
        """Layers that run at once, on arrays of `xp`: in float32, or else as the backend runs Whisper."""

    def product(self, x: Array, matrix: Floats) -> Array:
        """`x @ matrix`, for a small matrix on the host."""

    def softmax(self, x: Array, scale: float = 1.0) -> Array:
        """Of `scale * x`, over the last axis, in float32."""

    def kernel(self, on_cpu: Callable[..., Any]) -> Callable[..., Any]:
        """This device's version of a path-search or filter function, which takes and returns its arrays."""

    def top(self, x: Array, count: int) -> tuple[Array, Array]:
        """The largest values along the last axis and their places, largest first."""

    def load(self, source: Source) -> Engine: ...

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The results in order. Items may be worked on side by side."""

    def repeated(self, step: Callable[[], None]) -> Callable[[], None]:
        """`step`, made cheap to call again and again. It changes arrays in place and never waits for them."""


def stacked(backend: Backend, rows: Sequence[Floats], length: int) -> Array:
    """On the device, padded with zeros. They are not joined on the host, which would copy them once more."""
    stack = backend.xp.zeros((len(rows), length), dtype=backend.xp.float32, device=backend.device)
    for place, row in zip(stack, rows, strict=True):
        place[: len(row)] = backend.array(row)
    return stack
