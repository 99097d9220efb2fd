"""An encoder's int8 layers, fused with what comes before and after them.

A layer only notes what was asked of it, and runs when its result is needed. So a norm's result, and the large
one between the two layers of a feed-forward block, reach memory only as int8.
"""

from dataclasses import dataclass
from typing import Any

from wordclock.backends.base import Floats, Weights
from wordclock.backends.cpu.attention import PART
from wordclock.backends.cpu.int8_attention import Distances, int8_attention
from wordclock.backends.cpu.int8_matrix import (
    DEPTH,
    Int8Matrix,
    Left,
    activated_product,
    add_product,
    product,
    quantized,
)
from wordclock.backends.cpu.ops import CpuOps, as_rows
from wordclock.backends.packed import Sequences


@dataclass
class Normed:
    x: Floats
    name: str
    values: Floats | None = None  # once something other than an int8 layer has needed them


@dataclass
class Product:
    left: Left
    right: Int8Matrix
    __array_ufunc__ = None  # so that NumPy leaves the sum to `__radd__`

    def heads(self, size: int = PART) -> Floats:
        """Return (1, rows, heads, size), which attention takes as it takes (1, rows, channels)."""
        return product(self.left, self.right, size)[None]

    def __radd__(self, residual: Floats) -> Floats:
        """Add in place: the network has no further use for what it adds to."""
        add_product(self.left, self.right, rows := as_rows(residual))
        return rows.reshape(residual.shape)


@dataclass
class Activated:
    x: Product
    is_silu: bool  # or else GELU


class FusingOps:
    """For one window of an encoder whose linear layers are all `Int8Matrix`, with heads of PART channels."""

    def __init__(self, plain: CpuOps) -> None:
        self.plain, self.conv, self.lookup = plain, plain.conv, plain.lookup

    def norm(self, x: Floats, name: str) -> Normed:
        return Normed(x, name)

    def linear(self, x: Floats | Normed | Activated, name: str) -> Any:
        self.plain.before_layer()
        right = self.plain.layer(name)[0]
        if isinstance(x, Activated):
            left = activated_product(x.x.left, x.x.right, x.is_silu, right)
        elif isinstance(x, Normed):
            left = quantized(as_rows(x.x), right, *self.plain.unpacked(x.name))
        else:
            left = quantized(as_rows(x), right)
        return Product(left, right)

    def gelu(self, x: Floats | Product) -> Floats | Activated:
        return Activated(x, is_silu=False) if isinstance(x, Product) else self.plain.gelu(x)

    def attention(self, qkv: Product, heads: int) -> Floats:
        return int8_attention(qkv.heads()[0], heads, self.plain.offsets)[None]


class FusingPackedOps(FusingOps):
    """For a network whose conformer layers are all `Int8Matrix` and `Distances`. The rest run at once."""

    def __init__(self, plain: CpuOps) -> None:
        super().__init__(plain)
        self.halving_conv = plain.halving_conv

    def worked_out(self, x: Floats | Normed) -> Floats:
        if not isinstance(x, Normed):
            return x
        if x.values is None:
            x.values = self.plain.norm(x.x, x.name)
        return x.values

    def norm(self, x: Floats | Normed, name: str) -> Normed:
        return Normed(self.worked_out(x), name)

    def linear(self, x: Any, name: str) -> Any:
        if isinstance(self.plain.layer(name)[0], Int8Matrix):
            return super().linear(x, name)
        return self.plain.linear(self.worked_out(x), name)

    def silu(self, x: Product) -> Activated:
        return Activated(x, is_silu=True)

    def add_linear(self, residual: Floats | Normed, x: Floats | Activated, name: str) -> Any:
        return self.worked_out(residual) + self.linear(x, name)

    def relative_attention(self, qkv: Product, name: str, heads: int, sequences: Sequences) -> Floats:
        by_heads = qkv.heads(len(qkv.right.offsets) // 3 // heads)[0]
        return self.plain.relative_attention(by_heads, name, heads, sequences)

    def gated_conv(self, x: Product, name: str, sequences: Sequences) -> Floats:
        return self.plain.gated_conv(x.heads(len(x.right.offsets))[0, :, 0], name, sequences)


def can_fuse(packed: Weights, head_size: int) -> bool:
    """Return whether `FusingOps` suits an encoder. A layer is an `Int8Matrix` if its inputs fill blocks."""
    shapes = [packed[name] for name in packed if name.endswith(".shape")]
    whole_blocks = all(shape[1] % DEPTH == 0 for shape in shapes if len(shape) == 2)
    return head_size == PART and whole_blocks and any(name.endswith(".words") for name in packed)


def fused_where_possible(plain: CpuOps) -> Any:
    """Return a packed network's layers, fused if its widths fill blocks and its attention is int8 too."""
    int8 = [name.removesuffix(".words") for name in plain.weights if name.endswith(".words")]
    whole_blocks = all(plain.layer(name)[1][0] % DEPTH == 0 for name in int8)
    has_distances = any(name.endswith(f".{Distances._fields[-1]}") for name in plain.weights)
    return FusingPackedOps(plain) if int8 and whole_blocks and has_distances else plain
