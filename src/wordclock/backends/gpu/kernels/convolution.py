"""A convolution along time as a matrix product that reads its taps where they lie."""

# mypy: disable-error-code="no-untyped-def"

from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from wordclock.backends.gpu.cards import core_count, is_hopper


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int  # bytes
    warps: int
    stages: int


WIDE, NARROW = Tile(128, 128, 128, 8, 3), Tile(128, 64, 128, 4, 3)
# With few rows, a product's time goes on reading the weights, so every core should read a share of them.
# These were timed on an H100 with the shapes of a decoding step.
SMALL = Tile(64, 16, 512, 4, 4), Tile(64, 32, 512, 4, 4), Tile(64, 64, 256, 4, 5), Tile(128, 64, 256, 8, 4)


def multiply(x: Tensor, matrix: Tensor, bias: Tensor | None, residual: Tensor | None = None) -> Tensor:
    """Return `x @ matrix.T + bias`, as a convolution with one tap. A `residual` gets it added, in place."""
    (*leading, _), (outputs, channels) = x.shape, matrix.shape
    out, rows = matrix.new_empty((*leading, outputs)) if residual is None else residual, prod(leading)
    tile = small_tile(rows, outputs, x.device) if matrix.itemsize == 2 else None
    _launch(x, matrix, bias, out, (1, rows), (outputs, channels, 1), 1, 1, tile, adds=residual is not None)
    return out


@lru_cache(4096)
def small_tile(rows: int, columns: int, device: torch.device) -> Tile | None:
    """Return the smallest tile of which a product makes at most one for each core, if there is one."""
    for tile in SMALL:
        if -(-rows // tile.rows) * -(-columns // tile.columns) <= core_count(str(device)):
            # Other cards have about half as much shared memory.
            return tile if is_hopper(str(device)) else tile._replace(depth=tile.depth // 2)
    return None


def convolve(
    x: Tensor, matrix: Tensor, bias: Tensor | None, shape: tuple[int, ...], stride: int, dilation: int
) -> Tensor:
    """Convolve (batch, time, channels) with a weight of `shape`, whose `matrix` has the taps side by side."""
    batch, time, _ = x.shape
    out = matrix.new_empty((batch, -(-time // stride), shape[0]))
    _launch(x, matrix, bias, out, (batch, time), shape, stride, dilation, None)
    return out


def _launch(
    x: Tensor,
    matrix: Tensor,
    bias: Tensor | None,
    out: Tensor,
    sizes: tuple[int, int],
    shape: tuple[int, ...],
    stride: int,
    dilation: int,
    tile: Tile | None,
    adds: bool = False,
) -> None:
    (batch, time), (outputs, channels, taps) = sizes, shape
    tile, steps = tile or (WIDE if outputs > 64 and matrix.itemsize == 2 else NARROW), -(-time // stride)
    runs = 1 if dilation == 1 else taps  # of inputs that lie together
    lead, run = (taps - 1) * dilation // 2, taps // runs * channels
    # Sizes go in as multiples of a unit. Triton then knows how much it may load at once, without compiling
    # anew for every layer.
    unit, out_unit = gcd(channels, 8), gcd(outputs, 8)
    _convolve[(batch * -(-steps // tile.rows) * -(-outputs // tile.columns),)](
        *(x.contiguous(), matrix, bias, out, time, steps, stride, dilation, lead, runs, int(adds)),
        *(channels // unit, run // unit, matrix.shape[1] // unit, outputs // out_unit),
        *(unit, out_unit, tile.rows, tile.columns, tile.depth // matrix.itemsize),
        num_warps=tile.warps,
        num_stages=tile.stages,
    )


@triton.jit(do_not_specialize=range(4, 15))
def _convolve(
    x,
    matrix,
    bias,
    out,
    time,
    steps,
    stride,
    dilation,
    lead,
    runs,
    adds,
    channels,
    run,
    width,
    outputs,
    UNIT: tl.constexpr,
    OUT_UNIT: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    channels, run, width, outputs = channels * UNIT, run * UNIT, width * UNIT, outputs * OUT_UNIT
    across, down, blocks = tl.cdiv(outputs, COLUMNS), tl.cdiv(steps, ROWS), tl.cdiv(run, DEPTH)
    column = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    step = tl.program_id(0) // across % down * ROWS + tl.arange(0, ROWS)[:, None]
    item = (tl.program_id(0) // across // down).to(tl.int64)
    x += item * time * channels
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for block in range(runs * blocks):
        tap, within = block // blocks, block % blocks * DEPTH + tl.arange(0, DEPTH)
        places = (step * stride - lead + tap * dilation) * channels + within[None, :]
        inside = (places >= 0) & (places < time * channels) & (within[None, :] < run)
        given = tl.load(x + places, mask=inside, other=0.0)
        known = (within[:, None] < run) & (column < outputs)
        weights = tl.load(matrix + column * width + tap * run + within[:, None], mask=known, other=0.0)
        # Three passes in tf32 are as exact as float32, and the matrix units take them.
        sums = tl.dot(given, weights, sums, input_precision="tf32x3")
    if bias is not None:
        sums += tl.load(bias + column, mask=column < outputs)
    targets, real = out + (item * steps + step) * outputs + column, (step < steps) & (column < outputs)
    result = sums.to(out.dtype.element_ty)
    if adds:  # not a constant, or there would be twice as many kernels to compile and load
        result += tl.load(targets, mask=real)
    tl.store(targets, result, mask=real)
