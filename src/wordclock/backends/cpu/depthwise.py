"""Depthwise convolutions, with the activations before and after them."""

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, f32, kernel, sigmoid, silu_row
from wordclock.backends.cpu.vectors import fma

TASK_ROWS = 64


@kernel
def glu(x: Floats, out: Floats) -> None:
    gates = x[len(out) :]
    for i in range(len(out)):
        out[i] = x[i] * sigmoid(gates[i])


@allocating_kernel
def gated_task(task: int, x: Floats, weight: Floats, bias: Floats, bounds: Ints, out: Floats) -> None:
    sequence, part = task % (len(bounds) - 1), task // (len(bounds) - 1)
    taps, first, stop = len(weight), bounds[sequence], bounds[sequence + 1]
    top = first + part * TASK_ROWS
    recent, known = np.empty((taps, len(bias)), f32), max(top - taps // 2, first)
    for row in range(top, min(top + TASK_ROWS, stop)):
        low, high, sums = max(row - taps // 2, first), min(row + taps // 2 + 1, stop), out[row]
        for source in range(known, high):
            glu(x[source], recent[source % taps])
        known = high
        for i in range(len(sums)):
            sums[i] = bias[i]
        for source in range(low, high):
            values, factors = recent[source % taps], weight[source - row + taps // 2]
            for i in range(len(sums)):
                sums[i] = fma(values[i], factors[i], sums[i])
        silu_row(row, out)


@entry
def gated_conv(x: Floats, weight: Floats, bias: Floats, bounds: Ints, longest: int, out: Floats) -> None:
    tasks = (len(bounds) - 1) * ((longest + TASK_ROWS - 1) // TASK_ROWS)
    in_parallel(gated_task, tasks, 1, (x, weight, bias, bounds, out))


@kernel
def add_taps(a: Floats, b: Floats, c: Floats, least: f32, weight: Floats, sums: Floats) -> None:
    """Add three neighbouring bands, which have one channel or as many as `sums`."""
    u, v, w = weight[0], weight[1], weight[2]
    if len(b) == 1:
        x, y, z = max(a[0], least), max(b[0], least), max(c[0], least)
        for i in range(len(sums)):
            sums[i] = fma(x, u[i], fma(y, v[i], fma(z, w[i], sums[i])))
    else:
        for i in range(len(sums)):
            rest = fma(max(b[i], least), v[i], fma(max(c[i], least), w[i], sums[i]))
            sums[i] = fma(max(a[i], least), u[i], rest)


@allocating_kernel
def halving_task(
    step: int, x: Floats, weight: Floats, bias: Floats, valid: NDArray[np.bool_], least: f32, out: Floats
) -> None:
    zeros = np.zeros(x.shape[2], f32)
    for band in range(out.shape[1]):
        sums = out[step, band]
        for i in range(len(sums)):
            sums[i] = bias[i]
        for time in range(max(2 * step - 1, 0), min(2 * step + 2, len(x))):
            if valid[time]:
                below = x[time, 2 * band - 1] if band else zeros
                above = x[time, 2 * band + 1] if 2 * band + 1 < x.shape[1] else zeros
                add_taps(below, x[time, 2 * band], above, least, weight[time - 2 * step + 1], sums)


@entry
def halving_conv(
    x: Floats, weight: Floats, bias: Floats, valid: NDArray[np.bool_], least: f32, out: Floats
) -> None:
    """Convolve x, with its values raised to `least`."""
    in_parallel(halving_task, len(out), 4, (x, weight, bias, valid, least, out))
