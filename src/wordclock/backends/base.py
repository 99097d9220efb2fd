"""What a backend offers. Networks, decoding rules and aligners are written once, against these names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A NumPy array, a PyTorch tensor or a node of an OpenVINO graph. All of them add, multiply and divide.
Array: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Weights: TypeAlias = Mapping[str, NDArray[Any]]
Head: TypeAlias = tuple[int, int]  # layer, head


class Ops(Protocol):
    """Layers over one set of weights. Activations are (batch, time, channels).

    A layer called `name` reads `name.weight` and, if there is one, `name.bias`, in PyTorch's shapes.
    """

    def linear(self, x: Array, name: str) -> Array: ...

    def conv(self, x: Array, name: str, stride: int = 1, dilation: int = 1) -> Array:
        """Along time, padded with zeros so that stride 1 keeps the length."""

    def norm(self, x: Array, name: str) -> Array:
        """Layer norm over the channels."""

    def gelu(self, x: Array) -> Array: ...

    def lookup(self, ids: Array, name: str) -> Array:
        """Rows of `name.weight`."""


class Backend(Protocol):
    """A device. Its arrays belong to the namespace `xp`, which is NumPy or PyTorch.

    Code that takes a backend keeps to what both namespaces spell alike (`axis=`, `keepdims=`, `xp.amax`,
    `xp.where`, `xp.concatenate`, indexing), works on whole batches, and calls `host` as seldom as it can.
    """

    xp: Any
    device: str  # for the `device=` of `xp.zeros`, `xp.arange` and their like
    pass_size: int  # how many sequences to give `Whisper.read` at once

    def array(self, values: NDArray[Any]) -> Array:
        """On the device."""

    def host(self, values: Array) -> NDArray[Any]: ...

    def ops(self, weights: Weights) -> Ops:
        """Layers that run at once, on arrays of `xp`."""

    def softmax(self, x: Array, scale: float = 1.0) -> Array:
        """Of `scale * x`, over the last axis, in float32."""

    def kernel(self, on_cpu: Callable[..., Any]) -> Callable[..., Any]:
        """This device's version of a path-search or filter function, which takes and returns its arrays."""
