"""The VAD's network: pyannote's segmentation 3.0 (Plaquet and Bredin, MIT)."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints, Ops, Weights, passes
from wordclock.errors import ModelError
from wordclock.media.mel import HOP
from wordclock.transcript import SAMPLE_RATE
from wordclock.vad.weights import vad_weights

log = logging.getLogger("wordclock")

PIECE = 10 * SAMPLE_RATE  # what it was trained on
FAINTEST_POWER = 1e-12  # it was trained with 1e-5, which makes it deaf to a voice under -50 dB
STEP = 270  # samples to each of its frames
FRAMES = np.arange(PIECE // HOP) * HOP // STEP  # its frame for each of ours


# The local speakers of each class: nobody, A, B, C, AB, AC and BC.
SPEAKERS_OF_CLASS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
COUNT_OF_CLASS = np.float32(np.arange(3)[:, None] == SPEAKERS_OF_CLASS.sum(axis=1))


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What the network found in the pieces of one sound. Each piece numbers its speakers in its own way."""

    starts: Ints  # the first frame of each piece
    classes: Floats  # probabilities: (pieces, frames, 7)

    @cached_property
    def weights(self) -> Floats:
        """How much each of a piece's frames counts. Those near its ends have less context."""
        frames = self.classes.shape[1]
        return 0.1 + np.sin(np.pi * (np.arange(frames, dtype=np.float32) + 0.5) / frames)

    @cached_property
    def counts(self) -> Floats:
        """The probability that nobody, one or two speak in each frame of the sound: (3, frames)."""
        by_count = (COUNT_OF_CLASS @ self.classes.mT) * self.weights
        total = np.zeros((3, self.starts[-1] + len(self.weights)), np.float32)
        for start, own in zip(self.starts, by_count, strict=True):
            total[:, start : start + len(self.weights)] += own
        return total / total.sum(axis=0)


def piece_starts(frames: int) -> Ints:
    spare, hop = max(frames - len(FRAMES), 0), len(FRAMES) // 2
    return np.linspace(0, spare, 1 + -(-spare // hop)).astype(np.int64)


class Vad:
    """Without weights, it takes every sound for speech."""

    def __init__(self, backend: Backend, weights: Weights | None) -> None:
        self.backend, self.ops = backend, weights and backend.convnet_ops(weights, exact=False)
        # Rounding the first layer's filters to int8 would change one frame's class in fifty.
        self.first_ops = weights and backend.convnet_ops(weights, exact=backend.device == "cpu")
        self.norms = {
            name: backend.array(values) for name, values in (weights or {}).items() if "norm" in name
        }

    def speech_probability(self, pieces: Sequence[Floats]) -> list[Floats]:
        """Return the speech probability in every 10 ms of each piece, which lasts up to 10 s."""
        if not self.ops:
            return [np.ones(len(piece) // HOP, np.float32) for piece in pieces]
        return [1 - nobody[:, 0] for nobody in self.class_probabilities(pieces, 1)]

    def segment(self, sounds: Sequence[Floats]) -> list[Segmentation]:
        """Find the local speakers of each sound, in pieces that overlap by half or more."""
        starts = [piece_starts(len(sound) // HOP) for sound in sounds]
        pieces = [sound[at * HOP :][:PIECE] for sound, own in zip(sounds, starts, strict=True) for at in own]
        found = iter(self.class_probabilities(pieces))
        return [Segmentation(own, np.stack([next(found) for _ in own])) for own in starts]

    def class_probabilities(self, pieces: Sequence[Floats], count: int = 7) -> list[Floats]:
        """Return the first classes for each piece, with a frame every 10 ms: (frames, count)."""
        size = self.backend.pass_size  # in windows of three pieces; a CPU gains nothing from more than one
        order = sorted(range(len(pieces)), key=lambda at: len(pieces[at]))  # so that less padding is uploaded
        groups = passes([pieces[at] for at in order], 3 * size if size > 1 else 1)
        passed = self.backend.each(partial(self.run_pass, count=count), groups)
        found = dict(zip(order, chain.from_iterable(passed), strict=True))
        return [
            found[at].take(FRAMES[: len(own) // HOP], axis=0, mode="clip") for at, own in enumerate(pieces)
        ]

    def run_pass(self, pieces: Sequence[Floats], count: int) -> Floats:
        assert self.ops
        backend, lengths = self.backend, np.array([[max(len(piece), 1)] for piece in pieces])
        samples = backend.stacked(pieces, PIECE)
        if (
            lengths.min() < PIECE
        ):  # silence after a short piece would skew its normalisation, so it is repeated
            rows, places = (backend.xp.arange(size, device=backend.device) for size in samples.shape)
            samples = samples[rows[:, None], places % backend.array(lengths)]
        logits = self.classes(self.ops, samples)
        return self.backend.host(self.backend.softmax(logits)[:, :, :count])

    def classes(self, ops: Ops, samples: Array) -> Array:
        """(batch, samples) -> logits (batch, frames, 7), of which the first is for nobody speaking."""
        xp = self.backend.xp
        assert self.first_ops
        x = self.standardised(samples[:, :, None], "wave_norm", FAINTEST_POWER)
        x = self.first_ops.conv(x, "conv0", stride=10)
        xp.abs(x, out=x)
        for stage in range(3):
            x = ops.conv(x, f"conv{stage}") if stage else x
            x = xp.maximum(xp.maximum(x[:, :-2:3], x[:, 1:-1:3]), x[:, 2::3])
            x = self.standardised(x, f"norm{stage}")
            x = xp.maximum(x, 0.01 * x)
        for layer in range(4):
            x = ops.lstm(x, f"lstm{layer}")
        for layer in range(2):
            x = ops.linear(x, f"linear{layer}")
            x = xp.maximum(x, 0.01 * x)
        return ops.linear(x, "linear2")

    def standardised(self, x: Array, name: str, floor: float = 1e-5) -> Array:
        """Standardise each channel over time. `floor` is added to its variance."""
        xp = self.backend.xp
        x = xp.asarray(x, dtype=xp.float32)
        x = x - x.mean(axis=1, keepdims=True)
        spread = xp.sqrt((x * x).mean(axis=1, keepdims=True) + floor)
        return x * (self.norms[f"{name}.weight"] / spread) + self.norms[f"{name}.bias"]


def load_vad(backend: Backend, model_dir: str | None) -> Vad:
    try:
        return Vad(backend, vad_weights(model_dir))
    except ModelError as error:
        log.warning("going on without the VAD, so music may be taken for words (%s)", error)
        return Vad(backend, None)
