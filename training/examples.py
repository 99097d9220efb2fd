"""Endless batches of mels and labels: the corpus in other rooms, voices, tempos and backgrounds.

Nothing here waits for the device, so that a whole training step can be one CUDA graph.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from training.corpus import Corpus
from training.singing import Singer
from training.tempo import FRAMES, ROWS, Tempo, Timeline, coin, uniform
from wordclock.media.mel import FFT_SIZE, HOP, mel_filters
from wordclock.timing.forced.acoustic_model import BANDS, EDGE_REACH
from wordclock.timing.forced.phones import PAUSE, UNKNOWN

CROP = 2**17  # samples: enough for FRAMES at the fastest tempo
LEAD = 8192  # samples before the first frame, in which the room's echo builds up
EDGES = 24  # drawn from each example: those of its words, and then those of other phones
JITTER = 7  # frames by which an edge may lie off the middle of what the refiner sees
LEVEL = 0.04  # of the corpus

# The shares of a batch, in this order: speech that is made to sing, real song, and speech.
SUNG = {"english": 0.13, "world": 0.17}
SONG = {"song": 0.07}
SPOKEN = {"english": 0.37, "world": 0.22, "synthetic": 0.04}
STAND_INS = {"world": "synthetic", "song": "english"}  # until self-training has labelled them


class Batch(NamedTuple):
    mel: Tensor  # (examples, FRAMES, BANDS)
    halves: Tensor  # (examples, FRAMES)
    borders: Tensor  # (examples, FRAMES, 3)
    edge_frames: Tensor  # (examples, EDGES, 2 * EDGE_REACH + 1)
    edge_shares: Tensor  # of the same shape: the edge's weight, shared between its nearest frames
    before: Tensor  # (examples, EDGES)
    after: Tensor


class Examples:
    def __init__(self, corpus: Corpus, backgrounds: Tensor, bands: int, size: int) -> None:
        """The first `bands` of the backgrounds are accompaniments."""
        kinds, shares = zip(*SUNG.items(), *SONG.items(), *SPOKEN.items(), strict=True)
        chosen = np.searchsorted(np.cumsum(shares), (np.arange(size) + 0.5) / size)
        spans = [corpus.spans.get(kinds[at]) or corpus.spans[STAND_INS[kinds[at]]] for at in chosen]
        self.low, self.high = torch.tensor(spans).T[..., None]
        self.sung, self.musical = int((chosen < len(SUNG)).sum()), int((chosen <= len(SUNG)).sum())
        place = torch.arange(size)[:, None]
        self.is_musical = place < self.musical
        self.tempo = Tempo(corpus, place < self.sung, self.is_musical & (place >= self.sung))
        self.size, self.singer, self.bands = size, Singer(), bands
        self.sounds, self.backgrounds = torch.as_tensor(corpus.sounds), backgrounds
        self.filters = torch.as_tensor(mel_filters(BANDS))
        self.taper = torch.hann_window(FFT_SIZE)

    def draw(self) -> Batch:
        first = self.low + torch.randint(2**40, (self.size, 1)) % (self.high - self.low - CROP)
        timeline = self.tempo.draw(first + LEAD)
        # Some examples end early, as a file cut in mid-word does, and some hold no speech at all.
        length = torch.where(self._coin(0.1), self._uniform(50, FRAMES), FRAMES)
        recorded = torch.arange(FRAMES) < torch.minimum(length, timeline.edges[:, -1:])
        spoken = recorded & (torch.rand(self.size, 1) > 0.07 + 0.05 * self.is_musical)
        is_coded = self._coin(0.3) & ~self.is_musical
        speech = self.sounds[is_coded.long(), first + torch.arange(CROP)].float()
        centres = (LEAD + timeline.centres).clamp(max=CROP - FFT_SIZE)
        power = self._spectra(self._in_a_room(speech), centres).abs() ** 2
        power[: self.sung] = self.singer.sing(
            power[: self.sung], Timeline(*(x[: self.sung] for x in timeline))
        )
        power[: self.musical] = self.singer.in_a_studio(power[: self.musical])
        mixed = self._mixed(self._warped(power) * spoken[..., None])
        return Batch(
            self._mel(mixed * recorded[..., None]),
            _halves(timeline) * spoken,
            _borders(timeline) * spoken[..., None],
            *_edges(timeline, spoken),
        )

    def _uniform(self, low: float, high: float) -> Tensor:
        return uniform(self.size, low, high)

    def _coin(self, share: float) -> Tensor:
        return coin(self.size, share)

    def _in_a_room(self, speech: Tensor) -> Tensor:
        """Add a room's echo, which far from the microphone is stronger than the direct sound."""
        echo = torch.randn(self.size, LEAD) * torch.exp(-torch.arange(LEAD) / self._uniform(150, 1600))
        echo *= (
            10 ** self._uniform(-1, 0.3) * self._coin(0.3) * ~self.is_musical / echo.norm(dim=1, keepdim=True)
        )
        echo[:, :1].fill_(1)
        echo /= echo.norm(dim=1, keepdim=True)
        return torch.fft.irfft(torch.fft.rfft(speech) * torch.fft.rfft(echo, CROP))

    def _spectra(self, sound: Tensor, centres: Tensor) -> Tensor:
        frames = sound.unfold(1, FFT_SIZE, 1)[torch.arange(self.size)[:, None], centres - FFT_SIZE // 2]
        return torch.fft.rfft(frames * self.taper)

    def _warped(self, power: Tensor) -> Tensor:
        """Warp the frequencies, as a longer or shorter vocal tract would."""
        bins = torch.arange(power.shape[-1])
        sources = (bins * 2 ** (self._uniform(-0.3, 0.25) * self._coin(0.8))).clamp(max=len(bins) - 1)
        return power @ (1 - (bins[:, None] - sources[:, None]).abs()).clamp(min=0)

    def _mixed(self, speech: Tensor) -> Tensor:
        spare = self.backgrounds.shape[1] - FRAMES * HOP - 2 * FFT_SIZE
        centres = FFT_SIZE + torch.randint(spare, (self.size, 1)) + torch.arange(FRAMES) * HOP
        is_band = torch.rand(self.size, 1) < 0.15 + 0.7 * self.is_musical
        bands, others = (torch.randint(*span, (self.size,)) for span in self._background_spans())
        noise = self._spectra(self.backgrounds[torch.where(is_band[:, 0], bands, others)].float(), centres)
        decibels = torch.where(self._coin(0.5), self._uniform(0, 22), self._uniform(22, 60))
        decibels = torch.where(self.is_musical & self._coin(0.85), self._uniform(-9, 9), decibels)
        level = LEVEL**2 * 10 ** (-decibels / 10) * (self._coin(0.8) | self.is_musical)
        tone = 10 ** self._colour((torch.arange(speech.shape[-1]) / speech.shape[-1]).sqrt())
        power = self._warped(noise.abs() ** 2) * tone[:, None]
        power = (power + power.roll(1, 0) * (self._uniform(0, 0.6) * self._coin(0.3))[..., None]) * level[
            ..., None
        ]
        return (speech + power + 2 * (speech * power).sqrt() * noise.angle().cos()).clamp(min=0)

    def _background_spans(self) -> list[tuple[int, int]]:
        return [(0, self.bands), (self.bands, len(self.backgrounds))]

    def _colour(self, places: Tensor) -> Tensor:
        """Return a smooth random curve, in bels, over places from 0 to 1."""
        return sum(self._uniform(-0.5, 0.5) * torch.cos(places * torch.pi * k) / k**0.5 for k in range(1, 6))

    def _mel(self, power: Tensor) -> Tensor:
        bands = torch.arange(BANDS)
        cut = (bands - self._uniform(55, 80)).clamp(0, 6) * self._coin(0.15)
        cut += (self._uniform(0, 9) - bands).clamp(min=0) * 0.5 * self._coin(0.15)
        notch = ((bands - self._uniform(0, BANDS)).abs() < self._uniform(0, 6)) * self._coin(0.3) * 2
        tone = self._colour(bands / BANDS) - cut - notch
        mel = ((power @ self.filters).clamp(min=1e-12).log10() + tone[:, None]) / 4
        # In a whole window, something louder may lie outside this stretch.
        loudest = mel.amax((1, 2), keepdim=True).clamp(min=-1) + (self._uniform(0, 1) ** 3 * 0.7)[..., None]
        return (mel - loudest + 1).clamp(min=-1)


def _halves(timeline: Timeline) -> Tensor:
    phones, _, edges, rows, _ = timeline
    early = 2 * torch.arange(FRAMES) < edges.gather(1, rows) + edges.gather(1, rows + 1)
    return (2 * phones.gather(1, rows) - early.long()).clamp(min=PAUSE)


def _borders(timeline: Timeline) -> Tensor:
    """Return 1 where a phone changes, a word starts or one ends just before a frame, and 0 a frame away."""
    words, before = timeline.words[:, 1:], timeline.words[:, :-1]
    changes = words != before
    kinds = torch.stack([torch.ones_like(changes), changes & (words >= 0), changes & (before >= 0)], -1)
    nearness = (1 - (torch.arange(FRAMES)[:, None] - 0.5 - timeline.edges[:, None, 1:-1]).abs()).clamp(min=0)
    return (nearness @ kinds.float()).clamp(max=1)


def _edges(timeline: Timeline, spoken: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    places, of_words = timeline.edges[:, 1:-1] + 0.5, timeline.words[:, 1:] != timeline.words[:, :-1]
    inside = (places > 20) & (places < FRAMES - 20)
    chosen = ((torch.rand(len(places), ROWS - 1) + of_words) * inside).topk(EDGES).indices
    frame = places.gather(1, chosen).clamp(max=FRAMES)
    middle = frame.round().long() + torch.randint(-JITTER, JITTER + 1, frame.shape)
    frames = (middle[..., None] + torch.arange(-EDGE_REACH, EDGE_REACH + 1)).clamp(0, FRAMES - 1)
    weights = spoken.gather(1, frames[..., -1]) * (inside * (0.4 + 0.6 * of_words)).gather(1, chosen)
    shares = (1 - (frames - frame[..., None]).abs()).clamp(min=0) * weights[..., None]
    return frames, shares, *(_misread(timeline.phones.gather(1, chosen + side)) for side in (0, 1))


def _misread(phones: Tensor) -> Tensor:
    """Corrupt some phones, as G2P does on digits and other languages. Pauses stay known."""
    luck = torch.rand(phones.shape) + (phones == PAUSE)
    return torch.where(
        luck < 0.1, UNKNOWN, torch.where(luck < 0.15, torch.randint_like(phones, 1, UNKNOWN), phones)
    )
