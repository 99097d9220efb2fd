"""From windows of samples to the encoder's frames, a pass of several windows at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wordclock.asr.parakeet import network
from wordclock.asr.parakeet.config import ParakeetConfig
from wordclock.asr.parakeet.features import features
from wordclock.backends.base import Array, Floats, joined_passes, passes
from wordclock.backends.packed import PackedBackend, PackedOps, Sequences
from wordclock.media.mel import HOP, WINDOW_FRAMES, power_spectrum

BLOCKS = 16  # to a full pass: subsampling begins at 64 times the size of its result, so it goes by blocks
LARGEST_INPUT = 5e4  # speech reaches 8,000, but a click in silence would overflow float16
POWER_MARGIN = 4  # mel frames after a window's last, in which the spectrum still sees its samples


class EncodedPass(NamedTuple):
    frames: Array  # (rows, decoder width): the windows end to end
    power: Array  # as `Encoded.power`


def frame_count(config: ParakeetConfig, window: Floats) -> int:
    return max(-(-(len(window) // HOP) // config.subsampling), 1)


def packed_passes(
    config: ParakeetConfig, windows: Sequence[Floats], most_rows: int
) -> Iterator[list[Floats]]:
    """Group windows in order. Short ones share a pass, so that the weights are read once for them all."""
    group, rows = list[Floats](), 0
    for window in windows:
        if group and rows + frame_count(config, window) > most_rows:
            yield group
            group, rows = [], 0
        group.append(window)
        rows += frame_count(config, window)
    yield group


def encode_pass(
    config: ParakeetConfig, backend: PackedBackend, ops: PackedOps, windows: Sequence[Floats]
) -> EncodedPass:
    parts = [front_end(config, backend, ops, some) for some in passes(windows, backend.pass_size)]
    x, power = joined_passes(backend.xp, parts)
    sequences = Sequences.of(backend, [frame_count(config, window) for window in windows])
    return EncodedPass(ops.linear(network.conformer(config, ops, x, sequences), "encoder_projector"), power)


def front_end(
    config: ParakeetConfig, backend: PackedBackend, ops: PackedOps, windows: Sequence[Floats]
) -> tuple[Array, Array]:
    """Return the input of the encoder's layers, (rows, width), and the power spectrum for the aligner."""
    counts = [frame_count(config, window) for window in windows]
    room = max(counts) + -(-POWER_MARGIN // config.subsampling)  # the spare frames keep the windows apart
    samples = backend.stacked(windows, room * config.subsampling * HOP)
    mel, valid = features(backend, samples, list(map(len, windows)), config.bands)
    # Each window's own frames, and the first spare one after them.
    kept = np.concatenate([place * room + np.arange(count + 1) for place, count in enumerate(counts)])
    strip = (part.reshape(len(windows) * room, -1)[backend.array(kept)] for part in (mel, valid))
    x = subsampled(config, backend, ops, *strip)
    real = np.delete(np.arange(len(kept)), np.cumsum(np.add(counts, 1)) - 1)
    x = ops.linear(x[backend.array(real)], "subsampling.linear")
    return x.clip(-LARGEST_INPUT, LARGEST_INPUT), padded_power(backend, samples)


def subsampled(
    config: ParakeetConfig, backend: PackedBackend, ops: PackedOps, mel: Array, valid: Array
) -> Array:
    """Subsample a mel with a row for each of the encoder's frames. A frame also sees the one before it."""
    blocks, size = [], backend.rows_at_once // BLOCKS
    for first in range(0, len(mel), size):
        seen = slice(max(first - 1, 0), first + size)
        block = network.subsample(config, ops, mel[seen].reshape(-1, config.bands), valid[seen].reshape(-1))
        blocks.append(block[first - seen.start :])
    return backend.xp.concatenate(blocks)


def padded_power(backend: PackedBackend, samples: Array) -> Array:
    """Return the spectrum of the samples padded to 30 s, without working out that of the padding."""
    xp, own = backend.xp, power_spectrum(backend, samples[:, : WINDOW_FRAMES * HOP])
    power = xp.zeros((len(own), WINDOW_FRAMES, own.shape[2]), dtype=xp.float32, device=backend.device)
    power[:, : own.shape[1]] = own
    return power
