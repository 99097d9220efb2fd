"""The decoder's attention: to the cross-attention cache, kept in int8, and to the KV cache."""

# mypy: disable-error-code="no-untyped-def"

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

FRAME_BLOCK = 128  # the frames of a store are padded to a multiple of this
LOG2_E = tl.constexpr(1.4426950408889634)
FOUR_BYTES = tl.constexpr("""{
    .reg .b32 low, high, centre;
    prmt.b32 low, $2, 0x64646464, 0x4140;
    prmt.b32 high, $2, 0x64646464, 0x4342;
    mov.b32 centre, 0x64806480;
    sub.f16x2 $0, low, centre;
    sub.f16x2 $1, high, centre;
}""")


class KeyValueStore(NamedTuple):
    """One layer's keys and values. Where frames are thinned, it holds those of their groups."""

    codes: Tensor  # see `fill_store`
    ranges: Tensor
    stand_ins: Tensor  # (windows, frames): the place of each frame's key
    offsets: Tensor  # (windows, padded frames): log2 of the frames that each key stands for


def fill_store(keys_and_values: Tensor, store: Tensor, ranges: Tensor) -> None:
    """Quantise (windows, frames, 2 x channels), each channel spread over its own range in the window.

    `store` is (windows, 2, heads, padded frames, size), but a head's values lie transposed in their place:
    matrix units read int8 only along the axis that they sum over. `ranges` is (windows, 2, heads, 2, size):
    the value that the code 128 stands for, and the step between two codes.
    """
    windows, _, heads, padded, size = store.shape
    frames = keys_and_values.shape[1]
    _fill[2 * heads, windows](keys_and_values, store, ranges, frames, padded, heads, size, FRAME_BLOCK)


