"""Kernels that work along one row at a time: softmax, layer norm and activations."""

from functools import partial
from typing import Any

import numpy as np
from numba import njit

from wordclock.backends.base import Floats, Ints
from wordclock.backends.cpu.parallel import in_parallel
from wordclock.backends.cpu.vectors import dot, fma, largest, total
from wordclock.backends.numba_internals import cached

# These make a maximum one instruction, and change no value.
OPTIONS: Any = {"fastmath": {"nsz", "nnan"}, "error_model": "numpy", "no_cfunc_wrapper": True}
# Called only by other kernels, so it compiles sooner without an entry from Python.
allocating_kernel: Any = partial(njit, **OPTIONS, no_cpython_wrapper=True, _nrt=True)
kernel: Any = partial(allocating_kernel, _nrt=False)  # counts no references to the arrays it slices
entry: Any = partial(cached, **OPTIONS)
f32 = np.float32
LOG2_E = 1.442695041
ROUNDER = 1.5 * 2**23 + 127  # added to a power of two, it leaves that power's exponent in the last bits


@kernel
def rows_at_once(x: Floats) -> int:
    """Return how many rows are worth waking a thread for."""
    return 1 + 32_000 // x.shape[1]


@kernel
def exp(x: f32) -> f32:
    """Return e ** x for x <= 0, to seven digits. The C library's would keep a loop from being vectorised."""
    power = max(x * f32(LOG2_E), f32(-127))
    rounded = f32(power + f32(ROUNDER))
    whole, r = np.int32(rounded.view(np.int32) << 23).view(f32), power - (rounded - f32(ROUNDER))
    series = fma(r, fma(r, f32(0.001340043), f32(0.009666368)), f32(0.05550342))
    return whole * fma(r, fma(r, fma(r, series, f32(0.2402235)), f32(0.6931472)), f32(1))


@kernel
def sigmoid(x: f32) -> f32:
    small = exp(-abs(x))
    return (f32(1) if x > 0 else small) / (f32(1) + small)


@kernel
def softmax_row(x: Floats, scale: f32, out: Floats) -> None:
    best = largest(x)
    for i in range(len(x)):
        out[i] = exp((x[i] - best) * scale)
    share = f32(1) / total(out)
    for i in range(len(x)):
        out[i] *= share


@kernel
def softmax_task(row: int, x: Floats, scale: f32, out: Floats) -> None:
    softmax_row(x[row], scale, out[row])


@entry
def softmax(x: Floats, scale: f32, out: Floats) -> None:
    in_parallel(softmax_task, len(x), rows_at_once(x), (x, scale, out))


@kernel
def normalize(x: Floats, gain: Floats, bias: Floats, out: Floats) -> None:
    mean = total(x) / f32(len(x))
    for i in range(len(x)):
        out[i] = x[i] - mean
    scale = f32(1) / np.sqrt(dot(out, out) / f32(len(x)) + f32(1e-5))
    for i in range(len(x)):
        out[i] = fma(out[i] * scale, gain[i], bias[i])


@kernel
def norm_row(row: int, rows: Floats, gain: Floats, bias: Floats, results: Floats) -> None:
    normalize(rows[row], gain, bias, results[row])


@entry
def norm(x: Floats, gain: Floats, bias: Floats, out: Floats) -> None:
    in_parallel(norm_row, len(x), rows_at_once(x), (x, gain, bias, out))


@kernel
def gelu_row(row: int, rows: Floats) -> None:
    x = rows[row]
    for i in range(len(x)):
        # The normal distribution's tail by Abramowitz and Stegun 26.2.17, good to 1e-7.
        size = abs(x[i])
        t = f32(1) / fma(size, f32(0.2316419), f32(1))
        series = fma(t, fma(t, f32(1.330274429), f32(-1.821255978)), f32(1.781477937))
        series = t * fma(t, fma(t, series, f32(-0.356563782)), f32(0.319381530))
        tail = exp(max(f32(-0.5) * size * size, f32(-40))) * series
        x[i] = fma(f32(-0.398942280) * size, tail, max(x[i], f32(0)))


@entry
def gelu(x: Floats) -> None:
    """Apply GELU in place."""
    in_parallel(gelu_row, len(x), rows_at_once(x), (x,))


@kernel
def silu_row(row: int, rows: Floats) -> None:
    x = rows[row]
    for i in range(len(x)):
        x[i] *= sigmoid(x[i])


@entry
def silu(x: Floats) -> None:
    """Apply SiLU in place."""
    in_parallel(silu_row, len(x), rows_at_once(x), (x,))


@kernel
def top_row(row: int, rows: Floats, values: Floats, places: Ints) -> None:
    x, best, where = rows[row], values[row], places[row]
    for start in range(0, len(x), 256):
        if start >= len(best) and largest(x[start : start + 256]) <= best[-1]:
            continue
        for i in range(start, min(start + 256, len(x))):
            rank = min(i, len(best))
            while rank and x[i] > best[rank - 1]:
                rank -= 1
                if rank + 1 < len(best):
                    best[rank + 1], where[rank + 1] = best[rank], where[rank]
            if rank < len(best):
                best[rank], where[rank] = x[i], i


@entry
def top(x: Floats, values: Floats, places: Ints) -> None:
    """Find each row's largest values and their indices, largest first. `values` begins as -inf."""
    in_parallel(top_row, len(x), rows_at_once(x), (x, values, places))
