"""The fused layers of convolutional networks. Their inputs are prepared inside the core's own cache."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from wordclock.backends.base import Floats, Ints
from wordclock.backends.cpu.buffers import recycled
from wordclock.backends.cpu.matrix import (
    ROW_BUDGET,
    Matrix,
    Numbers,
    activations_like,
    multiply_panel,
    quantize_row,
)
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.pointwise import allocating_kernel, entry, f32, kernel
from wordclock.backends.cpu.tile import INT16_MAX
from wordclock.backends.cpu.vectors import (
    I16,
    I32,
    arrays,
    fma,
    intrinsic,
    load,
    on_floats,
    peak,
    spread,
    store,
)
from wordclock.backends.numba_internals import cgutils

STEPS, ROWS = 16, 32  # of a convolution's task and of a linear layer's
GROUP = 16  # channels that are quantised at once


@intrinsic
def store_taps(_, x, gain, out):  # type: ignore[no-untyped-def]
    """Write x times `gain` to `out`, in its type. A compiled loop would be too short to be vectorised."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, target = arrays(context, builder, (x, out), values[::2])
        length = source.nitems
        with cgutils.for_range_slice(builder, length.type(0), length, length.type(GROUP)) as (place, _):
            group = builder.fmul(load(builder, source.data, place, GROUP), spread(builder, values[1], GROUP))
            if out.dtype != types.float32:
                whole = builder.fptosi(on_floats(builder, "rint", group), ir.VectorType(I32, GROUP))
                group = builder.trunc(whole, ir.VectorType(I16, GROUP))
            store(builder, group, target.data, place)

    return types.void(x, types.float32, out), generate


@kernel
def gather_steps(x: Floats, step: int, taps: Numbers) -> f32:
    """Quantise a step and its neighbours into (bands + 2, 3 x channels), and return their scale."""
    bands, channels = x.shape[1:]
    largest = f32(1e-20)
    for source in range(max(step - 1, 0), min(step + 2, len(x))):
        largest = max(largest, peak(x[source]))
    factor = f32(1) if taps.itemsize == 4 else min(f32(INT16_MAX), f32(ROW_BUDGET / (9 * channels))) / largest
    for tap in range(3):
        source = step + tap - 1
        gain = factor if 0 <= source < len(x) else f32(0)
        values = x[min(max(source, 0), len(x) - 1)]
        if channels % GROUP == 0:
            for band in range(bands):
                store_taps(values[band], gain, taps[band + 1, tap * channels :])
            continue
        for channel in range(channels):
            for band in range(bands):
                taps[band + 1, tap * channels + channel] = values[band, channel] * gain
    return f32(1) / factor


@allocating_kernel
def convolve_task(
    task: int, x: Floats, right: Matrix, stride: int, residual: Floats, like: Numbers, out: Floats
) -> None:
    """A band's 3 x 3 taps lie together in `taps`, so the product reads them in overlapping rows."""
    bands, width = out.shape[1], 3 * x.shape[2]
    room = np.zeros((bands + 3) * stride * width, like.dtype)
    taps, rows = room.reshape(-1, width), room.reshape(-1, stride * width)
    scales, depth = np.empty(bands, f32), 3 * width + width % 2
    for step in range(task * STEPS, min((task + 1) * STEPS, len(x))):
        scales[:] = gather_steps(x, step, taps)
        for panel in range(len(right.panels)):
            multiply_panel(rows, scales, np.intp(0), bands, right, panel, depth, out[step])
        sums = out[step].reshape(-1)
        if len(residual):
            given = residual[step].reshape(-1)
            for i in range(len(sums)):
                sums[i] += given[i]
        for i in range(len(sums)):
            sums[i] = max(sums[i], f32(0))


