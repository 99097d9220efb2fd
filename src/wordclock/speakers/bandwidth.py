"""Whether speech has come through a telephone line, which makes all voices more alike."""

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.media.mel import HOP
from wordclock.transcript import SAMPLE_RATE

FFT_SIZE = 512
HERTZ = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)
TELEPHONE, ABOVE = (HERTZ > 300) & (HERTZ < 3400), (HERTZ > 4500) & (HERTZ < 7000)
NARROW_DB = -45.0  # the power above over that within: over -30 in meetings, under -60 on a line


def is_narrowband(samples: Floats, spans: Ints) -> bool:
    """Judge by a moment from the middle of each span of frames."""
    moments = samples[spans.sum(axis=1)[:, None] * HOP // 2 + np.arange(FFT_SIZE) - FFT_SIZE // 2]
    power = (abs(np.fft.rfft(moments * np.hanning(FFT_SIZE))) ** 2).sum(axis=0)
    return bool(power[ABOVE].sum() < power[TELEPHONE].sum() * 10 ** (NARROW_DB / 10))
