"""The recurrence of a bidirectional LSTM."""

from typing import Any

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.cpu.matrix import Matrix, Numbers, activations_like, multiply_panel, quantize_row
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, f32, kernel, sigmoid


@kernel
def tanh(x: f32) -> f32:
    return f32(2) * sigmoid(f32(2) * x) - f32(1)


@allocating_kernel
def sweep(task: int, batch: Floats, both: Any, like: Numbers, results: Floats) -> None:
    item, way = divmod(task, 2)
    inputs, recurrent, out = batch[item], Matrix(both[0][way], both[1][way], both[2][way]), results[item]
    size = out.shape[1] // 2
    cell, hidden, gates = np.zeros(size, f32), np.zeros((1, size), like.dtype), np.empty((1, 4 * size), f32)
    scale, row = np.ones(1, f32), gates[0]
    for count in range(len(inputs)):
        step = len(inputs) - 1 - count if way else count
        for panel in range(len(recurrent.panels)):
            multiply_panel(hidden, scale, np.intp(0), np.intp(1), recurrent, panel, size, gates)
        given, state = inputs[step, way * 4 * size :], out[step, way * size : (way + 1) * size]
        for i in range(4 * size):
            row[i] += given[i]
        admit, keep, new, show = row[:size], row[size:], row[2 * size :], row[3 * size :]
        for i in range(size):
            cell[i] = sigmoid(keep[i]) * cell[i] + sigmoid(admit[i]) * tanh(new[i])
            state[i] = sigmoid(show[i]) * tanh(cell[i])
        scale[0] = quantize_row(state, hidden[0])


@entry
def sweeps(inputs: Floats, like: Numbers, out: Floats, *both: Any) -> None:
    in_parallel(sweep, 2 * len(inputs), 1, (inputs, both, like, out))


def lstm(inputs: Floats, forward: Matrix, backward: Matrix) -> Floats:
    """Run both ways over the input's gate terms: (batch, steps, 8 x size) -> (batch, steps, 2 x size)."""
    out = np.empty((*inputs.shape[:2], inputs.shape[2] // 4), f32)
    like = activations_like(forward.panels)
    sweeps(np.ascontiguousarray(inputs), like, out, *map(np.stack, zip(forward, backward, strict=True)))
    return out
