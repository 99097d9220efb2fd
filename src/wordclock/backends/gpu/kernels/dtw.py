"""The dynamic time warping of the classic aligner: a program a window, an anti-diagonal a step."""

# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor


def dtw_batch(costs: Tensor, rows: Tensor, frames: Tensor) -> Tensor:
    costs = costs.contiguous()
    windows, height, width = costs.shape
    lanes = max(triton.next_power_of_2(height), 128)
    arrivals = costs.new_empty((windows, height + width, lanes), dtype=torch.int32)
    entries = costs.new_zeros((windows, height), dtype=torch.int64)
    _warp[(windows,)](costs, rows, frames, arrivals, entries, height, width, lanes, num_warps=4)
    return entries


@triton.jit(do_not_specialize=["height", "width"])
def _warp(costs, rows, frames, arrivals, entries, height, width, LANES: tl.constexpr):
    """A cell's arrival is twice the frame at which its path entered the row, plus 1 if it came diagonally.
    So the way back takes one step a row, not one a cell."""
    window = tl.program_id(0).to(tl.int64)
    own_rows, own_frames = tl.load(rows + window).to(tl.int32), tl.load(frames + window).to(tl.int32)
    row = tl.arange(0, LANES)
    costs += window * height * width + row * (width - 1)
    arrivals += window * (height + width) * LANES
    left = tl.full((LANES,), float("inf"), tl.float32)
    diagonal = tl.where(row == 0, 0.0, left)
    arrival = tl.zeros((LANES,), tl.int32)
    for step in tl.range(own_rows + own_frames - 1, num_stages=4):
        frame = step - row
        inside = (row < own_rows) & (frame >= 0) & (frame < own_frames)
        cost = tl.load(costs + step, mask=inside, other=float("inf"))
        above = tl.where(row == 0, float("inf"), tl.gather(left, tl.maximum(row - 1, 0), 0))
        slanted, down = (diagonal < above) & (diagonal < left), (above < diagonal) & (above < left)
        arrival = tl.where(slanted | down, 2 * frame + slanted.to(tl.int32), arrival)
        tl.store(arrivals + step * LANES + row, arrival)
        left = tl.where(slanted, diagonal, tl.where(down, above, left)) + cost
        diagonal = above
    tl.debug_barrier()
    last = own_frames - 1
    for back in range(own_rows):
        at = own_rows - 1 - back
        found = tl.load(arrivals + (at + tl.maximum(last, 0)) * LANES + at)
        tl.store(entries + window * height + at, found // 2)
        last = found // 2 - found % 2
