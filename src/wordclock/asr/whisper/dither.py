"""Faint noise for short windows that seem to be in Icelandic.

With little speech to go by, Whisper judges a language by the background. turbo takes one clean, compressed
clip in twenty for Icelandic, and is sure of it. Noise that covers the background puts most of them right, in
their text too. In other windows it adds a tenth to the word errors.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from wordclock.backends.base import Array, Backend, Floats
from wordclock.media.mel import FFT_SIZE, HOP, WINDOW_FRAMES
from wordclock.transcript import SAMPLE_RATE

SUSPECT_LANGUAGE = "is"
SUSPECT = 0.1  # its probability; on Common Voice, anything from 0.02 to 0.5 does as well
DITHERED_SAMPLES = 15 * SAMPLE_RATE
DITHER_DB = -30.0  # against the window's mean power; 10 dB less has half the effect


def wants_dither(codes: Sequence[str], probabilities: Floats, seconds: Sequence[float]) -> list[bool]:
    """Return which windows are short and suspect, given language ID's (windows, codes)."""
    suspicion = probabilities[:, [code == SUSPECT_LANGUAGE for code in codes]].sum(axis=1)
    return ((suspicion > SUSPECT) & (np.array(seconds) * SAMPLE_RATE < DITHERED_SAMPLES)).tolist()


@cache
def white_noise() -> Floats:
    """Return a power spectrum with a mean of 1: (frames, bins)."""
    return np.random.default_rng(0).standard_exponential((WINDOW_FRAMES, FFT_SIZE // 2 + 1), np.float32)


def with_dither(backend: Backend, power: Array, lengths: Sequence[int]) -> Array:
    """Add noise to so many samples at the start of each window. The aligner keeps the clean spectrum."""
    frames = np.array(lengths)[:, None] // HOP
    shares = (
        (np.arange(WINDOW_FRAMES) < frames) * 10 ** (DITHER_DB / 10) * WINDOW_FRAMES / np.maximum(frames, 1)
    )
    levels = backend.array(shares.astype(np.float32))[:, :, None] * power.mean(axis=(1, 2), keepdims=True)
    return power + levels * backend.array(white_noise())
