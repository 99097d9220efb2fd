"""Plays a stretch of the corpus at another tempo, with some phones held as in hesitation or song."""

from typing import NamedTuple

import torch
from torch import Tensor

from training.corpus import Corpus
from wordclock.media.mel import FRAME_RATE, HOP
from wordclock.timing.forced.phones import PAUSE, PHONES, VOWELS

FRAMES = 400
ROWS = 160  # phones and pauses: enough for FRAMES at the fastest tempo
PARTS = 0.35, 0.35, 0.3  # of a phone; only the middle one is held
NASALS = "m", "n", "ŋ", "l"
FILLER = 2**40  # its number as a word
FILLED = 0.12  # the share of spoken examples that get one
FILLER_REACH, SHORTEST_SOURCE = (
    120_000,
    1100,
)  # samples: where its parts may come from, and their least length


class Timeline(NamedTuple):
    """Each example's phones and pauses, in the frames that the network sees."""

    phones: Tensor  # (examples, ROWS)
    words: Tensor
    edges: Tensor  # (examples, ROWS + 1): in frames
    rows: Tensor  # (examples, FRAMES): which sounds in each frame
    centres: Tensor  # (examples, FRAMES): where each frame is read, in samples from the first


class _Rows(NamedTuple):
    phones: Tensor
    words: Tensor
    starts: Tensor  # in samples
    samples: Tensor
    holds: Tensor  # seconds


def uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1).uniform_(low, high)


def coin(count: int, share: float) -> Tensor:
    return torch.rand(count, 1) < share


def phone_mask(*names: str) -> Tensor:
    return torch.tensor([phone in names for phone in PHONES])


class Tempo:
    def __init__(self, corpus: Corpus, sung: Tensor, song: Tensor) -> None:
        """`sung` marks the examples whose speech is to become song, and `song` those that are already."""
        self.starts, self.phones, self.words = map(
            torch.as_tensor, (corpus.starts, corpus.phones, corpus.words)
        )
        self.sung, self.song, self.size = sung, song, len(sung)
        self.vowels, self.nasals = phone_mask(*VOWELS), phone_mask(*NASALS)
        hums = phone_mask("ʌ", "ɝ", "ɛ", "ø"), phone_mask("m"), phone_mask("-")
        self.filler_parts = torch.stack([hums[2], hums[0], hums[1], hums[2]])
        self.parts = torch.tensor(PARTS)

    def draw(self, first: Tensor) -> Timeline:
        """Return the timelines that begin at these samples."""
        rows = torch.searchsorted(self.starts, first.double()) - 1 + torch.arange(ROWS + 1)
        rows = rows.clamp(max=len(self.starts) - 1)
        bounds = (self.starts[rows] - first).clamp(min=0).float()
        phones, words = self.phones[rows], self.words[rows]
        own = _Rows(phones[:, :-1], words[:, :-1], bounds[:, :-1], bounds.diff(), self._holds(phones, words))
        phones, words, starts, samples, holds = self._with_filler(own)
        sources = samples[..., None] * self.parts
        stops = (starts[..., None] + sources.cumsum(2)).flatten(1)
        lengths = sources / HOP / self._speed()[..., None]
        lengths[..., 1] += holds * FRAME_RATE
        sources, lengths = sources.flatten(1), lengths.flatten(1).clamp(min=1e-3)
        ends, frames = lengths.cumsum(1), torch.arange(FRAMES).float().expand(self.size, -1).contiguous()
        part = torch.searchsorted(ends, frames).clamp(max=ends.shape[1] - 1)
        left = ((ends.gather(1, part) - frames) / lengths.gather(1, part)).clamp(0, 1)
        centres = stops.gather(1, part) - left * sources.gather(1, part)
        edges = torch.nn.functional.pad(ends[:, len(PARTS) - 1 :: len(PARTS)], (1, 0))
        return Timeline(phones, words, edges, part // len(PARTS), centres.long())

    def _with_filler(self, rows: _Rows) -> _Rows:
        """Put "uh" or "um" between two words of some examples, out of the speaker's own phones and pauses."""
        size, near = self.size, rows.starts + rows.samples < FILLER_REACH
        merits = self.filler_parts[:, rows.phones] * near * rows.samples * (1 + torch.rand(4, size, ROWS))
        merits, sources = (each.T for each in merits.max(2))
        found = merits > SHORTEST_SOURCE
        wanted = torch.cat([coin(size, 0.5), found[:, 1:2], coin(size, 0.45), coin(size, 0.6)], 1)
        wanted &= found & found[:, 1:2] & coin(size, FILLED) & ~self.sung & ~self.song
        between = (rows.words != rows.words.roll(1, 1)) & (torch.arange(ROWS) < 30) & (torch.arange(ROWS) > 0)
        place = (between * torch.rand(size, ROWS)).argmax(1, keepdim=True)
        # A pause that is there already needs no second one.
        wanted[:, :1] &= rows.phones.gather(1, (place - 1).clamp(min=0)) != PAUSE
        wanted[:, 3:] &= rows.phones.gather(1, place) != PAUSE
        phones, _, starts, samples, _ = (column.gather(1, sources) for column in rows)
        holds = [uniform(size, *seconds) for seconds in ((0, 0.2), (0.1, 0.45), (0.08, 0.3), (0, 0.2))]
        words = torch.where(phones == PAUSE, -1, FILLER)
        added = phones, words, starts + samples * 0.2, (samples * 0.6).clamp(max=1600), torch.cat(holds, 1)
        keys = torch.where(wanted, place - 0.5 + torch.arange(4) * 0.1, ROWS)
        order = torch.cat([torch.arange(ROWS).float().expand(size, -1), keys], 1).topk(ROWS, largest=False)
        return _Rows(*(torch.cat(both, 1).gather(1, order.indices) for both in zip(rows, added, strict=True)))

    def _speed(self) -> Tensor:
        """Reading frames at another step changes the tempo and keeps the pitch."""
        spoken = uniform(self.size, -0.4, 0.8) * coin(self.size, 0.7)
        octaves = torch.where(self.sung, uniform(self.size, -0.6, 0.3), spoken)
        return 2 ** torch.where(self.song, uniform(self.size, -0.2, 0.8), octaves)

    def _holds(self, phones: Tensor, words: Tensor) -> Tensor:
        """Return the seconds for which each phone or pause is held."""
        own, is_last, before_pause = phones[:, :-1], words[:, :-1] != words[:, 1:], phones[:, 1:] == PAUSE
        vowel, nasal, pause = self.vowels[own], self.nasals[own], own == PAUSE
        luck, lengths = torch.rand(own.shape), -torch.rand(own.shape).clamp(min=0.02).log()
        hesitation = (vowel | nasal) & is_last & (luck < 0.2) & coin(self.size, 0.08) & ~self.song
        ends_line = before_pause | before_pause.roll(-1, 1)
        note = 2 ** uniform(self.size, -5.5, -1.2)  # from rap to a ballad
        note = torch.where(coin(self.size, 0.08), uniform(self.size, 0.6, 2), note)  # or a wordless line
        notes = (
            vowel * (note + ends_line * (luck < 0.6) * 0.5) + nasal * note * 0.25 + pause * (luck < 0.5) * 0.4
        )
        return torch.where(self.sung, notes * lengths, hesitation * (0.12 + 0.2 * lengths))
