"""The median filter of the classic aligner, compiled for each width."""

# mypy: disable-error-code="no-untyped-def, assignment"

import torch
import triton
import triton.language as tl
from torch import Tensor

from wordclock.errors import UsageError

BLOCK = 512


def median_filter_batch(x: Tensor, frames: Tensor, width: int) -> Tensor:
    if width < 1 or width % 2 == 0:
        raise UsageError(f"medfilt_width must be an odd number, not {width}")
    x = x.contiguous()
    windows, rows, columns = x.shape
    filtered = torch.empty_like(x)
    _filter[windows * rows, triton.cdiv(columns, BLOCK)](x, frames, filtered, rows, columns, width, BLOCK)
    return filtered


@triton.jit(do_not_specialize=["rows", "columns"])
def _filter(x, frames, filtered, rows, columns, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    length = tl.load(frames + row // rows).to(tl.int32)
    frame = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    spread = (length > WIDTH // 2).to(tl.int32)  # a row too short to reflect stays as it is
    # An insertion sort, unrolled into registers, that keeps only the lower half.
    lowest = ()
    for lane in tl.static_range(WIDTH):
        source = tl.abs(frame + (lane - WIDTH // 2) * spread)
        source = tl.minimum(source, 2 * (length - 1) - source)
        value = tl.load(x + row * columns + source, mask=frame < length, other=0.0)
        merged = ()
        for rank in tl.static_range(len(lowest)):
            merged = merged + (tl.minimum(lowest[rank], value),)
            value = tl.maximum(lowest[rank], value)
        if lane <= WIDTH // 2:
            merged = merged + (value,)
        lowest = merged
    tl.store(filtered + row * columns + frame, lowest[WIDTH // 2], mask=frame < columns)