@entry
def convolve(x: Floats, stride: int, residual: Floats, like: Numbers, out: Floats, *right: Any) -> None:
    in_parallel(convolve_task, -(-len(x) // STEPS), 1, (x, Matrix(*right), stride, residual, like, out))


@allocating_kernel
def preactivate_task(
    task: int, x: Floats, gain: Floats, shift: Floats, right: Matrix, like: Numbers, out: Floats
) -> None:
    first, depth = task * ROWS, len(gain)
    count = min(ROWS, len(x) - first)
    active, left, scales = np.empty(depth, f32), np.empty((count, depth), like.dtype), np.empty(count, f32)
    for row in range(count):
        source = x[first + row]
        for i in range(depth):
            active[i] = max(fma(source[i], gain[i], shift[i]), f32(0))
        scales[row] = quantize_row(active, left[row])
    for panel in range(len(right.panels)):
        multiply_panel(left, scales, np.intp(0), count, right, panel, depth, out[first:])


@entry
def preactivate(x: Floats, gain: Floats, shift: Floats, like: Numbers, out: Floats, *right: Any) -> None:
    in_parallel(preactivate_task, -(-len(x) // ROWS), 1, (x, gain, shift, Matrix(*right), like, out))


@allocating_kernel
def slide_task(
    task: int, x: Floats, hop: int, starts: Ints, run: int, right: Matrix, like: Numbers, out: Floats
) -> None:
    """A step reads `run` values from each of its `starts`, and the next step's lie `hop` further on."""
    first, depth = task * ROWS, len(starts) * run
    count = min(ROWS, len(out) - first)
    window, scales = np.zeros(depth + depth % 2, f32), np.empty(count, f32)
    left = np.empty((count, len(window)), like.dtype)
    for row in range(count):
        for place in range(len(starts)):
            source, target = x[(first + row) * hop + starts[place] :], window[place * run :]
            for i in range(run):
                target[i] = source[i]
        scales[row] = quantize_row(window, left[row])
    for panel in range(len(right.panels)):
        multiply_panel(left, scales, np.intp(0), count, right, panel, len(window), out[first:])


@entry
def slide(x: Floats, hop: int, starts: Ints, run: int, like: Numbers, out: Floats, *right: Any) -> None:
    in_parallel(slide_task, -(-len(out) // ROWS), 1, (x, hop, starts, run, Matrix(*right), like, out))


class CpuConvNetOps(CpuOps):
    """Its own layers need at least 32 outputs, and the fused linear one an even number of inputs."""

    def conv(self, x: Floats, name: str, stride: int = 1, dilation: int = 1) -> Floats:
        self.before_layer()
        matrix, (outputs, channels, taps) = self.layer(name)
        (batch, steps, _), reach = x.shape, (taps - 1) * dilation
        padded, out = (
            np.zeros((steps + reach, channels), f32),
            recycled((batch, -(-steps // stride), outputs), f32),
        )
        runs = taps if dilation > 1 else 1  # of inputs that lie together
        places = stride * channels, np.arange(runs) * dilation * channels, taps // runs * channels
        for item in range(batch):
            padded[reach // 2 :][:steps] = x[item]
            slide(padded.ravel(), *places, activations_like(matrix.panels), out[item], *matrix)
        return out

    def rectified_conv2d(
        self, x: Floats, name: str, stride: int = 1, residual: Floats | None = None
    ) -> Floats:
        self.before_layer()
        matrix, shape = self.layer(name)
        out = recycled((len(x), -(-x.shape[1] // stride), shape[0]), f32)
        added = out[:0] if residual is None else np.ascontiguousarray(residual)
        convolve(np.ascontiguousarray(x), stride, added, activations_like(matrix.panels), out, *matrix)
        return out

    def preactivated_linear(self, x: Floats, name: str) -> Floats:
        self.before_layer()
        matrix, shape = self.layer(name)
        out = recycled((len(x), shape[0]), f32)
        gain, shift = self.weights[f"{name}.gain"], self.weights[f"{name}.shift"]
        preactivate(np.ascontiguousarray(x), gain, shift, activations_like(matrix.panels), out, *matrix)
        return out
