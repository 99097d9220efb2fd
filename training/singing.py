"""Turns the spectra of speech into song: a melody in place of its pitch, and a studio's effects."""

import torch
from torch import Tensor
from torch.nn import functional

from training.landmarks import SONORANTS
from training.tempo import FRAMES, Timeline, coin, phone_mask, uniform
from wordclock.media.mel import FFT_SIZE, FRAME_RATE, HOP
from wordclock.timing.forced.phones import VOWELS
from wordclock.transcript import SAMPLE_RATE

HALF_VOICED = "b", "d", "ɡ", "v", "ð", "z", "ʒ", "dʒ", "ʁ"
NOTES = 64  # in an example, at most
VOWEL_POWER = 100.0  # of a frame, summed over its bins, at the corpus's level


class Singer:
    def __init__(self) -> None:
        self.vowels = phone_mask(*VOWELS)
        self.voicing = phone_mask(*SONORANTS) + 0.6 * phone_mask(*HALF_VOICED)
        self.taper = torch.hann_window(FFT_SIZE)
        self.bins, self.frames = torch.arange(FFT_SIZE // 2 + 1), torch.arange(FRAMES)

    def sing(self, power: Tensor, timeline: Timeline) -> Tensor:
        """Return power spectra with the same formants, at an even loudness, on a melody."""
        count, phones = len(power), timeline.phones.gather(1, timeline.rows)
        voicing = _smoothed(self.voicing[phones], 3)[..., None]
        blur = (1 - (self.bins[:, None] - self.bins).abs() / uniform(count, 3.5, 7)[..., None]).clamp(min=0)
        formants = power @ (blur / blur.sum(1, keepdim=True))
        semitones = self._melody(self.vowels[phones] & (timeline.rows != timeline.rows.roll(1, 1)))
        second = semitones + torch.randint(-5, 6, (count, 1)) * coin(count, 0.6) + self._drift(count)
        voices = self._buzz(semitones) + self._buzz(second) * uniform(count, 0.3, 1) * coin(count, 0.3)
        voices += self._buzz(semitones + self._drift(count)) * coin(count, 0.12)  # a choir
        breath = (self.bins / 200 * 2 ** uniform(count, -2, 1)).clamp(0.04, 1)[:, None] ** 2 * voicing
        breath = breath + 1 - voicing
        source = self._spectra(voices) * (1 - breath) + self._speckle(count) * breath
        sung = torch.where(coin(count, 0.8)[..., None], formants * source, power)
        sung = (
            sung * ((self.bins / 12).clamp(min=0.5) ** (torch.randn(count, 1) * 0.7 + 0.4))[:, None]
        )  # falsetto to belting
        loudness = _smoothed(sung.sum(-1), 5) / VOWEL_POWER
        gain = loudness.clamp(0.02, 200) ** -uniform(count, 0.35, 0.85) * 2 ** (2 * self._drift(count))
        return sung * gain[..., None] ** voicing

    def in_a_studio(self, power: Tensor) -> Tensor:
        """Add reverberation and echoes to power spectra."""
        count, lags = len(power), self.frames.float()
        decay, delay = uniform(count, 4, 22), torch.randint(12, 45, (count, 1))
        tail = (
            torch.exp(-lags / decay)
            / decay
            * (lags > 1)
            * 10 ** uniform(count, -1.8, -0.3)
            * coin(count, 0.8)
        )
        echoes = (
            (lags % delay == 0) * (lags > 0) * uniform(count, 0.02, 0.2) ** (lags / delay) * coin(count, 0.25)
        )
        between = (self.frames[:, None] - self.frames).clamp(min=0)
        return power + tail[:, between] @ power * self._speckle(count) + echoes[:, between] @ power

    def _melody(self, onsets: Tensor) -> Tensor:
        """Return each frame's pitch in semitones over 110 Hz. Notes begin with vowels, or within them."""
        count = len(onsets)
        steps = (torch.randn(count, NOTES) * uniform(count, 0.3, 3.5)).round()
        changes = onsets | (torch.rand(count, FRAMES) < uniform(count, 0, 0.03))
        notes = _smoothed(steps.gather(1, changes.cumsum(1) % NOTES), 7)
        phases = self.frames * uniform(count, 4.5, 7) * 2 * torch.pi / FRAME_RATE
        vibrato = torch.sin(phases) * uniform(count, 0, 1) ** 2 * (0.5 + self._drift(count)).clamp(0, 1)
        return (
            uniform(count, 0, 26) + notes + vibrato + self._drift(count) + 0.06 * torch.randn(count, FRAMES)
        )

    def _drift(self, count: int) -> Tensor:
        return functional.interpolate(torch.randn(count, 1, FRAMES // 14), FRAMES, mode="linear")[:, 0] * 0.3

    def _buzz(self, semitones: Tensor) -> Tensor:
        """Return the sum of all harmonics of a pitch, with a power of about 1."""
        hertz = functional.interpolate(110 * 2 ** (semitones[:, None] / 12), FRAMES * HOP, mode="linear")[
            :, 0
        ]
        halves = (hertz.double().cumsum(1) / SAMPLE_RATE % 1).float().clamp(1e-4, 1 - 1e-4) * torch.pi
        harmonics = (SAMPLE_RATE / 2 / hertz).floor()
        return (torch.sin((2 * harmonics + 1) * halves) / torch.sin(halves) - 1) / (2 * harmonics).sqrt()

    def _spectra(self, sound: Tensor) -> Tensor:
        frames = functional.pad(sound, (FFT_SIZE // 2,) * 2).unfold(1, FFT_SIZE, HOP)[:, :FRAMES]
        return torch.fft.rfft(frames * self.taper).abs() ** 2 / self.taper.square().sum()

    def _speckle(self, count: int) -> Tensor:
        return self._spectra(torch.randn(count, FRAMES * HOP))


def _smoothed(values: Tensor, frames: int) -> Tensor:
    return functional.avg_pool1d(values[:, None], frames, 1, frames // 2, count_include_pad=False)[:, 0]
