"""The Viterbi search of the forced aligner: a program a window, all its states at once."""

# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor


def best_paths(table: Tensor, maps: Tensor, states: Tensor, counts: Tensor, frames: Tensor) -> Tensor:
    table, maps, states = table.contiguous(), maps.contiguous(), states.contiguous()
    windows, _, width = states.shape
    lanes = max(triton.next_power_of_2(width), 1024)
    arrivals = table.new_empty((windows, table.shape[1], width), dtype=torch.int16)
    entries = states.new_zeros((windows, width))
    shapes = *table.shape[1:], *maps.shape[1:], width
    stages = 4 if lanes <= 2048 else 1  # frames read ahead, which take shared memory
    arrays = table, maps, states, counts, frames, arrivals, entries
    _search[(windows,)](*arrays, *shapes, lanes, stages, num_warps=16)
    return entries


@triton.jit
def _from_before(score, state, STEPS: tl.constexpr):
    return tl.where(state >= STEPS, tl.gather(score, tl.maximum(state - STEPS, 0), 0), float("-inf"))


@triton.jit(do_not_specialize=["table_frames", "columns", "map_frames", "map_rows", "width"])
def _search(
    table,
    maps,
    states,
    counts,
    frames,
    arrivals,
    entries,
    table_frames,
    columns,
    map_frames,
    map_rows,
    width,
    LANES: tl.constexpr,
    STAGES: tl.constexpr,
):
    """A state's arrival is four times the frame at which its path entered it, plus the states jumped over."""
    window = tl.program_id(0).to(tl.int64)
    count, length = tl.load(counts + window).to(tl.int32), tl.load(frames + window).to(tl.int32)
    state = tl.arange(0, LANES)
    real = state < count
    states += window * 4 * width + state
    table += window * table_frames * columns
    maps += window * map_frames * map_rows
    arrivals += window * table_frames * width
    entries += window * width
    stay = tl.load(states, mask=real, other=0).to(tl.int32)
    enter = tl.load(states + width, mask=real, other=0).to(tl.int32)
    map_row = tl.load(states + 2 * width, mask=real, other=0).to(tl.int32)
    may_jump = tl.load(states + 3 * width, mask=real, other=0) == 1
    score = tl.where(state == 0, 0.0, float("-inf"))
    arrival = tl.full((LANES,), -1, tl.int32)
    for frame in tl.range(length, num_stages=STAGES):
        gain = tl.load(table + frame * columns + stay) + tl.load(maps + frame // 2 * map_rows + map_row)
        bonus = tl.load(table + frame * columns + enter)
        one, two = _from_before(score, state, 1), _from_before(score, state, 2)
        three = _from_before(score, state, 3)
        jumped = tl.where(may_jump, tl.maximum(two, three), float("-inf"))
        moved = tl.maximum(one, jumped) + bonus
        skipped = tl.where(jumped > one, tl.where(three > two, 2, 1), 0)
        arrival = tl.where(moved > score, 4 * frame + skipped, arrival)
        tl.store(arrivals + frame * width + state, arrival.to(tl.int16), mask=real)
        score = tl.maximum(score, moved) + gain
    tl.store(entries + state, length, mask=real & (state > 0))
    ending = real & (state >= count - 3)
    at = tl.min(
        tl.where(ending & (score == tl.max(tl.where(ending, score, float("-inf")))), state, count - 1)
    )
    tl.debug_barrier()
    until, back = length, tl.arange(0, 4)
    while (at > 0) & (until > 0):
        found = tl.load(arrivals + (until - 1) * width + at).to(tl.int32)
        until = found >> 2  # -1 for a state that no path reaches
        tl.store(entries + at - back, until, mask=back <= tl.minimum(found, found & 3))
        at -= 1 + (found & 3)
