"""The encoder's matrix products on Hopper, with what follows each done before the result leaves the chip."""

# mypy: disable-error-code="no-untyped-def"

from math import gcd

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from wordclock.backends.gpu.cards import core_count

FLOAT8 = torch.float8_e4m3fn
STORE, GELU, ADD = map(tl.constexpr, range(3))
ROWS, COLUMNS, DEPTH = 128, 256, 128  # of a tile


def product(
    x: Tensor, rows: Tensor, weight: Tensor, scale: float, bias: Tensor, out: Tensor, ending: int, gain: float
) -> None:
    """Write `scale * x @ weight.T + bias` to `out`: as it is, added, or as `gain` times its GELU.

    `rows` says how many are in use. It lies on the device, so one CUDA graph serves every length.
    """
    columns = gcd(len(weight), COLUMNS)
    # A sum leaves in two halves, which frees the memory for reading one more block ahead.
    halves = ending == ADD
    cores = core_count(str(x.device))
    _product[(cores,)](
        TensorDescriptor.from_tensor(x, [ROWS, DEPTH]),
        TensorDescriptor.from_tensor(weight, [columns, DEPTH]),
        TensorDescriptor.from_tensor(out, [ROWS, columns // 2 if halves else columns]),
        *(
            rows,
            scale,
            bias,
            gain,
            len(weight) // columns,
            weight.shape[1] // DEPTH,
            ending,
            ROWS,
            columns,
            DEPTH,
            x.is_cuda,
        ),
        num_warps=8,
        num_stages=4 if halves else 3,
    )


@triton.jit
def _gelu(x, NATIVE: tl.constexpr):
    """Return GELU's tanh form, which is within 0.0005 of the true one: far finer than float8."""
    inner = x * (0.7978845608 + 0.0356774081 * x * x)
    if NATIVE:
        bent = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [inner], tl.float32, True, 1)
    else:
        bent = 2 * tl.sigmoid(2 * inner) - 1
    return 0.5 * x * bent + 0.5 * x


@triton.jit
def _scaled(sums, scale, bias, column):
    return sums * scale + tl.load(bias + column + tl.arange(0, sums.shape[1]))[None, :]


@triton.jit
def _add(out, row, column, sums, NATIVE: tl.constexpr):
    if NATIVE:
        out.atomic_add([row, column], sums.to(out.dtype))  # the copy engine adds, while we go on
    else:
        out.store([row, column], out.load([row, column]) + sums.to(out.dtype))


@triton.jit(do_not_specialize=["across", "blocks"])
def _product(
    x,
    weight,
    out,
    rows,
    scale,
    bias,
    gain,
    across,
    blocks,
    ENDING: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    NATIVE: tl.constexpr,
):
    """Triton's interpreter, which is not `NATIVE`, lacks two of the card's instructions."""
    tiles = tl.cdiv(tl.load(rows), ROWS) * across
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, column = tile // across * ROWS, tile % across * COLUMNS
        sums = tl.zeros((ROWS, COLUMNS), tl.float32)
        for block in range(blocks):
            sums = tl.dot(x.load([row, block * DEPTH]), weight.load([column, block * DEPTH]).T, sums)
        if ENDING == ADD:
            left, right = sums.reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1).split()
            middle = column + COLUMNS // 2
            _add(out, row, column, _scaled(left, scale, bias, column), NATIVE)
            _add(out, row, middle, _scaled(right, scale, bias, middle), NATIVE)
        else:
            sums = _scaled(sums, scale, bias, column)
            if ENDING == GELU:
                sums = _gelu(sums, NATIVE) * gain
            out.store([row, column], sums.to(out.dtype))


def standardised(x: Tensor, rows: Tensor, gain: float) -> Tensor:
    """Return a layer norm without its weights, times `gain`, in float8."""
    out, channels = torch.empty_like(x, dtype=FLOAT8), x.shape[-1]
    # Two blocks cover 1280 channels exactly, where one would leave three lanes in eight idle.
    wide = triton.next_power_of_2(channels) // 2
    _standardise[(len(x),)](
        x, out, rows, gain, channels, wide, triton.next_power_of_2(channels - wide), num_warps=1
    )
    return out


@triton.jit
def _standardise(x, out, rows, gain, CHANNELS: tl.constexpr, WIDE: tl.constexpr, REST: tl.constexpr):
    # From the last row back: those were written last, so more of them are still in the cache.
    row = tl.load(rows) - 1 - tl.program_id(0)
    if row < 0:
        return
    first, second = row * CHANNELS + tl.arange(0, WIDE), row * CHANNELS + WIDE + tl.arange(0, REST)
    real = tl.arange(0, REST) < CHANNELS - WIDE
    left, right = tl.load(x + first).to(tl.float32), tl.load(x + second, mask=real, other=0.0).to(tl.float32)
    mean = (tl.sum(left) + tl.sum(right)) / CHANNELS
    left, right = left - mean, tl.where(real, right - mean, 0.0)
    scale = gain * tl.rsqrt((tl.sum(left * left) + tl.sum(right * right)) / CHANNELS + 1e-5)
    tl.store(out + first, left * scale)
    tl.store(out + second, right * scale, mask=real)
