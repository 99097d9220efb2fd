"""Packs the encoder's layers as int8, with each input channel centred and rescaled, as SmoothQuant does.

Many channels hardly leave their mean, and a few are far larger than the rest. Both are habits of the
checkpoint, so any speech shows them. Nothing is clipped: a sound unlike that speech only loses precision.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Weights
from wordclock.backends.cpu.attention import PART
from wordclock.backends.cpu.int8_attention import pack_distances
from wordclock.backends.cpu.int8_matrix import DEEP, DEPTH, pack_int8
from wordclock.backends.cpu.ops import CpuOps, Packed, as_rows, flat_weight, layer_tensors
from wordclock.backends.packed import Sequences
from wordclock.backends.pruning import Linear, live_neurons, live_silu_neurons, pruned


class Seen(NamedTuple):
    """A linear layer, and what the sample gave it and got from it."""

    name: str
    layer: Linear
    inputs: Floats
    outputs: Floats
    activations: Floats | None = None  # if the outputs went on to GELU or SiLU
    is_silu: bool = False


class Calibration(CpuOps):
    """Packs each layer when its inputs are first seen. A feed-forward block loses its dead neurons."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, np.int8)
        self.packed: dict[str, Floats] = {}
        self.last: Seen | None = None

    def linear(self, x: Floats, name: str) -> Floats:
        first, self.last = self.last, None
        if x.shape[-1] % DEPTH:
            return super().linear(x, name)
        weight, shape = flat_weight(self.weights, name)
        layer = Linear(weight, self.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32)))
        if first and first.activations is x:
            x, layer = self.prune(first, layer, x)
        self.pack(name, layer, x, shape[2:] and shape)
        outputs = super().linear(x, name)
        self.last = None if shape[2:] else Seen(name, layer, x, outputs)
        return outputs

    def gelu(self, x: Floats) -> Floats:
        return self.noted(x, super().gelu(x.copy()), is_silu=False)

    def silu(self, x: Floats) -> Floats:
        return self.noted(x, super().silu(x.copy()), is_silu=True)

    def noted(self, x: Floats, activations: Floats, is_silu: bool) -> Floats:
        if self.last and self.last.outputs is x:
            self.last = self.last._replace(activations=activations, is_silu=is_silu)
        return activations

    def prune(self, first: Seen, second: Linear, activations: Floats) -> tuple[Floats, Linear]:
        """Pack the first layer again if it has dead neurons. Return the second's inputs and what is left."""
        seen = as_rows(first.inputs), as_rows(first.outputs), DEEP
        kept = (
            live_silu_neurons(first.layer, second, *seen)
            if first.is_silu
            else live_neurons(first.layer, *seen)
        )
        if len(kept) == activations.shape[-1]:
            return activations, second
        smaller, second = pruned(first.layer, second, kept, as_rows(activations))
        self.pack(first.name, smaller, first.inputs)
        return activations[..., kept], second

    def pack(self, name: str, layer: Linear, x: Floats, shape: Sequence[int] = ()) -> None:
        """`shape` is a convolution's own."""
        # What attention gives depends more on the recording than on the checkpoint.
        centre, gains = balance(as_rows(x), layer.weight) if not name.endswith("out_proj") else (0, 1)
        self.keep(name, pack_int8(*layer, centre, gains), list(shape or layer.weight.shape))

    def add_linear(self, residual: Floats, x: Floats, name: str) -> Floats:
        return residual + self.linear(x, name)

    def relative_attention(self, qkv: Floats, name: str, heads: int, sequences: Sequences) -> Floats:
        weight, bias = self.unpacked(name)
        if weight.shape[1] % PART == 0:
            means = qkv.mean(axis=0).reshape(3, heads, -1)[0]
            self.keep(name, pack_distances(weight, bias, means), list(weight.shape))
        return super().relative_attention(qkv, name, heads, sequences)

    def keep(self, name: str, matrix: Packed, shape: list[int]) -> None:
        self.layers[name] = matrix, shape
        self.packed.update(layer_tensors(name, matrix, shape))


def balance(x: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return each channel's mean, and the gain that makes it as large as its weights, which shrink alike."""
    spreads, sizes = x.std(axis=0), np.sqrt(np.einsum("ij,ij->j", weight, weight))
    # A channel that this speech left idle may wake on another sound, so none counts as very small.
    spreads += spreads.mean() + 1e-12
    return x.mean(axis=0), np.sqrt((sizes + 0.03 * sizes.mean() + 1e-12) / spreads)


def calibrated_layers(weights: Weights, sample: Callable[[CpuOps], object]) -> Weights:
    """Pack the layers that `sample` runs, calibrated on what it gives them."""
    sample(ops := Calibration(weights))
    return ops.packed
