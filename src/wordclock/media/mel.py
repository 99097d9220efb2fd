"""The log-mel spectrogram, on any backend."""

from functools import cache

import numpy as np

from wordclock.backends.base import Array, Backend, Floats
from wordclock.transcript import SAMPLE_RATE

FFT_SIZE = 400
HOP = 160
FRAME_RATE = SAMPLE_RATE // HOP
WINDOW_SECONDS = 30
WINDOW_SAMPLES = WINDOW_SECONDS * SAMPLE_RATE
WINDOW_FRAMES = WINDOW_SECONDS * FRAME_RATE
HANN = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)


@cache
def mel_filters(bands: int, fft_size: int = FFT_SIZE) -> Floats:
    """Return triangular filters of equal area on Slaney's mel scale: (bins, bands)."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, bands + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))
    low, peak, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)[:, None]
    triangles = np.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).clip(min=0)
    return (triangles * 2 / (high - low)).astype(np.float32)


@cache
def windowed_waves() -> Floats:
    """Return the windowed DFT matrix, with real and imaginary parts interleaved: (FFT_SIZE, 2 x bins)."""
    return np.fft.rfft(np.diag(HANN)).view(np.float32)


def power_spectrum(backend: Backend, samples: Array) -> Array:
    """Return the STFT's power: (batch, samples) -> (batch, frames, bins), frame t centred on t * HOP."""
    xp = backend.xp
    edge = xp.arange(FFT_SIZE // 2, device=backend.device)
    padded = xp.concatenate([samples[:, FFT_SIZE // 2 - edge], samples, samples[:, -2 - edge]], axis=1)
    return framed_power(backend, padded, windowed_waves())


def framed_power(backend: Backend, padded: Array, waves: Floats) -> Array:
    """Return the power in each bin of `waves`, for samples with half of a frame added at each end."""
    xp, count = backend.xp, (padded.shape[1] - FFT_SIZE) // HOP
    hops = padded[:, : (count + 2) * HOP].reshape(len(padded), -1, HOP)
    frames = xp.concatenate([hops[:, :-2], hops[:, 1:-1], hops[:, 2:, : FFT_SIZE - 2 * HOP]], axis=2)
    # At this size a matrix product is quicker than an FFT, on a CPU and on a GPU.
    parts = backend.product(frames, waves)
    parts *= parts
    return parts[:, :, 0::2] + parts[:, :, 1::2]


def log_mel(backend: Backend, power: Array, bands: int) -> Array:
    """Return each item's top 80 dB, at 40 dB to the unit: (batch, frames, bins) -> (..., bands)."""
    xp = backend.xp
    mel = xp.log10(xp.clip(backend.product(power, mel_filters(bands)), 1e-10, None))
    return xp.maximum(mel, xp.amax(mel, axis=(1, 2), keepdims=True) - 8) / 4 + 1
