"""The encoder's attention on Hopper, over windows of any lengths that lie end to end."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from wordclock.backends.gpu.kernels.product import FLOAT8

QUERIES, KEYS = 128, 64  # of a block
WARPS, STAGES, REGISTERS = 8, 4, 128  # two programs fit a core: one multiplies while the other exponentiates
SAFE = tl.constexpr(
    2.0**80
)  # weights that add up to no more, and no less than its inverse, have lost nothing


def attend(qkv: Tensor, bounds: Tensor, offsets: Tensor, heads: int, gain: float) -> Tensor:
    """Attend, from (rows, 3 x channels) in bfloat16 to `gain` times (rows, channels) in float8.

    The queries are scaled already, so that a key's weight is 2 ** (query . key + its row's offset).
    `bounds` is (windows, 3): a window's first row, its first with an offset, and the one after its last.
    """
    rows, size = len(qkv), qkv.shape[1] // 3 // heads
    out = qkv.new_empty((rows, heads * size), dtype=FLOAT8)
    _attend[triton.cdiv(rows // len(bounds), QUERIES), heads, len(bounds)](
        TensorDescriptor.from_tensor(qkv, [QUERIES, size]),
        TensorDescriptor.from_tensor(qkv, [KEYS, size]),
        *(bounds, offsets, out, gain, heads, size, QUERIES, KEYS),
        num_warps=WARPS,
        num_stages=STAGES,
        maxnreg=REGISTERS,
    )
    return out


@triton.jit
def _last_scores(queries, qkv, offsets, column, row, stop, KEYS: tl.constexpr):
    """Score a block, with offsets. A last one is moved back to end with the window, as NaN may follow."""
    start = tl.minimum(row, stop - KEYS)
    rows = start + tl.arange(0, KEYS)
    added = tl.load(offsets + rows, mask=rows >= row, other=float("-inf"))
    return tl.dot(queries, qkv.load([start, column]).T) + added[None, :], start


@triton.jit
def _mix(scores, values, total, mixed):
    weights = tl.exp2(scores)
    return total + tl.sum(weights, 1), tl.dot(weights.to(values.dtype), values, mixed)


@triton.jit
def _attend(
    asking,
    qkv,
    bounds,
    offsets,
    out,
    gain,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
):
    """bfloat16 has the range for attention weights as they are, which saves tracking each row's largest."""
    WIDTH: tl.constexpr = HEADS * SIZE
    bounds += 3 * tl.program_id(2)
    first, plain, stop = tl.load(bounds), tl.load(bounds + 1), tl.load(bounds + 2)
    top, column = first + tl.program_id(0) * QUERIES, tl.program_id(1) * SIZE
    if top >= stop:
        return
    rows = top + tl.arange(0, QUERIES)
    queries = asking.load([top, column])
    total, mixed = tl.zeros((QUERIES,), tl.float32), tl.zeros((QUERIES, SIZE), tl.float32)
    keys, values, plain = WIDTH + column, 2 * WIDTH + column, plain - (plain - first) % KEYS
    for row in range(first, plain, KEYS):
        total, mixed = _mix(tl.dot(queries, qkv.load([row, keys]).T), qkv.load([row, values]), total, mixed)
    for row in tl.range(plain, stop, KEYS, num_stages=1):
        scores, start = _last_scores(queries, qkv, offsets, keys, row, stop, KEYS)
        total, mixed = _mix(scores, qkv.load([start, values]), total, mixed)
    if tl.max((rows < stop) & ((total > SAFE) | (total < 1 / SAFE))):
        peak = tl.full((QUERIES,), float("-inf"), tl.float32)
        total, mixed = tl.zeros_like(total), tl.zeros_like(mixed)
        for row in tl.range(first, stop, KEYS, num_stages=1):
            scores, start = _last_scores(queries, qkv, offsets, keys, row, stop, KEYS)
            new_peak = tl.maximum(peak, tl.max(scores, 1))
            peak, fade = new_peak, tl.exp2(peak - new_peak)
            block = qkv.load([start, values])
            total, mixed = _mix(scores - peak[:, None], block, total * fade, mixed * fade[:, None])
    places = rows[:, None] * WIDTH + column + tl.arange(0, SIZE)[None, :]
    tl.store(out + places, mixed * (gain / total)[:, None], mask=rows[:, None] < stop)
