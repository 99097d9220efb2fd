"""Kaldi's log filter banks, which the speaker model was trained on."""

import numpy as np

from wordclock.backends.base import Array, Backend, Floats
from wordclock.media.mel import HOP
from wordclock.transcript import SAMPLE_RATE

BANDS, LOWEST_HERTZ = 80, 20
FRAME, FFT_SIZE = 400, 512  # samples
PRE_EMPHASIS = 0.97
FLOOR = float(np.finfo(np.float32).eps)


class FilterBanks:
    def __init__(self, backend: Backend) -> None:
        self.xp = backend.xp
        self.ops = backend.convnet_ops({"spectrum.weight": frame_transform(), "bands.weight": triangles()})

    def __call__(self, samples: Array) -> Array:
        """(batch, samples) -> (batch, frames, BANDS). Frame t is centred on sample t * HOP."""
        parts = self.ops.conv(samples[:, :, None], "spectrum", stride=HOP)
        parts *= parts
        power = parts[:, :, : FFT_SIZE // 2] + parts[:, :, FFT_SIZE // 2 :]
        return self.xp.log(self.xp.clip(self.ops.linear(power, "bands"), FLOOR, None))


def frame_transform() -> Floats:
    """Fold a frame's centring, pre-emphasis, Povey window and FFT into one convolution.

    It gives the real parts and then the imaginary parts of all bins but the last, which no band reads.
    """
    centred = np.eye(FRAME) - 1 / FRAME
    emphasised = centred - PRE_EMPHASIS * centred[:, np.maximum(np.arange(FRAME) - 1, 0)]
    bins = np.fft.rfft(emphasised * np.hanning(FRAME) ** 0.85, FFT_SIZE)[:, :-1].T
    return np.concatenate([bins.real, bins.imag])[:, None].astype(np.float32)


def triangles() -> Floats:
    """Return (BANDS, bins): triangles of equal height and width on the mel scale."""
    mels = np.log1p(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE) / 700)
    corners, width = np.linspace(np.log1p(LOWEST_HERTZ / 700), mels[-1], BANDS + 2, retstep=True)
    return (1 - abs(mels[:-1] - corners[1:-1, None]) / width).clip(min=0).astype(np.float32)
