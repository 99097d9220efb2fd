"""How a window's voice behaves in each frame: how fast it changes, what it resembles, and its pitch."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wordclock.backends.base import Array, Backend, Floats, Ints
from wordclock.media.mel import HOP, mel_filters
from wordclock.timing.forced.phones import HALVES, PAUSE, PHONES
from wordclock.transcript import SAMPLE_RATE
from wordclock.vad.flags import Flags
from wordclock.windows.plan import Clip

FRAME, FFT_SIZE = 640, 1024  # samples; a frame holds three periods of a low voice
PERIODS = slice(SAMPLE_RATE // 400, SAMPLE_RATE // 62)  # samples
PITCH_BINS = slice(4, FFT_SIZE // 4)  # above rumble, and up to 4 kHz, which a telephone keeps too
PITCH_STEP = 2  # frames
NEUTRAL, NASAL = ("ʌ", "ɑ", "æ", "ɛ", "ɝ", "a", "aɪ", "e", "ø"), ("m", "n", "ŋ")
ROUNDED = "ɔ", "o", "oʊ", "aʊ", "l"  # what the acoustic model hears in the fillers of some speakers
# These were chosen on the development sets of benchmarks/fillers.py.
PERIODIC = 0.35  # autocorrelation, from which a frame is voiced
FAINTEST = 25  # decibels below the window's usual voice
MURMUR_BANDS = 2  # up to about 400 Hz
DEPTH = 35  # decibels under its peak at which a spectrum's shape ends


@dataclass(frozen=True, eq=False)
class Voice:
    clip: Clip
    change: Floats  # decibels by which the spectrum's shape changes in 60 ms
    murmur: Floats  # decibels by which the lowest bands exceed all others, as they do with closed lips
    silence: Floats  # the acoustic model's probability of no speech
    vowel: Floats  # the share of neutral vowels among its phones
    hum: Floats  # and that of nasals
    rounded: Floats  # and that of back vowels

    def pitch(self, frames: Ints) -> tuple[Flags, Floats]:
        """Return which of some frames in a row are voiced, and their semitones. It is too slow for all."""
        (window, correction), measured = _taper(), frames[::PITCH_STEP]
        # With this norm and with complex input, NumPy stays in float32.
        spectra = np.fft.rfft(self._frames[measured] * window, FFT_SIZE, norm="ortho")
        low = np.abs(spectra[:, PITCH_BINS])
        spectra[:] = 0
        spectra[:, PITCH_BINS] = low * np.sqrt(low)  # the power of 1.5 evens out the harmonics
        likeness = np.fft.irfft(spectra)
        likeness = likeness[:, PERIODS] * correction / (likeness[:, :1] + 1e-20)
        is_voiced = (likeness.max(axis=1) > PERIODIC) & self._is_audible[measured]
        semitones, nearest = (
            -12 * np.log2(likeness.argmax(axis=1) + PERIODS.start),
            np.arange(len(frames)) // PITCH_STEP,
        )
        return _smoothed(np, is_voiced * 1.0)[nearest] > 0.5, semitones[nearest]

    @cached_property
    def prominence(self) -> Floats:
        """Each frame's decibels over the window's quietest tenth, which a drone or a band would fill."""
        levels = self.clip.loudness.levels[0, : len(self.silence)]
        return levels - np.percentile(levels, 10)

    @cached_property
    def _frames(self) -> Floats:
        return sliding_window_view(np.pad(self.clip.samples, FRAME // 2), FRAME)[::HOP]

    @cached_property
    def _is_audible(self) -> Flags:
        levels = self.clip.loudness.levels[0, : len(self.silence)]
        in_speech = levels[self.silence < 0.5]
        return levels > (np.percentile(in_speech, 80) if len(in_speech) else 0) - FAINTEST


def voices_of(backend: Backend, clips: list[Clip], power: Array, halves: Array) -> list[Voice]:
    """`power` and the acoustic model's `halves` are (clips, frames, ...)."""
    xp = backend.xp
    bands = xp.swapaxes(backend.product(power[:, : halves.shape[1]], _low_bands()), 0, 1)
    bands = _smoothed(xp, xp.clip(bands, 1e-12, None))
    murmurs = 10 * xp.log10(bands[:, :, :MURMUR_BANDS].sum(axis=2) / bands[:, :, MURMUR_BANDS:].sum(axis=2))
    levels = 10 * xp.log10(bands)
    levels = xp.maximum(levels, xp.amax(levels, axis=2, keepdims=True) - DEPTH)
    shapes = _smoothed(xp, levels - levels.mean(axis=2, keepdims=True))
    shapes = xp.concatenate([*[shapes[:1]] * 3, shapes, *[shapes[-1:]] * 3])
    changes = xp.sqrt(((shapes[6:] - shapes[:-6]) ** 2).mean(axis=2))
    spectra, voices = backend.host(xp.stack([changes, murmurs])).transpose(2, 0, 1), []
    for clip, own, kinds in zip(clips, spectra, backend.host(backend.product(halves, _kinds())), strict=True):
        silence, *phones = kinds[: clip.loudness.frames].T
        change, murmur = own[:, : len(silence)]
        voices.append(Voice(clip, change, murmur, silence, *(phones / (1.001 - silence))))
    return voices


@cache
def _low_bands() -> Floats:
    return np.ascontiguousarray(mel_filters(20)[:, :15])


@cache
def _kinds() -> Floats:
    """Return which classes are no speech, a neutral vowel, a nasal and a back vowel: (classes, 4)."""
    phones = np.array(PHONES)[(np.arange(HALVES) + 1) // 2]
    return np.stack(
        [np.isin(phones, kind) for kind in ([PHONES[PAUSE]], NEUTRAL, NASAL, ROUNDED)], 1, dtype=np.float32
    )


@cache
def _taper() -> tuple[Floats, Floats]:
    """Return the frames' window, and what undoes most of its effect on an autocorrelation."""
    window = np.hanning(FRAME).astype(np.float32)
    own = np.correlate(window, window, "full")[FRAME - 1 :]
    return window, (own[0] / own[PERIODS]) ** 0.7


def _smoothed(xp: Array, values: Array) -> Array:
    """Return the mean of each frame and its two neighbours, along the first axis."""
    padded = xp.concatenate([values[:1], values, values[-1:]])
    return (padded[:-2] + padded[1:-1] + padded[2:]) / 3
