"""Times the phones of a text with the network as it stands, and keeps the recordings that fit well."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from training.acoustic_model import Layers
from training.corpus import Sounds
from training.recordings import Phone, Recording
from training.transcripts import Text, untimed_phones
from wordclock.backends.base import Floats, Ints
from wordclock.media.mel import FFT_SIZE, FRAME_RATE, HOP, mel_filters
from wordclock.timing.forced import lattice
from wordclock.timing.forced.acoustic_model import BANDS, STRIDE, acoustic_model
from wordclock.timing.forced.phones import PAUSE, PHONES, SONORANTS
from wordclock.timing.forced.viterbi import MAP, STAY, best_paths

LONGEST_OBSTRUENT = 0.2  # seconds; the rest of a longer one is a breath or a pause
MOST_STRAY = 0.25  # seconds of speech outside the words
BARRED = -30.0  # what a phone scores in each frame outside its word's span
PADDED_TO = 1024  # frames, since the GPU plans anew for every length


class Labelled(NamedTuple):
    fit: float
    recording: Recording


def label(
    layers: Layers, shares: Floats, texts: Sequence[Text], sounds: Sounds, kept: float
) -> list[Recording]:
    """Return the share `kept` of each language's recordings: those whose phones fit best."""
    likelihoods, by_language = lattice.likelihoods(shares), defaultdict(list)
    for text in texts:
        if phones := untimed_phones(text):
            halves, borders = _posteriors(layers, sounds[text.recording.path, text.recording.start][0])
            if labelled := _labelled(replace(text.recording, phones=phones), halves, borders, likelihoods):
                by_language[text.language].append(labelled)
    ranked = (sorted(own, key=lambda each: -each.fit) for own in by_language.values())
    return [each.recording for own in ranked for each in own[: round(kept * len(own))]]


@torch.no_grad()
def _posteriors(layers: Layers, samples: Floats) -> tuple[Floats, Floats]:
    frames, sound = len(samples) // HOP, torch.as_tensor(samples).float()
    power = (
        torch.stft(sound, FFT_SIZE, HOP, window=torch.hann_window(FFT_SIZE), return_complex=True).abs() ** 2
    )
    mel = (power.T[:frames] @ torch.as_tensor(mel_filters(BANDS))).clamp(min=1e-10).log10() / 4
    mel = torch.nn.functional.pad(
        mel - mel.max() + 1, (0, 0, 0, STRIDE + (-frames - STRIDE) % PADDED_TO), value=-1
    )
    halves, borders, _ = acoustic_model(layers.eval(), torch, mel.clamp(min=-1)[None])
    return halves[0, :frames].softmax(-1).cpu().numpy(), borders[0, :frames].sigmoid().cpu().numpy()


def _labelled(recording: Recording, halves: Floats, borders: Floats, likelihoods: Floats) -> Labelled | None:
    rows: list[Phone | None] = [None]
    for phone, following in zip(recording.phones, [*recording.phones[1:], None], strict=True):
        rows += [phone] if following and following.word == phone.word else [phone, None]
    states = lattice.states_of(
        np.array([PHONES.index(row.name) if row else PAUSE for row in rows]), len(halves)
    )
    states[STAY, states[STAY] == lattice.FILLED] = lattice.ASIDE
    if states.shape[1] > len(halves):
        return None
    fits = np.log(halves @ likelihoods)
    gains = np.log(borders + lattice.BORDER_FLOOR) @ lattice.GAIN_WEIGHTS + lattice.FIXED_GAINS
    table = np.concatenate([fits * np.float32(lattice.SOUND_WEIGHT), gains], axis=1)
    table[:, : fits.shape[1]] += lattice.stay_gains()
    table[:, lattice.ASIDE] = BARRED
    [entries] = best_paths(
        table[None], _spans(rows, len(halves))[None], states[None], [states.shape[1]], [len(halves)]
    )
    visited = np.repeat(np.arange(len(entries)), np.diff(entries, append=len(halves)))
    in_words = states[STAY, visited] > lattice.ASIDE
    if (1 - halves[~in_words, PAUSE] > 0.9).sum() > MOST_STRAY * FRAME_RATE * max(1, len(halves) / 500):
        return None
    phones = _timed(rows, entries[np.flatnonzero(np.diff(states[MAP], prepend=-1))])
    fit = fits[np.arange(len(halves)), states[STAY, visited]][in_words].mean()
    return Labelled(float(fit), replace(recording, phones=phones))


def _spans(rows: Sequence[Phone | None], frames: int) -> Floats:
    """Return anchors that keep each phone within its word's span, and pauses out of a timed word."""
    times = np.arange(frames // 2 + 1)[:, None] * 2 / FRAME_RATE
    starts, ends = np.array([(row.start, row.end) if row else (-np.inf, np.inf) for row in rows]).T
    anchors = np.where((times >= starts) & (times <= ends), 0, BARRED)
    if len(set(starts)) > 2:  # the words came with times
        inside = ((times > starts + 0.1) & (times < ends - 0.1) & np.isfinite(starts)).any(axis=1)
        anchors[np.ix_(inside, np.isinf(starts))] = BARRED
    return anchors.astype(np.float32)


def _timed(rows: Sequence[Phone | None], entries: Ints) -> list[Phone]:
    times = (np.maximum(entries - 0.5, 0) / FRAME_RATE).tolist()
    phones = [row._replace(start=times[at], end=times[at + 1]) for at, row in enumerate(rows) if row]
    return list(map(_shortened, phones, [*phones[1:], None]))


def _shortened(phone: Phone, following: Phone | None) -> Phone:
    if phone.name in SONORANTS or phone.end - phone.start < LONGEST_OBSTRUENT + 0.05:
        return phone
    if following and following.word == phone.word:
        return phone._replace(start=phone.end - LONGEST_OBSTRUENT * 0.7)
    return phone._replace(end=phone.start + LONGEST_OBSTRUENT)
