"""Softmax and layer norm, a program a row. PyTorch's take twice as long on a decoding step's shapes."""

# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

LONGEST_BLOCK = 16384


def softmax(x: Tensor, scale: float) -> Tensor:
    """Return the softmax of `scale * x` over the last axis, in float32."""
    out, length = x.new_empty(x.shape, dtype=torch.float32), x.shape[-1]
    block = min(triton.next_power_of_2(length), LONGEST_BLOCK)
    warps = max(block // 512, 1)
    _softmax[(x.numel() // length,)](x.contiguous(), out, float(scale), length, block, num_warps=warps)
    return out


@triton.jit
def _softmax(x, out, scale, LENGTH: tl.constexpr, BLOCK: tl.constexpr):
    x, out = x + tl.program_id(0).to(tl.int64) * LENGTH, out + tl.program_id(0).to(tl.int64) * LENGTH
    peak, total = tl.full((), -1e30, tl.float32), tl.zeros((), tl.float32)
    for first in tl.static_range(0, LENGTH, BLOCK):
        places = first + tl.arange(0, BLOCK)
        block = tl.load(x + places, mask=places < LENGTH, other=float("-inf")).to(tl.float32) * scale
        new_peak = tl.maximum(peak, tl.max(block))
        peak, total = new_peak, total * tl.exp(peak - new_peak) + tl.sum(tl.exp(block - new_peak))
    for first in tl.static_range(0, LENGTH, BLOCK):
        places = first + tl.arange(0, BLOCK)
        block = tl.load(x + places, mask=places < LENGTH).to(tl.float32) * scale
        tl.store(out + places, tl.exp(block - peak) * (1 / total), mask=places < LENGTH)


def norm(x: Tensor, gains: Tensor, shifts: Tensor) -> Tensor:
    out, channels = x.new_empty(x.shape), x.shape[-1]
    _norm[(x.numel() // channels,)](
        x.contiguous(), gains, shifts, out, channels, triton.next_power_of_2(channels)
    )
    return out


@triton.jit
def _norm(x, gains, shifts, out, CHANNELS: tl.constexpr, LANES: tl.constexpr):
    channel = tl.arange(0, LANES)
    real, places = channel < CHANNELS, tl.program_id(0).to(tl.int64) * CHANNELS + channel
    row = tl.load(x + places, mask=real, other=0.0).to(tl.float32)
    gain, shift = tl.load(gains + channel, mask=real), tl.load(shifts + channel, mask=real)
    row = tl.where(real, row - tl.sum(row) / CHANNELS, 0.0)
    tl.store(out + places, row * tl.rsqrt(tl.sum(row * row) / CHANNELS + 1e-5) * gain + shift, mask=real)


def top(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the largest values of each row and their places, largest first. Ties go to the earlier one."""
    shape, length = (*x.shape[:-1], count), x.shape[-1]
    values, places = x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)
    block = min(triton.next_power_of_2(length), LONGEST_BLOCK // 2)
    warps = max(block // 256, 1)
    _top[(x.numel() // length,)](x.contiguous(), values, places, count, length, block, num_warps=warps)
    return values, places


@triton.jit(do_not_specialize=["count"])
def _top(x, values, places, count, LENGTH: tl.constexpr, BLOCK: tl.constexpr):
    """Each round finds the first value that comes after the last one found, in that order."""
    row = tl.program_id(0).to(tl.int64)
    last, last_place = tl.full((), float("inf"), tl.float32), tl.full((), -1, tl.int32)
    for rank in range(count):
        best, found = tl.full((BLOCK,), float("-inf"), tl.float32), tl.full((BLOCK,), LENGTH, tl.int32)
        for first in tl.static_range(0, LENGTH, BLOCK):
            place = first + tl.arange(0, BLOCK)
            block = tl.load(x + row * LENGTH + place, mask=place < LENGTH, other=float("nan")).to(tl.float32)
            is_left = (block < last) | ((block == last) & (place > last_place))
            is_better = is_left & ((block > best) | (found == LENGTH))
            best, found = tl.where(is_better, block, best), tl.where(is_better, place, found)
        last = tl.max(best)
        last_place = tl.min(tl.where(best == last, found, LENGTH))
        tl.store(values + row * count + rank, last)
        tl.store(places + row * count + rank, tl.minimum(last_place, LENGTH - 1))
