"""Parakeet's log-mel features, on any backend."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from wordclock.backends.base import Array, Backend, Floats
from wordclock.media.mel import HOP, framed_power, mel_filters

FFT_SIZE, SPAN = 512, 400  # samples
PREEMPHASIS = 0.97
LOG_GUARD, EPSILON = 2.0**-24, 1e-5


@cache
def windowed_waves() -> Floats:
    """Return the real and imaginary part of each bin, side by side: (SPAN, 2 x bins)."""
    return np.fft.rfft(np.diag(np.hanning(SPAN)), FFT_SIZE).astype(np.complex64).view(np.float32)


def features(backend: Backend, samples: Array, lengths: Sequence[int], bands: int) -> tuple[Array, Array]:
    """Return the standardised mel (windows, frames, bands), and which of its frames are not padding.

    `samples` is (windows, a whole number of hops), and `lengths` counts each window's own samples.
    """
    xp, device, own = backend.xp, backend.device, backend.array(np.array(lengths)[:, None])
    padded = xp.zeros((len(samples), samples.shape[1] + SPAN), dtype=xp.float32, device=device)
    emphasised = padded[:, SPAN // 2 : -SPAN // 2]
    emphasised += samples
    emphasised[:, 1:] -= PREEMPHASIS * samples[:, :-1]
    emphasised *= xp.arange(samples.shape[1], device=device) < own
    power = framed_power(backend, padded, windowed_waves())
    mel = xp.log(backend.product(power, mel_filters(bands, FFT_SIZE)) + LOG_GUARD)
    valid = xp.arange(mel.shape[1], device=device) < own // HOP
    mask, counts = valid[:, :, None], xp.asarray(own[:, None] // HOP, dtype=xp.float32)
    mel = mel - mel[:, :1]  # so that a band which never changes comes out as exact zeros
    mel = (mel - (mel * mask).sum(axis=1, keepdims=True) / xp.clip(counts, 1, None)) * mask
    spread = xp.sqrt((mel * mel).sum(axis=1, keepdims=True) / xp.clip(counts - 1, 1, None))
    return mel / (spread + EPSILON), valid
