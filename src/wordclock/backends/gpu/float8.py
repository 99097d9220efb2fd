"""The encoder's layers in float8, for large models on Hopper cards.

A layer only notes what was asked of it, and runs when its result is needed. By then it is known which
norm comes before it and which GELU or sum comes after, so they share its kernel.

No scale is calibrated or measured. A standardised row has a length of sqrt(channels), which bounds every
value that follows from it, and float8 is as precise far below its bound as near it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wordclock.backends.base import EncoderNetwork
from wordclock.backends.gpu.kernels import product as kernels
from wordclock.backends.gpu.kernels.product import ADD, FLOAT8, GELU, STORE
from wordclock.backends.gpu.ops import TorchOps

LARGEST = torch.finfo(FLOAT8).max


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor  # float32
    step: float  # what 1 in `weight` stands for
    bound: float  # on its outputs, if its input is standardised


@dataclass
class Normed:
    plain: TorchOps
    x: Tensor
    name: str

    @cached_property
    def value(self) -> Tensor:
        return self.plain.norm(self.x, self.name)


@dataclass
class Product:
    ops: "Float8Ops"
    x: "Tensor | Normed | Activated"
    name: str

    def __radd__(self, residual: Tensor) -> Tensor:
        """In place: the network has no further use for what it adds to."""
        self.ops.run(self, residual, ADD)
        return residual


@dataclass
class Activated:
    product: Product


class Float8Ops:
    def __init__(self, plain: TorchOps) -> None:
        self.plain, self.conv, self.lookup, self.lstm = plain, plain.conv, plain.lookup, plain.lstm
        self.layers: dict[str, Layer] = {}

    def encode(self, network: EncoderNetwork, mel: Tensor) -> Iterator[Tensor]:
        """The last layers, whose errors the decoder would get undiluted, stay in float16."""
        return (self.plain.linear(last.x.value, last.name) for last in network(self, mel))

    def norm(self, x: Tensor, name: str) -> Normed:
        return Normed(self.plain, x, name)

    def linear(self, x: Tensor | Normed | Activated, name: str) -> Product:
        return Product(self, x, name)

    def gelu(self, x: Tensor | Product) -> Tensor | Activated:
        return Activated(x) if isinstance(x, Product) else self.plain.gelu(x)

    def attention(self, qkv: Product, heads: int) -> Tensor:
        return self.plain.attention(self.run(qkv, torch.float16, STORE), heads)

    def run(self, product: Product, out: Tensor | torch.dtype, ending: Any, gain: float = 1.0) -> Tensor:
        layer, (x, step) = self.layer(product), self.operand(product.x)
        if isinstance(out, torch.dtype):
            out = x.new_empty((*x.shape[:-1], len(layer.weight)), dtype=out)
        kernels.product(x, layer.weight, layer.bias, step * layer.step, out, ending, gain)
        return out

    def operand(self, x: Tensor | Normed | Activated) -> tuple[Tensor, float]:
        """Its values, and what 1 stands for in them."""
        if isinstance(x, Normed):
            step = x.x.shape[-1] ** 0.5 / LARGEST
            return kernels.standardised(x.x, 1 / step), step
        if isinstance(x, Activated):
            step = self.layer(x.product).bound / LARGEST
            return self.run(x.product, FLOAT8, GELU, 1 / step), step
        return x, 1.0  # rounding what attention gives would take as long as it saves

    def layer(self, product: Product) -> Layer:
        if product.name not in self.layers:
            self.layers[product.name] = self.prepared(product.name, product.x)
        return self.layers[product.name]

    def prepared(self, name: str, x: Tensor | Normed | Activated) -> Layer:
        weight, bias = self.parameters(name)
        if isinstance(x, Tensor):
            return Layer(weight.half(), bias, 1.0, torch.inf)
        if isinstance(x, Normed):
            gains, shifts = self.parameters(x.name)
            weight, bias = weight * gains, bias + weight @ shifts
        step = max(float(weight.abs().max()), 1e-12) / LARGEST
        bound = float((weight.norm(dim=1) * weight.shape[1] ** 0.5 + bias).max())
        return Layer((weight / step).to(FLOAT8), bias, step, max(bound, 1.0))

    def parameters(self, name: str) -> tuple[Tensor, Tensor]:
        return self.plain.read(f"{name}.weight").float(), self.plain.read(f"{name}.bias").float()
