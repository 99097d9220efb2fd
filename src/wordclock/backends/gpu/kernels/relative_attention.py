"""Self-attention with a term for the distance between query and key, over sequences that lie end to end."""

# mypy: disable-error-code="no-untyped-def"

import triton
import triton.language as tl
from torch import Tensor

from wordclock.backends.gpu.kernels.attention import LOG2_E
from wordclock.backends.packed import Sequences

BLOCK = 64  # queries, and keys
WARPS, STAGES = 4, 1


def attend(qkv: Tensor, distances: Tensor, offsets: Tensor, heads: int, sequences: Sequences) -> Tensor:
    """Attend: (rows, 3 x channels) -> (rows, channels). `distances` is (heads x 2 x reach, size)."""
    size, lengths = distances.shape[1], sequences.lengths
    out = qkv.new_empty((len(qkv), heads * size))
    _attend[triton.cdiv(max(lengths), BLOCK), heads, len(lengths)](
        *(qkv.contiguous(), distances, offsets, sequences.bounds, out),
        *(heads, size, len(distances) // heads // 2, BLOCK),
        num_warps=WARPS,
        num_stages=STAGES,
    )
    return out


@triton.jit
def _terms(queries, distances, offsets, first, REACH: tl.constexpr, BLOCK: tl.constexpr):
    """Return each query's terms for a block of distances, rotated so that a key's lies in its column."""
    place = tl.arange(0, BLOCK)
    # Outside this range lie only the distances of rows past the sequence's end.
    rows = tl.minimum(tl.maximum(first + place, 0), 2 * REACH - 1)
    block = tl.load(distances + rows[None, :] * queries.shape[1] + tl.arange(0, queries.shape[1])[:, None])
    terms = tl.dot(queries, block) + tl.load(offsets + rows)[None, :]
    return tl.gather(terms, (place[None, :] - place[:, None] + BLOCK) % BLOCK, 1)


@triton.jit
def _attend(
    qkv,
    distances,
    offsets,
    bounds,
    out,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    REACH: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """A block of keys needs two blocks of distances, and shares one of them with the block before."""
    WIDTH: tl.constexpr = HEADS * SIZE
    top, head, first = tl.program_id(0) * BLOCK, tl.program_id(1), tl.load(bounds + tl.program_id(2))
    length = (tl.load(bounds + tl.program_id(2) + 1) - first).to(tl.int32)
    if top >= length:
        return
    place, channel = tl.arange(0, BLOCK), head * SIZE + tl.arange(0, SIZE)
    qkv += first * 3 * WIDTH
    distances += head * 2 * REACH * SIZE
    offsets += head * 2 * REACH
    queries = tl.load(qkv + tl.minimum(top + place, length - 1)[:, None] * 3 * WIDTH + channel[None, :])
    peak, total = tl.full((BLOCK,), -1e30, tl.float32), tl.zeros((BLOCK,), tl.float32)
    mixed = tl.zeros((BLOCK, SIZE), tl.float32)
    earlier = _terms(queries, distances, offsets, REACH - top - BLOCK, REACH, BLOCK)
    for start in range(0, length, BLOCK):
        later = _terms(queries, distances, offsets, REACH - top + start, REACH, BLOCK)
        rows = tl.minimum(start + place, length - 1) * 3 * WIDTH
        scores = tl.dot(queries, tl.load(qkv + WIDTH + rows[None, :] + channel[:, None])) * SIZE**-0.5
        scores += tl.where(place[None, :] < place[:, None], earlier, later)
        scores = tl.where(start + place[None, :] < length, scores * LOG2_E, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        peak, total, earlier = new_peak, total * fade + tl.sum(weights, 1), later
        values = tl.load(qkv + 2 * WIDTH + rows[:, None] + channel[None, :])
        mixed = tl.dot(weights.to(values.dtype), values, mixed * fade[:, None])
    places = (first + top + place)[:, None] * WIDTH + channel[None, :]
    tl.store(out + places, mixed / total[:, None], mask=(top + place)[:, None] < length)