@triton.jit
def _fill(
    given,
    store,
    ranges,
    FRAMES: tl.constexpr,
    PADDED: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    part, window = tl.program_id(0), tl.program_id(1).to(tl.int64)
    frame, channel = tl.arange(0, BLOCK)[:, None], tl.arange(0, SIZE)[None, :]
    given += window * FRAMES * 2 * HEADS * SIZE + part * SIZE + channel
    low, high = tl.full((1, SIZE), float("inf"), tl.float32), tl.full((1, SIZE), float("-inf"), tl.float32)
    for first in range(0, PADDED, BLOCK):
        block = tl.load(given + tl.minimum(first + frame, FRAMES - 1) * 2 * HEADS * SIZE).to(tl.float32)
        low = tl.minimum(low, tl.min(block, 0, keep_dims=True))
        high = tl.maximum(high, tl.max(block, 0, keep_dims=True))
    centre, step = (high + low) / 2, tl.maximum(high - low, 1e-6) / 254
    head = window * 2 * HEADS + part
    tl.store(ranges + head * 2 * SIZE + channel, centre)
    tl.store(ranges + (head * 2 + 1) * SIZE + channel, step)
    store += head * PADDED * SIZE
    for first in range(0, PADDED, BLOCK):
        block = tl.load(given + tl.minimum(first + frame, FRAMES - 1) * 2 * HEADS * SIZE).to(tl.float32)
        codes = ((block - centre) * (1 / step) + 128.5).to(tl.uint8)
        if part < HEADS:
            tl.store(store + (first + frame) * SIZE + channel, codes)
        else:
            tl.store(store + channel * PADDED + first + frame, codes)


def attend_audio(queries: Tensor, store: KeyValueStore, slots: Tensor, spans: Tensor) -> Tensor:
    """Cross-attend. All the queries of a window share one reading of its keys and values."""
    (_, _, heads, padded, size), frames = store.codes.shape, store.stand_ins.shape[1]
    rows, tokens, _ = queries.shape
    count, out = rows // len(slots) * tokens, queries.new_empty(queries.shape)
    at_once, block = (min(triton.next_power_of_2(count), 16), FRAME_BLOCK) if count <= 32 else (64, 64)
    arrays = queries.contiguous(), *store, slots, spans, out
    grid = triton.cdiv(count, at_once), heads, len(slots)
    _attend_audio[grid](*arrays, count, tokens, frames, padded, heads, size, at_once, block, queries.is_cuda)
    return out


@triton.jit
def _centred(codes, NATIVE: tl.constexpr):
    """Return the codes less 128, as float16. Setting the bits of 1024 + code is quicker than converting.
    A card does that for four at once; Triton's interpreter is not `NATIVE`."""
    if NATIVE:
        return tl.inline_asm_elementwise(FOUR_BYTES, "=r,=r,r", [codes], tl.float16, True, 4)
    else:
        return (codes.to(tl.uint16) | 0x6400).to(tl.float16, bitcast=True) - 1152


@triton.jit(do_not_specialize=["count", "tokens"])
def _attend_audio(
    queries,
    store,
    ranges,
    stand_ins,
    offsets,
    slots,
    spans,
    out,
    count,
    tokens,
    FRAMES: tl.constexpr,
    PADDED: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    QUERIES: tl.constexpr,
    BLOCK: tl.constexpr,
    NATIVE: tl.constexpr,
):
    head, window = tl.program_id(1), tl.program_id(2)
    index = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    query, channel = window * count + tl.minimum(index, count - 1), tl.arange(0, SIZE)
    places = (query[:, None].to(tl.int64) * HEADS + head) * SIZE + channel[None, :]
    slot, span = tl.load(slots + window), spans + query // tokens * 2
    first, last = tl.load(stand_ins + slot * FRAMES + tl.load(span)), tl.load(span + 1) - 1
    stop = tl.load(stand_ins + slot * FRAMES + last, mask=last >= 0, other=-1) + 1
    of_keys = slot * 2 * HEADS + head
    of_values = of_keys + HEADS
    # The keys' centre shifts every score of a query alike, so the softmax does not need it.
    steps = tl.load(ranges + (of_keys * 2 + 1) * SIZE + channel) * (LOG2_E * SIZE**-0.5)
    asked = (tl.load(queries + places) * steps[None, :]).to(tl.float16)
    peak, total = tl.full((QUERIES,), -1e30, tl.float32), tl.zeros((QUERIES,), tl.float32)
    mixed = tl.zeros((QUERIES, SIZE), tl.float32)
    end = tl.cdiv(tl.max(stop), 16) * 16  # a load takes 16 bytes at once
    for block in range(tl.min(first) // BLOCK, tl.cdiv(end, BLOCK)):
        frame = block * BLOCK + tl.arange(0, BLOCK)
        keys = store + of_keys * PADDED * SIZE + frame[None, :] * SIZE + channel[:, None]
        values = store + of_values * PADDED * SIZE + channel[None, :] * PADDED + frame[:, None]
        keys, values = tl.load(keys, frame[None, :] < end, 0), tl.load(values, frame[:, None] < end, 0)
        visible = (frame[None, :] >= first[:, None]) & (frame[None, :] < stop[:, None])
        scores = tl.dot(asked, _centred(keys, NATIVE)) + tl.load(offsets + slot * PADDED + frame)[None, :]
        scores = tl.where(visible, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        peak, total = new_peak, total * fade + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(tl.float16), _centred(values, NATIVE), mixed * fade[:, None])
    mixed *= tl.load(ranges + (of_values * 2 + 1) * SIZE + channel)[None, :] / tl.maximum(total, 1)[:, None]
    mixed += tl.load(ranges + of_values * 2 * SIZE + channel)[None, :]
    tl.store(out + places, mixed, mask=index[:, None] < count)


def audio_logits(queries: Tensor, store: KeyValueStore, slots: Tensor, head: int, out: Tensor) -> None:
    """Write one head's logits to `out` (windows, tokens, frames), each row up to a constant."""
    (_, _, heads, padded, size), (windows, tokens, frames) = store.codes.shape, out.shape
    arrays = queries.contiguous(), *store[:3], slots, out
    _audio_logits[triton.cdiv(frames, FRAME_BLOCK), windows](
        *arrays, head, tokens, out.stride(0) // frames, frames, padded, heads, size, 32, FRAME_BLOCK
    )


@triton.jit(do_not_specialize=["head", "tokens", "rows_apart"])
def _audio_logits(
    queries,
    store,
    ranges,
    stand_ins,
    slots,
    out,
    head,
    tokens,
    rows_apart,
    FRAMES: tl.constexpr,
    PADDED: tl.constexpr,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    QUERIES: tl.constexpr,
    BLOCK: tl.constexpr,
):
    window, channel = tl.program_id(1).to(tl.int64), tl.arange(0, SIZE)
    slot, frame = tl.load(slots + window), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[None, :]
    of_keys = slot * 2 * HEADS + head
    places = tl.load(stand_ins + slot * FRAMES + frame, mask=frame < FRAMES, other=0)
    keys = _centred(tl.load(store + (of_keys * PADDED + places) * SIZE + channel[:, None]), False)
    steps = tl.load(ranges + (of_keys * 2 + 1) * SIZE + channel)[None, :] * SIZE**-0.5
    for first in range(0, tokens, QUERIES):
        token = first + tl.arange(0, QUERIES)[:, None]
        own = queries + ((window * tokens + token) * HEADS + head) * SIZE + channel[None, :]
        asked = (tl.load(own, mask=token < tokens, other=0.0) * steps).to(tl.float16)
        real = (token < tokens) & (frame < FRAMES)
        tl.store(out + (window * rows_apart + token) * FRAMES + frame, tl.dot(asked, keys), mask=real)


def attend_cached(
    qkv: Tensor, cache: Tensor, owners: Tensor, places: Tensor, positions: Tensor, heads: int
) -> Tensor:
    """Attend from one token a row. Its key and value go to the row's place in `cache` (places, capacity,
    2 x channels), and those of each earlier position come from the place that `owners` names."""
    rows, size = len(qkv), qkv.shape[2] // 3 // heads
    out = qkv.new_empty((rows, 1, heads * size))
    _attend_cached[rows, heads](
        qkv, cache, owners, places, positions, out, owners.shape[1], heads, size, 64, num_warps=2
    )
    return out


@triton.jit(do_not_specialize=["capacity"])
def _attend_cached(
    qkv,
    cache,
    owners,
    places,
    positions,
    out,
    capacity,
    HEADS: tl.constexpr,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
):
    WIDTH: tl.constexpr = HEADS * SIZE
    row, channel = tl.program_id(0), tl.program_id(1) * SIZE + tl.arange(0, SIZE)
    place, position = tl.load(places + row), tl.load(positions + row).to(tl.int32)
    qkv += row * 3 * WIDTH + channel
    query = tl.load(qkv).to(tl.float32) * (LOG2_E * SIZE**-0.5)
    key, value = tl.load(qkv + WIDTH), tl.load(qkv + 2 * WIDTH)
    tl.store(cache + (place * capacity + position) * 2 * WIDTH + channel, key)
    tl.store(cache + (place * capacity + position) * 2 * WIDTH + WIDTH + channel, value)
    tl.store(owners + row * capacity + position, place)
    peak, total, mixed = tl.sum(query * key), tl.full((), 1.0, tl.float32), value.to(tl.float32)
    for first in range(0, position, BLOCK):
        earlier = first + tl.arange(0, BLOCK)
        known = earlier < position
        owner = tl.load(owners + row * capacity + earlier, mask=known, other=0)
        stored = cache + (owner * capacity + earlier)[:, None] * 2 * WIDTH + channel[None, :]
        keys = tl.load(stored, mask=known[:, None], other=0.0)
        values = tl.load(stored + WIDTH, mask=known[:, None], other=0.0)
        scores = tl.where(known, tl.sum(keys * query[None, :], 1), float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores))
        weights, fade = tl.exp2(scores - new_peak), tl.exp2(peak - new_peak)
        peak, total = new_peak, total * fade + tl.sum(weights)
        mixed = mixed * fade + tl.sum(values * weights[:, None], 0)
    tl.store(out + row * WIDTH + channel, mixed / total)
