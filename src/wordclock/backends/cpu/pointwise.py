"""Kernels that work along one row at a time: softmax, layer norm and GELU."""

from functools import partial

import numpy as np
from numba import njit, prange

from wordclock.backends.base import Floats
from wordclock.backends.cpu.vectors import dot, fma, total

# These let a maximum be vectorised, and change no value.
compiled = partial(njit, fastmath={"nsz", "nnan"}, error_model="numpy", no_cfunc_wrapper=True)
# Called only by other kernels, so it compiles sooner without an entry from Python.
allocating_kernel = compiled(no_cpython_wrapper=True)
kernel = compiled(no_cpython_wrapper=True, _nrt=False)  # counts no references to the arrays it slices
parallel_kernel = compiled(cache=True, nogil=True, parallel=True)
f32 = np.float32
LOG2_E = 1.442695041
ROUNDER = 1.5 * 2**23 + 127  # added to a power of two, it leaves that power's exponent in the last bits


@kernel
def split_power(x: f32) -> tuple[f32, f32]:
    """2 to the nearest whole power, and what is left of x."""
    rounded = f32(x + f32(ROUNDER))
    return np.int32(rounded.view(np.int32) << 23).view(f32), x - (rounded - f32(ROUNDER))


@kernel
def exp(x: f32) -> f32:
    """For x <= 0, to seven digits. The C library's would keep a loop from being vectorised."""
    whole, r = split_power(max(x * f32(LOG2_E), f32(-127)))
    series = fma(r, fma(r, f32(0.001340043), f32(0.009666368)), f32(0.05550342))
    return whole * fma(r, fma(r, fma(r, series, f32(0.2402235)), f32(0.6931472)), f32(1))


@kernel
def rough_exp2(x: f32) -> f32:
    """For x <= 0, to two parts in a thousand. It stops at a size whose square is still a normal number."""
    whole, r = split_power(max(x, f32(-40)))
    return whole * fma(r, fma(r, f32(0.2384289), f32(0.7034480)), f32(1.0004431))


@kernel
def largest(x: Floats) -> f32:
    best = x[0]
    for i in range(len(x)):
        best = max(best, x[i])
    return best


@kernel
def softmax_row(x: Floats, scale: f32, out: Floats) -> None:
    best = largest(x)
    for i in range(len(x)):
        out[i] = exp((x[i] - best) * scale)
    share = f32(1) / total(out)
    for i in range(len(x)):
        out[i] *= share


@parallel_kernel
def softmax(x: Floats, scale: f32, out: Floats) -> None:
    for row in prange(len(x)):
        softmax_row(x[row], scale, out[row])


@kernel
def norm_row(x: Floats, gain: Floats, bias: Floats, out: Floats) -> None:
    mean = total(x) / f32(len(x))
    for i in range(len(x)):
        out[i] = x[i] - mean
    scale = f32(1) / np.sqrt(dot(out, out) / f32(len(x)) + f32(1e-5))
    for i in range(len(x)):
        out[i] = fma(out[i] * scale, gain[i], bias[i])


@parallel_kernel
def norm(x: Floats, gain: Floats, bias: Floats, out: Floats) -> None:
    for row in prange(len(x)):
        norm_row(x[row], gain, bias, out[row])


@kernel
def gelu_row(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        # The normal distribution's tail by Abramowitz and Stegun 26.2.17, good to 1e-7.
        size = abs(x[i])
        t = f32(1) / fma(size, f32(0.2316419), f32(1))
        series = fma(t, fma(t, f32(1.330274429), f32(-1.821255978)), f32(1.781477937))
        series = t * fma(t, fma(t, series, f32(-0.356563782)), f32(0.319381530))
        tail = exp(max(f32(-0.5) * size * size, f32(-40))) * series
        out[i] = fma(f32(-0.398942280) * size, tail, max(x[i], f32(0)))


@parallel_kernel
def gelu(x: Floats, out: Floats) -> None:
    for row in prange(len(x)):
        gelu_row(x[row], out[row])
