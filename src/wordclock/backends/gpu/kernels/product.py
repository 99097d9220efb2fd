"""The encoder's matrix products on Hopper, with what follows each done before the result leaves the chip."""

# mypy: disable-error-code="no-untyped-def"

from math import gcd

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

FLOAT8 = torch.float8_e4m3fn
STORE, GELU, ADD = map(tl.constexpr, range(3))
ROWS, COLUMNS, DEPTH_BYTES = 128, 256, 128  # of a tile


def product(
    x: Tensor, weight: Tensor, bias: Tensor, scale: float, out: Tensor, ending: int, gain: float = 1.0
) -> None:
    """`scale * x @ weight.T + bias` goes into `out`: as it is, added, or as `gain` times its GELU."""
    x, out = x.flatten(0, -2), out.view(-1, len(weight))
    depth, columns = DEPTH_BYTES // x.itemsize, gcd(len(weight), COLUMNS)
    tiles = triton.cdiv(len(x), ROWS) * len(weight) // columns
    cores = torch.cuda.get_device_properties(x.device).multi_processor_count if x.is_cuda else 2
    _product[(min(tiles, cores),)](
        TensorDescriptor.from_tensor(x, [ROWS, depth]),
        TensorDescriptor.from_tensor(weight, [columns, depth]),
        TensorDescriptor.from_tensor(out, [ROWS, columns]),
        *(bias, scale, gain, tiles, *weight.shape, ending, ROWS, columns, depth, x.is_cuda),
        num_warps=8,
        num_stages=3,
    )


@triton.jit
def _gelu(x, NATIVE: tl.constexpr):
    """The tanh form, which is within 0.0005 of the true one: far finer than the float8 it is stored in."""
    inner = x * (0.7978845608 + 0.0356774081 * x * x)
    if NATIVE:
        bent = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [inner], tl.float32, True, 1)
    else:
        bent = 2 * tl.sigmoid(2 * inner) - 1
    return 0.5 * x * bent + 0.5 * x


@triton.jit(do_not_specialize=["tiles"])
def _product(
    x,
    weight,
    out,
    bias,
    scale,
    gain,
    tiles,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
    ENDING: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    NATIVE: tl.constexpr,
):
    """Triton's interpreter, which is not `NATIVE`, lacks two of the card's instructions."""
    ACROSS: tl.constexpr = OUTPUTS // COLUMNS
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, column = tile // ACROSS * ROWS, tile % ACROSS * COLUMNS
        sums = tl.zeros((ROWS, COLUMNS), tl.float32)
        for block in range(INPUTS // DEPTH):
            sums = tl.dot(x.load([row, block * DEPTH]), weight.load([column, block * DEPTH]).T, sums)
        sums = sums * scale + tl.load(bias + column + tl.arange(0, COLUMNS))[None, :]
        if ENDING == GELU:
            sums = _gelu(sums, NATIVE) * gain
        if ENDING == ADD and NATIVE:
            out.atomic_add([row, column], sums.to(out.dtype))  # the copy engine adds, while we go on
        elif ENDING == ADD:
            out.store([row, column], out.load([row, column]) + sums.to(out.dtype))
        else:
            out.store([row, column], sums.to(out.dtype))


def standardised(x: Tensor, gain: float) -> Tensor:
    """A layer norm without its weights, times `gain`, in float8."""
    out, channels = torch.empty_like(x, dtype=FLOAT8), x.shape[-1]
    lanes = triton.next_power_of_2(channels)
    _standardise[(x.numel() // channels,)](x, out, gain, channels, lanes, num_warps=1)
    return out


@triton.jit
def _standardise(x, out, gain, CHANNELS: tl.constexpr, LANES: tl.constexpr):
    real = tl.arange(0, LANES) < CHANNELS
    places = tl.program_id(0).to(tl.int64) * CHANNELS + tl.arange(0, LANES)
    row = tl.load(x + places, mask=real, other=0.0).to(tl.float32)
    row = tl.where(real, row - tl.sum(row) / CHANNELS, 0.0)
    tl.store(out + places, row * (gain * tl.rsqrt(tl.sum(row * row) / CHANNELS + 1e-5)), mask=real)
