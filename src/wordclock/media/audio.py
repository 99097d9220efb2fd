"""The Audio interface, and its simplest kind: samples that are already in memory."""

import copy
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import inf
from typing import Any, Self

import numpy as np

from wordclock.backends.base import Floats
from wordclock.errors import InputError, TooLongError
from wordclock.transcript import SAMPLE_RATE, Notice

BLOCK_SECONDS = 4
BLOCK_SAMPLES = BLOCK_SECONDS * SAMPLE_RATE
CHECKED_AT_ONCE = 600 * SAMPLE_RATE


class Audio(ABC):
    name: str
    expected_duration: float | None  # in seconds, from the header, which may be wrong
    channels: int
    warnings: list[Notice]  # complete once the blocks are exhausted
    only_channel: int | None = None
    length = 0  # in samples, known once a job has read it to its end
    longest = inf  # seconds; reading past this raises TooLongError
    is_portable = False  # whether it is worth pickling, to be decoded in another process
    processes = 1  # how many may decode it; only a reader process sets more

    def check_length(self, seconds: float) -> None:
        if seconds > self.longest:
            raise TooLongError(f"{self.name}: it is longer than the limit of {self.longest / 60:g} minutes")

    @abstractmethod
    def blocks(self) -> Iterator[Floats]:
        """Yield read-only 16 kHz mono samples, a few seconds at a time. Each call starts at time 0."""

    @abstractmethod
    def sha256(self) -> str:
        """Return the hash of the file's bytes, or of the samples as float32."""

    def channel(self, index: int) -> Self:
        """Return one channel, counted from 0. Channels can be read side by side, also those of a pipe."""
        if not 0 <= index < self.channels:
            raise InputError(f"{self.name}: it has no channel {index + 1}, only {self.channels}")
        single = copy.copy(self)
        single.name, single.only_channel, single.warnings = f"{self.name}, channel {index + 1}", index, []
        return single


class Samples(Audio):
    def __init__(self, values: Any) -> None:
        self._samples = checked_samples(values)
        self.name, self.channels, self.warnings = "samples", 1, []
        self.expected_duration = len(self._samples) / SAMPLE_RATE

    def blocks(self) -> Iterator[Floats]:
        for start in range(0, len(self._samples), BLOCK_SAMPLES):
            yield np.ascontiguousarray(self._samples[start : start + BLOCK_SAMPLES])

    def sha256(self) -> str:
        # In one call, which runs without the GIL from start to end.
        return hashlib.sha256(np.ascontiguousarray(self._samples).data).hexdigest()


def checked_samples(values: Any) -> Floats:
    wanted = "audio must be a path, a binary file or 16 kHz mono float samples"
    try:
        samples = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{wanted}: {error}") from error
    if samples.dtype.kind in "iu":
        raise InputError(f"{wanted}, not {samples.dtype}; scale them to between -1 and 1")
    if samples.dtype.kind != "f" or samples.ndim == 0:
        raise InputError(f"{wanted}, not {type(values).__name__}")
    if samples.size != max(samples.shape) and samples.size:
        raise InputError(f"{wanted}, not an array of shape {samples.shape}; pick or average the channels")
    samples = samples.reshape(-1).astype(np.float32, copy=False)
    # Checking hours on one core would keep a GPU waiting for a twentieth of the job.
    parts = np.array_split(samples, len(samples) // CHECKED_AT_ONCE + 1)
    with ThreadPoolExecutor() as pool:
        if not all((pool.map if parts[1:] else map)(_finite, parts)):
            raise InputError(f"{wanted}, but some of these are NaN or infinite")
    return samples


def _finite(samples: Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.isfinite(np.einsum("i,i", samples, samples)))
