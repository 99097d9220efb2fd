"""The encoder's layers in float8, for large models on Hopper cards.

A layer only notes what was asked of it, and runs when its result is needed. By then it is known which
norm comes before it and which GELU, sum or attention comes after, so they share its kernel.

No scale is calibrated or measured. A standardised row has a length of sqrt(channels), which bounds every
value that follows from it, and float8 is as precise far below its bound as near it.
"""

from dataclasses import dataclass
from functools import cached_property
from math import e, log2
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wordclock.backends.base import Floats
from wordclock.backends.encoder_decoder import Network
from wordclock.backends.gpu.caches import GpuEncoding
from wordclock.backends.gpu.kernels import product as kernels
from wordclock.backends.gpu.kernels import self_attention
from wordclock.backends.gpu.kernels.product import ADD, FLOAT8, GELU, STORE
from wordclock.backends.gpu.ops import TorchOps
from wordclock.backends.gpu.packing import Packing
from wordclock.backends.thinning import attention_sinks

LARGEST = torch.finfo(FLOAT8).max


class Layer(NamedTuple):
    weight: Tensor
    scale: float  # from a sum of products to its value
    bias: Tensor
    step: float  # what 1 stands for, if its outputs are to fit in float8


class Rounded(NamedTuple):
    values: Tensor  # float8
    step: float  # what 1 stands for


@dataclass
class Normed:
    ops: "Float8Ops"
    x: Tensor
    name: str

    @cached_property
    def value(self) -> Tensor:
        return self.ops.plain.norm(self.ops.packing.unpacked(self.x), self.name)


@dataclass
class Product:
    ops: "Float8Ops"
    x: Normed | Rounded
    name: str

    def __radd__(self, residual: Tensor) -> Tensor:
        """Add in place: the network has no further use for what it adds to."""
        return self.ops.run(self, residual, ADD)


class Float8Ops:
    """For one pass of the encoder. `layers` keeps the rounded weights for later passes."""

    def __init__(self, plain: TorchOps, layers: dict[str, Layer], packing: Packing) -> None:
        self.plain, self.conv, self.lookup, self.lstm = plain, plain.conv, plain.lookup, plain.lstm
        self.layers, self.packing = layers, packing

    def norm(self, x: Tensor, name: str) -> Normed:
        return Normed(self, x, name)

    def linear(self, x: Normed | Rounded, name: str) -> Product:
        return Product(self, x, name)

    def gelu(self, x: Tensor | Product) -> Tensor | Rounded:
        if isinstance(x, Tensor):
            return self.plain.gelu(x)
        return Rounded(self.run(x, FLOAT8, GELU), self.layer(x).step)

    def attention(self, qkv: Product, heads: int) -> Rounded:
        """Attend, with the values' float8 scale: a weighted mean of them stays within their bound."""
        step, packing = self.layer(qkv, heads).step, self.packing
        joined = self.run(qkv, torch.bfloat16, STORE)
        return Rounded(self_attention.attend(joined, packing.bounds, packing.offsets, heads, 1 / step), step)

    def run(self, product: Product, out: Tensor | torch.dtype, ending: Any) -> Tensor:
        (weight, scale, bias, step), x, rows = self.layer(product), product.x, self.packing.used
        values = x.values if isinstance(x, Rounded) else kernels.standardised(x.x, rows, 1 / unit_step(x))
        if isinstance(out, torch.dtype):
            out = values.new_empty((len(values), len(weight)), dtype=out)
        kernels.product(values, rows, weight, scale, bias, out, ending, 1 / step)
        return out

    def layer(self, product: Product, heads: int = 0) -> Layer:
        if product.name not in self.layers:
            self.layers[product.name] = self.prepared(product.name, product.x, heads)
        return Layer(*self.layers[product.name])

    def prepared(self, name: str, x: Normed | Rounded, heads: int) -> Layer:
        weight, bias = self.parameters(name)
        if isinstance(x, Normed):
            gains, shifts = self.parameters(x.name)
            weight, bias = weight * gains, bias + weight @ shifts
        if heads:  # the queries take on attention's scale
            for values in weight, bias:
                values[: weight.shape[1]] *= log2(e) * (weight.shape[1] // heads) ** -0.5
        bound = float((weight.norm(dim=1) * weight.shape[1] ** 0.5 + bias.abs()).max())
        step = max(float(weight.abs().max()), 1e-12) / LARGEST
        scale = step * (x.step if isinstance(x, Rounded) else unit_step(x))
        return Layer((weight / step).to(FLOAT8), scale, bias, max(bound, 1.0) / LARGEST)

    def parameters(self, name: str) -> tuple[Tensor, Tensor]:
        return self.plain.read(f"{name}.weight").float(), self.plain.read(f"{name}.bias").float()


def unit_step(x: Normed) -> float:
    return x.x.shape[-1] ** 0.5 / LARGEST


class Float8Encoder:
    def __init__(self, network: Network, plain: TorchOps, layers: dict[str, Layer]) -> None:
        self.network, self.plain, self.layers = network, plain, layers

    def __call__(self, mel: Tensor) -> GpuEncoding:
        return self.encode(mel, self.sinks)

    def encode(self, mel: Tensor, kept_whole: Tensor) -> GpuEncoding:
        """Encode. The last layers, whose errors the decoder would get undiluted, stay in float16."""
        packing = Packing(mel, kept_whole)
        lasts = self.network.encoder(Float8Ops(self.plain, self.layers, packing), mel, packing.packed)
        return GpuEncoding((self.plain.linear(last.x.value, last.name) for last in lasts), packing.groups)

    @cached_property
    def sinks(self) -> Tensor:
        device = self.plain.device

        def unthinned(mel: Floats) -> list[Floats]:
            every_frame = torch.arange(self.network.shape.frames, device=device)
            layers = self.encode(torch.tensor(mel, device=device), every_frame).layers
            return [layer.float().cpu().numpy() for layer in layers]

        return torch.tensor(attention_sinks(self.network, unthinned, "gpu"), device=device)
