"""Layers that run at once on NumPy arrays, through the Numba kernels."""

from collections.abc import Callable
from copy import copy
from itertools import pairwise
from typing import Any, get_args

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints, Weights
from wordclock.backends.cpu import depthwise, pointwise
from wordclock.backends.cpu.attention import PART, self_attention
from wordclock.backends.cpu.buffers import recycled
from wordclock.backends.cpu.int8_attention import Distances, int8_attention
from wordclock.backends.cpu.int8_matrix import Int8Matrix, multiply_int8
from wordclock.backends.cpu.int8_tile import HAS_INT8
from wordclock.backends.cpu.lstm import lstm
from wordclock.backends.cpu.matrix import Matrix, multiply, pack
from wordclock.backends.cpu.pointwise import f32
from wordclock.backends.packed import Sequences

Packed = Matrix | Int8Matrix | Distances


def as_rows(x: NDArray[Any]) -> Floats:
    return np.ascontiguousarray(x, f32).reshape(-1, x.shape[-1])


def by_rows(kernel: Any, x: NDArray[Any], *arguments: Any) -> Floats:
    rows = as_rows(x)
    out = recycled(rows.shape, f32)
    kernel(rows, *arguments, out)
    return out.reshape(x.shape)


def in_place(kernel: Any, x: Floats) -> Floats:
    kernel(rows := as_rows(x))
    return rows.reshape(x.shape)


def flat_weight(weights: Weights, name: str) -> tuple[Floats, list[int]]:
    """Return the weight of a linear layer or a convolution as (outputs, inputs), and its own shape."""
    weight = weights[f"{name}.weight"]
    return np.array(np.moveaxis(weight, 1, -1), f32, order="C").reshape(len(weight), -1), list(weight.shape)


def layer_tensors(name: str, matrix: Packed, shape: list[int]) -> dict[str, NDArray[Any]]:
    return {
        f"{name}.{part}": values for part, values in {**matrix._asdict(), "shape": np.array(shape)}.items()
    }


def packed_layer(weights: Weights, name: str, dtype: Any) -> dict[str, NDArray[Any]]:
    weight, shape = flat_weight(weights, name)
    return layer_tensors(name, pack(weight, weights.get(f"{name}.bias"), dtype), shape)


class CpuOps:
    """`weights` may hold layers that are packed already; the others are packed when first used."""

    def __init__(
        self, weights: Weights, dtype: Any = f32, before_layer: Callable[[], None] = lambda: None
    ) -> None:
        self.weights, self.dtype, self.before_layer = weights, dtype, before_layer
        self.offsets: Floats | None = None
        self.layers: dict[str, tuple[Any, list[int]]] = {}

    def counting(self, offsets: Floats) -> "CpuOps":
        """Return the same layers, with attention that adds `offsets` to each step's logits."""
        ops = copy(self)
        ops.offsets = offsets
        return ops

    def layer(self, name: str) -> tuple[Any, list[int]]:
        if name not in self.layers:
            ready = f"{name}.shape" in self.weights
            packed = self.weights if ready else packed_layer(self.weights, name, self.dtype)
            kinds: Any = get_args(Packed)
            kind = next(kind for kind in kinds if f"{name}.{kind._fields[0]}" in packed)
            matrix = kind(*(packed[f"{name}.{part}"] for part in kind._fields))
            self.layers[name] = matrix, packed[f"{name}.shape"].tolist()
        return self.layers[name]

    def unpacked(self, name: str) -> list[Floats]:
        return [np.ascontiguousarray(self.weights[f"{name}.{part}"], f32) for part in ("weight", "bias")]

    def linear(self, x: Floats, name: str) -> Floats:
        self.before_layer()
        matrix, shape = self.layer(name)
        product: Any = multiply_int8 if isinstance(matrix, Int8Matrix) else multiply
        return product(as_rows(x), matrix, shape[0]).reshape(*x.shape[:-1], -1)

    def conv(self, x: Floats, name: str, stride: int = 1, dilation: int = 1) -> Floats:
        reach = (self.layer(name)[1][2] - 1) * dilation
        padded = np.pad(x, [(0, 0), (reach // 2, reach - reach // 2), (0, 0)])
        taps = sliding_window_view(padded, reach + 1, axis=1)[:, ::stride, :, ::dilation].swapaxes(2, 3)
        rows = recycled(taps.shape, f32)
        rows[...] = taps
        return self.linear(rows.reshape(*taps.shape[:2], -1), name)

    def norm(self, x: Floats, name: str) -> Floats:
        return by_rows(pointwise.norm, x, *self.unpacked(name))

    def gelu(self, x: Floats) -> Floats:
        return in_place(pointwise.gelu, x)

    def lookup(self, ids: Ints, name: str) -> Floats:
        return self.weights[f"{name}.weight"][ids].astype(f32, copy=False)

    def lstm(self, x: Floats, name: str) -> Floats:
        forward, backward = (self.layer(f"{name}.{way}")[0] for way in ("forward", "backward"))
        return lstm(self.linear(x, f"{name}.input"), forward, backward)

    def attention(self, qkv: Floats, heads: int) -> Floats:
        if HAS_INT8 and self.dtype == np.int8 and len(qkv) == 1 and qkv.shape[2] % (3 * heads * PART) == 0:
            return int8_attention(qkv[0], heads, self.offsets)[None]
        return self_attention(qkv, heads, self.dtype, offsets=self.offsets)

    def silu(self, x: Floats) -> Floats:
        return in_place(pointwise.silu, x)

    def add_linear(self, residual: Floats, x: Floats, name: str) -> Floats:
        residual += self.linear(x, name)
        return residual

    def relative_attention(self, qkv: Floats, name: str, heads: int, sequences: Sequences) -> Floats:
        distances = self.layer(name)[0]

        def attend(own: Floats) -> Floats:
            if isinstance(distances, Distances):
                return int8_attention(own, heads, distances=distances)
            return self_attention(as_rows(own)[None], heads, self.dtype, distances=distances)[0]

        parts = [attend(qkv[first:stop]) for first, stop in pairwise(sequences.bounds)]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def gated_conv(self, x: Floats, name: str, sequences: Sequences) -> Floats:
        out = recycled((len(x), x.shape[1] // 2), f32)
        depthwise.gated_conv(as_rows(x), *self.unpacked(name), sequences.bounds, max(sequences.lengths), out)
        return out

    def halving_conv(self, x: Floats, name: str, valid: NDArray[np.bool_], rectify: bool) -> Floats:
        (weight, bias), least = self.unpacked(name), f32(0 if rectify else -np.inf)
        out = recycled(((len(x) + 1) // 2, (x.shape[1] + 1) // 2, len(bias)), f32)
        depthwise.halving_conv(np.ascontiguousarray(x), weight, bias, valid.copy(), least, out)
        return out
