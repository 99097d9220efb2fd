"""Depthwise convolutions, with the activations before and after them."""

# mypy: disable-error-code="no-untyped-def, assignment"

import triton
import triton.language as tl
from torch import Tensor

from wordclock.backends.packed import Sequences

ROWS, BANDS, CHANNELS = 24, 16, 256  # of a program


def gated_conv(x: Tensor, weight: Tensor, bias: Tensor, sequences: Sequences) -> Tensor:
    (taps, width), lengths = weight.shape, sequences.lengths
    out = x.new_empty((len(x), width))
    _gated[triton.cdiv(width, CHANNELS), triton.cdiv(max(lengths), ROWS), len(lengths)](
        x.contiguous(), weight, bias, sequences.bounds, out, taps, width, ROWS, CHANNELS, num_warps=2
    )
    return out


@triton.jit
def _gated(
    x,
    weight,
    bias,
    bounds,
    out,
    TAPS: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    """The taps slide down the rows in registers, so each row's gate is worked out about once."""
    channel = tl.minimum(tl.program_id(0) * CHANNELS, max(WIDTH - CHANNELS, 0)) + tl.arange(0, CHANNELS)
    first, stop = tl.load(bounds + tl.program_id(2)), tl.load(bounds + tl.program_id(2) + 1)
    top, real = first + tl.program_id(1) * ROWS, channel < WIDTH
    if top >= stop:
        return
    start, factors, recent = tl.load(bias + channel, mask=real).to(tl.float32), (), ()
    for tap in tl.static_range(TAPS):
        factors = factors + (tl.load(weight + tap * WIDTH + channel, mask=real).to(tl.float32),)
    for step in tl.static_range(ROWS + TAPS - 1):
        row = top + step - TAPS // 2
        places = x + row * 2 * WIDTH + channel
        inside = channel < tl.where(row >= first, tl.where(row < stop, WIDTH, 0), 0)
        gate = tl.sigmoid(tl.load(places + WIDTH, mask=inside, other=0.0).to(tl.float32))
        recent = recent + (tl.load(places, mask=inside, other=0.0) * gate,)
        if step >= TAPS - 1:
            sums, row = start, row - TAPS // 2
            for tap in tl.static_range(TAPS):
                sums += recent[step - TAPS + 1 + tap] * factors[tap]
            tl.store(
                out + row * WIDTH + channel,
                sums * tl.sigmoid(sums),
                mask=channel < tl.where(row < stop, WIDTH, 0),
            )


def halving_conv(x: Tensor, weight: Tensor, bias: Tensor, valid: Tensor, rectify: bool) -> Tensor:
    (time, bands, inputs), width = x.shape, len(bias)
    out = bias.new_empty((triton.cdiv(time, 2), triton.cdiv(bands, 2), width))
    _halving[len(out), triton.cdiv(out.shape[1], BANDS)](
        *(x.contiguous(), weight, bias, valid.contiguous(), out, time, bands, inputs, width, rectify),
        *(BANDS, triton.next_power_of_2(width)),
    )
    return out


@triton.jit(do_not_specialize=["time"])
def _halving(
    x,
    weight,
    bias,
    valid,
    out,
    time,
    HEIGHT: tl.constexpr,
    INPUTS: tl.constexpr,
    WIDTH: tl.constexpr,
    RECTIFY: tl.constexpr,
    BANDS: tl.constexpr,
    LANES: tl.constexpr,
):
    HALF: tl.constexpr = (HEIGHT + 1) // 2
    step, band = tl.program_id(0).to(tl.int64), tl.program_id(1) * BANDS + tl.arange(0, BANDS)[:, None]
    channel = tl.arange(0, LANES)[None, :]
    real = channel < WIDTH
    sums = tl.zeros((BANDS, LANES), tl.float32) + tl.load(bias + channel, mask=real)
    for tap in tl.static_range(9):
        row, source = 2 * step - 1 + tap // 3, 2 * band - 1 + tap % 3
        is_valid = tl.load(valid + row, mask=(row >= 0) & (row < time), other=0) != 0
        inside = (source >= 0) & (source < tl.where(is_valid, HEIGHT, 0))
        if INPUTS == 1:
            values = tl.load(x + row * HEIGHT + source, mask=inside, other=0.0)
        else:
            values = tl.load(x + (row * HEIGHT + source) * WIDTH + channel, mask=inside & real, other=0.0)
        if RECTIFY:
            values = tl.maximum(values, 0.0)
        sums += values.to(tl.float32) * tl.load(weight + tap * WIDTH + channel, mask=real)
    tl.store(out + (step * HALF + band) * WIDTH + channel, sums, mask=real & (band < HALF))
