"""Endless batches of mels and labels: the corpus in other rooms, voices, tempos and backgrounds."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.corpus import Corpus
from wordclock.backends.base import Floats
from wordclock.media.mel import FFT_SIZE, HOP, mel_filters
from wordclock.timing.forced.acoustic_model import BANDS, EDGE_REACH
from wordclock.timing.forced.phones import PAUSE, UNKNOWN

FRAMES = 400
CROP = 2**17  # samples: enough for FRAMES at the fastest tempo
LEAD = 8192  # samples before the first frame, in which the room's echo builds up
EDGES = 16  # drawn from each example
JITTER = 7  # frames by which an edge may lie off the middle of what the refiner sees


class Batch(NamedTuple):
    mel: Tensor  # (examples, FRAMES, BANDS)
    halves: Tensor  # (examples, FRAMES)
    borders: Tensor  # (examples, FRAMES, 3)
    edge_frames: Tensor  # (examples, EDGES, 2 * EDGE_REACH + 1)
    edge_shares: Tensor  # of the same shape: the edge, shared between its nearest frames; zeros if none
    before: Tensor  # (examples, EDGES)
    after: Tensor


class Examples:
    def __init__(self, corpus: Corpus, backgrounds: Floats, size: int) -> None:
        self.size = size
        self.sounds, self.backgrounds = torch.as_tensor(corpus.sounds), torch.as_tensor(backgrounds)
        self.starts, self.phones, words = map(torch.as_tensor, (corpus.starts, corpus.phones, corpus.words))
        changes = words != words.roll(1)
        kinds = [torch.ones_like(changes), changes & (words >= 0), changes & (words.roll(1) >= 0)]
        self.borders = [self.starts[kind] for kind in kinds]
        self.edges = changes.nonzero()[:, 0]
        self.edge_places = self.starts[self.edges]
        self.filters = torch.as_tensor(mel_filters(BANDS))
        self.taper = torch.hann_window(FFT_SIZE)

    def draw(self) -> Batch:
        first = torch.randint(self.sounds.shape[1] - CROP, (self.size, 1))
        # Reading frames at another step changes the tempo and keeps the pitch. The slowest stand for song.
        slow = self._coin(0.08)
        step = HOP * 2 ** torch.where(
            slow, self._uniform(-2.2, -0.5), self._uniform(-0.4, 0.8) * self._coin(0.7)
        )
        centres = LEAD + (torch.arange(FRAMES) * step).long()
        # Some examples end early, as a file cut in mid-word does, and some hold no speech at all.
        length = torch.where(self._coin(0.1), self._uniform(50, FRAMES), FRAMES)
        recorded = torch.arange(FRAMES) < length
        spoken = recorded & self._coin(0.93)
        speech = self.sounds[self._coin(0.25).long(), first + torch.arange(CROP)]
        spectrum = self._warped(self._power(self._in_a_room(speech), centres)) * spoken[..., None]
        mel = self._mel(self._mixed(spectrum) * recorded[..., None])
        places = (first + centres).double()
        return Batch(
            mel,
            self._halves(places) * spoken,
            torch.stack([_shares(marks, places - step / 2, step) * spoken for marks in self.borders], -1),
            *self._edges(places - step / 2, step, spoken),
        )

    def _uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self.size, 1).uniform_(low, high)

    def _coin(self, share: float) -> Tensor:
        return torch.rand(self.size, 1) < share

    def _in_a_room(self, speech: Tensor) -> Tensor:
        echo = torch.randn(self.size, LEAD) * torch.exp(-torch.arange(LEAD) / self._uniform(150, 1600))
        echo *= 10 ** self._uniform(-1, 0.1) * self._coin(0.3) / echo.norm(dim=1, keepdim=True)
        echo[:, 0] = 1
        return torch.fft.irfft(torch.fft.rfft(speech) * torch.fft.rfft(echo, CROP))

    def _power(self, sound: Tensor, centres: Tensor) -> Tensor:
        frames = sound.unfold(1, FFT_SIZE, 1)[torch.arange(self.size)[:, None], centres - FFT_SIZE // 2]
        return torch.fft.rfft(frames * self.taper).abs() ** 2

    def _warped(self, power: Tensor) -> Tensor:
        """Warp the frequencies, as a longer or shorter vocal tract would."""
        bins = torch.arange(power.shape[-1])
        sources = (bins * 2 ** (self._uniform(-0.3, 0.25) * self._coin(0.8))).clamp(max=len(bins) - 1)
        return power @ (1 - (bins[:, None] - sources[:, None]).abs()).clamp(min=0)

    def _mixed(self, speech: Tensor) -> Tensor:
        spare = self.backgrounds.shape[1] - FRAMES * HOP - 2 * FFT_SIZE
        centres = FFT_SIZE + torch.randint(spare, (self.size, 1)) + torch.arange(FRAMES) * HOP
        noise = self._power(self.backgrounds[torch.randint(len(self.backgrounds), (self.size,))], centres)
        decibels = torch.where(self._coin(0.5), self._uniform(0, 22), self._uniform(22, 60))
        level = 0.04**2 * 10 ** (-decibels / 10) * self._coin(0.8)
        return speech + self._warped(noise) * level[..., None]

    def _mel(self, power: Tensor) -> Tensor:
        bands = torch.arange(BANDS)
        colour = sum(
            self._uniform(-0.5, 0.5) * torch.cos(bands * torch.pi * k / BANDS) / k**0.5 for k in range(1, 6)
        )
        cut = (bands - self._uniform(55, 80)).clamp(0, 6) * self._coin(0.15)
        notch = ((bands - self._uniform(0, BANDS)).abs() < self._uniform(0, 6)) * self._coin(0.3) * 2
        mel = ((power @ self.filters).clamp(min=1e-12).log10() + (colour - cut - notch)[:, None]) / 4
        # In a whole window, something louder may lie outside this stretch.
        loudest = mel.amax((1, 2), keepdim=True).clamp(min=-1) + (self._uniform(0, 1) ** 3 * 0.7)[..., None]
        return (mel - loudest + 1).clamp(min=-1)

    def _halves(self, places: Tensor) -> Tensor:
        row = torch.searchsorted(self.starts, places) - 1
        early = 2 * places < self.starts[row] + self.starts[row + 1]
        return (2 * self.phones[row] - early.long()).clamp(min=PAUSE)

    def _edges(self, places: Tensor, step: Tensor, spoken: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        low, high = (
            torch.searchsorted(self.edge_places, places[:, at, None].contiguous()) for at in (20, -20)
        )
        chosen = (low + torch.rand(self.size, EDGES) * (high - low)).long().clamp(max=len(self.edges) - 1)
        frame = ((self.edge_places[chosen] - places[:, :1]) / step).float()
        middle = frame.round().long() + torch.randint(-JITTER, JITTER + 1, frame.shape)
        frames = (middle[..., None] + torch.arange(-EDGE_REACH, EDGE_REACH + 1)).clamp(0, FRAMES - 1)
        usable = spoken.gather(1, frames[..., -1]) & (high > low)
        shares = (1 - (frames - frame[..., None]).abs()).clamp(min=0) * usable[..., None]
        rows = self.edges[chosen]
        return frames, shares, _misread(self.phones[rows - 1]), _misread(self.phones[rows])


def _shares(marks: Tensor, places: Tensor, step: Tensor) -> Tensor:
    """Return 1 where a place is on a mark, falling to 0 at a frame's distance."""
    row = torch.searchsorted(marks, places).clamp(1, len(marks) - 1)
    distance = torch.minimum((marks[row] - places).abs(), (places - marks[row - 1]).abs())
    return (1 - distance / step).clamp(min=0).float()


def _misread(phones: Tensor) -> Tensor:
    """Corrupt some phones, as G2P does on digits and other languages. Pauses stay known."""
    luck = torch.rand(phones.shape) + (phones == PAUSE)
    return torch.where(
        luck < 0.15, UNKNOWN, torch.where(luck < 0.2, torch.randint_like(phones, 1, UNKNOWN), phones)
    )
