"""The encoder's int8 layers, fused with what comes before and after them.

A layer only notes what was asked of it, and runs when its result is needed. So a norm's result, and the large
one between the two layers of a feed-forward block, reach memory only as int8.
"""

from dataclasses import dataclass

from wordclock.backends.base import Floats, Weights
from wordclock.backends.cpu.attention import PART
from wordclock.backends.cpu.int8_attention import int8_attention
from wordclock.backends.cpu.int8_matrix import (
    DEPTH,
    Int8Matrix,
    Left,
    add_product,
    gelu_product,
    product,
    quantized,
)
from wordclock.backends.cpu.ops import CpuOps, as_rows


@dataclass
class Normed:
    x: Floats
    name: str


@dataclass
class Product:
    left: Left
    right: Int8Matrix
    __array_ufunc__ = None  # so that NumPy leaves the sum to `__radd__`

    def heads(self) -> Floats:
        """Return (1, rows, heads, PART), which attention takes as it takes (1, rows, channels)."""
        return product(self.left, self.right, PART)[None]

    def __radd__(self, residual: Floats) -> Floats:
        """Add in place: the network has no further use for what it adds to."""
        add_product(self.left, self.right, rows := as_rows(residual))
        return rows[None]


@dataclass
class Gelu:
    x: Product


class FusingOps:
    """For one window of an encoder whose linear layers are all `Int8Matrix`, with heads of PART channels."""

    def __init__(self, plain: CpuOps) -> None:
        self.plain, self.conv, self.lookup, self.norm = plain, plain.conv, plain.lookup, Normed

    def linear(self, x: Floats | Normed | Gelu, name: str) -> Product:
        self.plain.before_layer()
        right = self.plain.layer(name)[0]
        if isinstance(x, Gelu):
            left = gelu_product(x.x.left, x.x.right, right)
        elif isinstance(x, Normed):
            left = quantized(as_rows(x.x), right, *self.plain.unpacked(x.name))
        else:
            left = quantized(as_rows(x), right)
        return Product(left, right)

    def gelu(self, x: Floats | Product) -> Floats | Gelu:
        return Gelu(x) if isinstance(x, Product) else self.plain.gelu(x)

    def attention(self, qkv: Product, heads: int) -> Floats:
        return int8_attention(qkv.heads()[0], heads, self.plain.offsets)[None]


def can_fuse(packed: Weights, head_size: int) -> bool:
    """Return whether `FusingOps` suits an encoder. A layer is an `Int8Matrix` if its inputs fill blocks."""
    shapes = [packed[name] for name in packed if name.endswith(".shape")]
    whole_blocks = all(shape[1] % DEPTH == 0 for shape in shapes if len(shape) == 2)
    return head_size == PART and whole_blocks and any(name.endswith(".words") for name in packed)
