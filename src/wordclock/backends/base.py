"""What a backend offers. Networks, decoding rules and aligners are written once, against these names."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

# A NumPy array, a PyTorch tensor or a node of an OpenVINO graph. All of them add, multiply and divide.
Array: TypeAlias = Any
T = TypeVar("T")
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Weights: TypeAlias = Mapping[str, NDArray[Any]]


def passes(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


class Ops(Protocol):
    """Layers over one set of weights. Activations are (batch, time, channels).

    A layer called `name` reads `name.weight` and, if there is one, `name.bias`, in PyTorch's shapes.
    """

    def linear(self, x: Array, name: str) -> Array: ...

    def conv(self, x: Array, name: str, stride: int = 1, dilation: int = 1) -> Array:
        """Convolve along time, padded with zeros so that stride 1 keeps the length."""

    def norm(self, x: Array, name: str) -> Array:
        """Apply a layer norm over the channels."""

    def gelu(self, x: Array) -> Array:
        """Apply GELU, perhaps in place."""

    def lookup(self, ids: Array, name: str) -> Array:
        """Return the embeddings of `ids`, which are rows of `name.weight`."""

    def lstm(self, x: Array, name: str) -> Array:
        """Run a bidirectional LSTM layer. `name.input` is a linear layer that gives the gates of both ways,
        in PyTorch's order; `name.forward.weight` and `name.backward.weight` are the recurrent weights."""

    def attention(self, qkv: Array, heads: int) -> Array:
        """Apply unmasked self-attention. Queries, keys and values lie side by side along the channels."""


class ResidualOps(Ops, Protocol):
    def add_linear(self, residual: Array, x: Array, name: str) -> Array:
        """Return `residual + linear(x, name)`, perhaps in place."""


class ConvNetOps(Ops, Protocol):
    """Adds the fused layers of convolutional networks, whose time would otherwise go into copying."""

    def rectified_conv2d(self, x: Array, name: str, stride: int = 1, residual: Array | None = None) -> Array:
        """Return ReLU(conv(x) + residual) for (time, bands, channels), padded with zeros.

        The weight is (outputs, channels, 3 bands, 3 steps), and `stride` is along the bands.
        """

    def preactivated_linear(self, x: Array, name: str) -> Array:
        """Apply `name.gain`, `name.shift` and a ReLU, and then the linear layer, to (rows, channels).

        The layer reads only as many of the channels as it has inputs.
        """


class Backend(Protocol):
    """A device. Its arrays belong to the namespace `xp`, which is NumPy or PyTorch.

    Code that takes a backend keeps to what both namespaces spell alike (`axis=`, `keepdims=`, `xp.amax`,
    `xp.where`, `xp.concatenate`, indexing), works on whole batches, and calls `host` as seldom as it can.
    """

    @property
    def xp(self) -> Any: ...

    @property
    def arithmetic(self) -> str:
        """Text that differs wherever two backends could round differently. It keys cached results."""

    device: str  # for the `device=` of `xp.zeros`, `xp.arange` and their like
    check_every: int  # decoding steps between two looks at which windows have finished
    shrink_at: float  # the share of finished windows at which they are dropped from a search
    pass_size: int  # how many windows a network should take in one pass
    concurrent_batches: int  # how many threads may be `working` on batches that are encoded

    def array(self, values: NDArray[Any]) -> Array:
        """Copy an array to the device."""

    def stacked(self, rows: Sequence[Floats], length: int) -> Array:
        """Copy rows to the device, padded with zeros: (rows, length)."""

    def host(self, values: Array) -> NDArray[Any]: ...

    def ops(self, weights: Weights, exact: bool = True) -> Ops:
        """Return eager layers over `weights`: in float32 if `exact`, or else in the fast precision."""

    def convnet_ops(self, weights: Weights, exact: bool = True) -> ConvNetOps:
        """Return the layers of `ops`, with the fused ones."""

    def product(self, x: Array, matrix: Floats) -> Array:
        """Return `x @ matrix`, for a small matrix on the host that never changes."""

    def softmax(self, x: Array, scale: float = 1.0) -> Array:
        """Return the softmax of `scale * x` over the last axis, in float32."""

    def kernel(self, on_cpu: Callable[..., Any]) -> Callable[..., Any]:
        """Return this device's version of a path search or filter, which takes and returns its arrays."""

    def top(self, x: Array, count: int) -> tuple[Array, Array]:
        """Return the largest values along the last axis and their indices, largest first."""

    def working(self) -> AbstractContextManager[None]:
        """Reserve the backend for the calling thread. Inside, a full device raises MemoryError.

        With `concurrent_batches`, other threads may work while this one is in `host` or `waiting`.
        """

    def waiting(self) -> AbstractContextManager[None]:
        """Let other threads work, while this one does little but repeat a step or run compiled code."""

    def save_weights(self) -> None:
        """Cache the weights that a first pass has brought to the device, for a quicker start next time."""

    def free_memory(self) -> None:
        """Give back the memory that the device keeps for reuse."""

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Apply `work` to each item, perhaps in parallel, and return the results in order."""

    def repeated(self, step: Callable[[], None], kind: Hashable = None) -> Callable[[], None]:
        """Make `step` cheap to repeat. It must change its arrays in place and never wait for the device.

        Steps of one `kind` use the same weights and differ only in size.
        """


def joined_passes(xp: Any, parts: Sequence[Sequence[Array]]) -> Sequence[Array]:
    """Concatenate each of the arrays that the passes gave. Those of a lone pass are not copied."""
    return list(map(xp.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


def rectangle(rows: Sequence[Sequence[int] | Ints]) -> Ints:
    """Stack rows of integers, padded at the end with zeros."""
    stack = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for place, row in zip(stack, rows, strict=True):
        place[: len(row)] = row
    return stack
