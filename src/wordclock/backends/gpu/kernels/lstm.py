"""An LSTM layer in one launch. A program takes some sequences one way, with the weights held on the chip."""

# mypy: disable-error-code="no-untyped-def, assignment, misc, attr-defined"

import torch
import triton
import triton.language as tl
from torch import Tensor

ITEMS = 16


def sweeps(inputs: Tensor, recurrent: Tensor) -> Tensor:
    """Run both ways, from what the input adds to the gates (batch, steps, 8 x size) and the recurrent
    weights (2, 4 x size, size), to (batch, steps, 2 x size)."""
    (batch, steps, _), size = inputs.shape, recurrent.shape[2]
    out = inputs.new_empty((batch, steps, 2 * size))
    # Cards with little shared memory read the weights again at each step, from their cache.
    room = torch.cuda.get_device_properties(out.device).shared_memory_per_block_optin if out.is_cuda else 0
    held = room > 1.1 * recurrent[0].nbytes
    _sweep[triton.cdiv(batch, ITEMS), 2](
        inputs.contiguous(), recurrent, out, batch, steps, size, ITEMS, held, num_warps=8, num_stages=1
    )
    return out


@triton.jit
def _tanh(x):
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit(do_not_specialize=["batch", "steps"])
def _sweep(inputs, recurrent, out, batch, steps, SIZE: tl.constexpr, ITEMS: tl.constexpr, HELD: tl.constexpr):
    way, unit = tl.program_id(1), tl.arange(0, SIZE)
    # Spare rows repeat the last sequence.
    item = tl.minimum(tl.program_id(0) * ITEMS + tl.arange(0, ITEMS), batch - 1).to(tl.int64)[:, None]
    recurrent += way * 4 * SIZE * SIZE + unit[None, :] * SIZE + unit[:, None]
    weights = ()
    for gate in tl.static_range(4):
        weights = weights + (tl.load(recurrent + gate * SIZE * SIZE),)
    cell, hidden = tl.zeros((ITEMS, SIZE), tl.float32), tl.zeros((ITEMS, SIZE), out.dtype.element_ty)
    for count in range(steps):
        place = (item * steps + tl.where(way == 0, count, steps - 1 - count)) * 2 + way
        given, gates = (), ()
        for gate in tl.static_range(4):
            given = given + (tl.load(inputs + (place * 4 + gate) * SIZE + unit[None, :]),)
        for gate in tl.static_range(4):
            weight = weights[gate] if HELD else tl.load(recurrent + gate * SIZE * SIZE)
            gates = gates + (tl.dot(hidden, weight) + given[gate],)
        admit, keep, new, show = gates
        cell = tl.sigmoid(keep) * cell + tl.sigmoid(admit) * _tanh(new)
        hidden = (tl.sigmoid(show) * _tanh(cell)).to(out.dtype.element_ty)
        tl.store(out + place * SIZE + unit[None, :], hidden)
