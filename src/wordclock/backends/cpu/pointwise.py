"""Kernels that work along one row at a time: softmax, layer norm and GELU."""

from functools import partial

import numpy as np
from numba import njit, prange

from wordclock.backends.base import Floats

# Every liberty that lets loops be vectorised, but infinities stay: they mask logits.
FAST = {"contract", "reassoc", "nsz", "arcp", "nnan"}
compiled = partial(njit, fastmath=FAST, error_model="numpy", no_cfunc_wrapper=True)
# Called only by other kernels, so it compiles sooner without an entry from Python.
kernel = compiled(no_cpython_wrapper=True)
parallel_kernel = compiled(cache=True, nogil=True, parallel=True)
f32 = np.float32


@kernel
def exp(x: f32) -> f32:
    """For x <= 0, to seven digits. The C library's would keep a loop from being vectorised."""
    power = max(x * f32(1.442695041), f32(-127))
    whole = np.rint(power)
    r = power - whole
    series = f32(0.05550342) + r * (f32(0.009666368) + r * f32(0.001340043))
    series = f32(1) + r * (f32(0.6931472) + r * (f32(0.2402235) + r * series))
    return series * np.int32((np.int32(whole) + 127) << 23).view(f32)


@kernel
def largest(x: Floats) -> f32:
    best = x[0]
    for i in range(len(x)):
        best = max(best, x[i])
    return best


@kernel
def softmax_row(x: Floats, scale: f32, out: Floats) -> None:
    best, total = largest(x), f32(0)
    for i in range(len(x)):
        out[i] = exp((x[i] - best) * scale)
        total += out[i]
    for i in range(len(x)):
        out[i] *= f32(1) / total


@parallel_kernel
def softmax(x: Floats, scale: f32, out: Floats) -> None:
    for row in prange(len(x)):
        softmax_row(x[row], scale, out[row])


@kernel
def norm_row(x: Floats, gain: Floats, bias: Floats, out: Floats) -> None:
    mean = spread = f32(0)
    for i in range(len(x)):
        mean += x[i]
    mean /= f32(len(x))
    for i in range(len(x)):
        spread += (x[i] - mean) * (x[i] - mean)
    scale = f32(1) / np.sqrt(spread / f32(len(x)) + f32(1e-5))
    for i in range(len(x)):
        out[i] = (x[i] - mean) * scale * gain[i] + bias[i]


@parallel_kernel
def norm(x: Floats, gain: Floats, bias: Floats, out: Floats) -> None:
    for row in prange(len(x)):
        norm_row(x[row], gain, bias, out[row])


@kernel
def gelu_row(x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        # The normal distribution's tail by Abramowitz and Stegun 26.2.17, good to 1e-7.
        size = abs(x[i])
        t = f32(1) / (f32(1) + f32(0.2316419) * size)
        series = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
        series = t * (f32(0.319381530) + t * (f32(-0.356563782) + t * series))
        tail = f32(0.398942280) * exp(max(f32(-0.5) * size * size, f32(-40))) * series
        out[i] = max(x[i], f32(0)) - size * tail


@parallel_kernel
def gelu(x: Floats, out: Floats) -> None:
    for row in prange(len(x)):
        gelu_row(x[row], out[row])
