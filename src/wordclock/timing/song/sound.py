"""What can be heard in a song: phones, the voice and new notes, in every 20 ms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints
from wordclock.media.mel import HOP, log_mel, power_spectrum
from wordclock.timing.forced.acoustic_model import BANDS, STRIDE
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import emissions_of

STEP = 2  # frames
# The acoustic model hears a voice in a long note only at two or four times the speed. Its outputs at these
# speeds are averaged: equally for the voice, and by these shares for the phones.
SPEEDS, SHARES = (1, 2, 4), (1, 1, 0)
VOICE_BANDS = slice(6, 56)  # of the mel: about 250 to 3,000 Hz
NOTE, BARS = 12, 200  # steps over which a new note is told, and over which that is compared
# These are round values from benchmarks/made_songs.py.
FOLDS, FOLD_STEPS = 6, 250
SHRINKAGE, FEWEST_STEPS = 0.02, 20  # of the covariance, and of a rare sound's mean
SOFTENING, FLOOR = 0.8, 0.1


@dataclass(frozen=True)
class SongSound:
    halves: Floats  # (steps, classes): probabilities, as the acoustic model has them
    borders: Floats  # (3, steps + 1): the same
    held_voice: Floats  # the probability of a voice, with long notes given more say
    mel: Floats  # (steps, BANDS)
    power: Array  # (1, frames, bins), on the device

    def new_notes(self) -> Floats:
        """Return the log of how much more the spectrum rises at each border than is usual around it."""
        smooth = _smoothed(self.mel[:, VOICE_BANDS], NOTE)
        rises = np.maximum(_shifted(smooth, -NOTE // 2) - _shifted(smooth, NOTE // 2), 0).mean(axis=1) + 0.005
        return np.append(np.log(rises / _smoothed(rises, BARS)), 0)

    def swells(self) -> Floats:
        """Return by how many decibels the voice's bands are louder than in the ten seconds around."""
        levels = 40 * self.mel[:, VOICE_BANDS].mean(axis=1)
        return _smoothed(levels, NOTE) - _smoothed(levels, 500)

    def adapted(self, labels: Ints, count: int) -> Floats:
        """Learn how this singer's sounds differ from this band, from each step's sound on an earlier path.

        Return the log likelihood of each sound over a pause's: (count, steps). It comes from a linear
        discriminant that has seen the rest of the song only, so a slip is not confirmed by itself, and one
        chorus teaches the next.
        """
        x, classes = self._whitened, np.eye(count, dtype=np.float32)[labels]
        folds = np.arange(len(x)) // min(FOLD_STEPS, -(-len(x) // FOLDS)) % FOLDS
        scores = np.zeros_like(classes)
        for own in (folds == fold for fold in np.unique(folds)):
            scores[own] = _discriminant(x[~own], classes[~own], x[own])
        return np.ascontiguousarray((scores - scores[:, [PAUSE]]).T)

    @cached_property
    def _whitened(self) -> Floats:
        """Each step's spectrum with those around it, as features that are uncorrelated over the song."""
        bands = self.mel.reshape(len(self.mel), -1, 2).mean(axis=2)
        bands = (bands - bands.mean(axis=0)) / np.maximum(bands.std(axis=0), 0.01)
        near = _smoothed(bands, 3)
        x = np.column_stack([bands, _shifted(near, 3), _shifted(near, -3), _smoothed(bands, 25)])
        covariance = x.T @ x / len(x) + SHRINKAGE * np.eye(x.shape[1], dtype=np.float32)
        return (x @ np.linalg.inv(np.linalg.cholesky(covariance)).T).astype(np.float32)


def sound_of(backend: Backend, samples: Floats) -> SongSound:
    padded = np.pad(samples, (0, -len(samples) % (HOP * STRIDE * max(SPEEDS))))
    power = power_spectrum(backend, backend.array(padded[None]))
    heard = [_heard(backend, power, speed) for speed in SPEEDS]
    halves, borders = (
        np.average(own, axis=0, weights=SHARES).astype(np.float32) for own in zip(*heard, strict=True)
    )
    pauses = [own[:, PAUSE] for own, _ in heard]
    mel = backend.host(log_mel(backend, power, BANDS)[0])
    borders = np.pad(borders, ((1, STEP - 1), (0, 0))).reshape(-1, STEP, 3).max(axis=1)
    return SongSound(_by_step(halves), borders.T, _by_step(1 - np.mean(pauses, axis=0)), _by_step(mel), power)


def _heard(backend: Backend, power: Array, speed: int) -> tuple[Floats, Floats]:
    """Return each frame's probabilities of phones and of borders, with the song played so much faster."""
    emissions = emissions_of(backend, power.reshape(1, -1, speed, power.shape[2]).mean(axis=2))
    halves, logits = backend.host(backend.softmax(emissions.halves)[0]), backend.host(emissions.borders[0])
    borders = 1 / (1 + np.exp(-np.clip(logits.astype(np.float32), -20, 20)))
    return halves.repeat(speed, axis=0), borders.repeat(speed, axis=0)


def _discriminant(x: Floats, classes: Floats, unseen: Floats) -> Floats:
    """Return the log of how much likelier each class makes each unseen row than all of them do."""
    means = classes.T @ x / (classes.sum(axis=0)[:, None] + FEWEST_STEPS)
    logits = SOFTENING * (unseen @ means.T - (means**2).sum(axis=1) / 2)
    likelihoods = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.log(likelihoods / (likelihoods @ classes.mean(axis=0) + 1e-9)[:, None] + FLOOR)


def _by_step(frames: Floats) -> Floats:
    return frames.reshape(-1, STEP, *frames.shape[1:]).mean(axis=1)


def _shifted(values: Floats, steps: int) -> Floats:
    return values.take(np.arange(len(values)) - steps, axis=0, mode="clip")


def _smoothed(values: Floats, steps: int) -> Floats:
    around = np.arange(len(values) + steps) - steps // 2 - 1
    sums = np.cumsum(values.take(around, axis=0, mode="clip"), axis=0, dtype=float)
    return ((sums[steps:] - sums[:-steps]) / steps).astype(np.float32)
