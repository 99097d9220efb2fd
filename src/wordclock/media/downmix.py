"""Many channels to one, without cancelling or burying the speech."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats

DEAD = 1e-4  # the share of the loudest channel's power below which a channel has carried nothing
CANCELLED = 0.7  # a mix with less than this share of unrelated channels' power is out of phase
EFFECTS_POWER = 10**-2.5  # of all other channels, against dialogue in the centre
DIALOGUE_HOLD = 30.0  # seconds for which the centre stays favoured after its last speech
FADE = 0.01  # seconds from one block's weights to the next


class BlockLevels(NamedTuple):
    covariance: np.ndarray
    seconds: float
    has_dialogue: bool  # in the centre


class Mixed(NamedTuple):
    levels: BlockLevels
    weights: Floats


class Downmix:
    """Averages the channels, unless the block in hand shows that this would lose speech."""

    def __init__(self, channel_names: Sequence[str], rate: int) -> None:
        self._rate = rate
        self._centre = channel_names.index("FC") if "FC" in channel_names and len(channel_names) > 2 else None
        self._peaks = np.zeros(len(channel_names))
        self._dialogue_power, self._since_dialogue = 0.0, np.inf
        self._weights: Floats | None = None

    def __call__(self, block: Floats) -> Floats:
        """Mix one block: (channels, samples) -> (samples,)."""
        return self.mix(block, self.weigh(block).weights)

    def weigh(self, block: Floats) -> Mixed:
        if len(block) == 1:
            return Mixed(BlockLevels(np.ones((1, 1)), 0.0, False), np.ones(1, np.float32))
        # Differences of every few samples are cheap, and ignore hum and DC offset.
        decimated = np.diff(block[:, :: max(self._rate // 4000, 1)].astype(np.float64))
        covariance = np.einsum("as,bs->ab", decimated, decimated) / max(decimated.shape[1], 1)
        has_dialogue = self._centre is not None and _rises_and_falls(decimated[self._centre])
        levels = BlockLevels(covariance, block.shape[1] / self._rate, has_dialogue)
        return Mixed(levels, self.follow(levels))

    def mix(self, block: Floats, weights: Floats) -> Floats:
        if len(block) == 1:
            return block[0]
        # einsum, not matmul, keeps BLAS's threads away from the cores that the model is using.
        mono = np.einsum("c,cs->s", weights, block)
        if self._weights is not None:
            head = block[:, : round(FADE * self._rate)]
            mono[: head.shape[1]] += (self._weights - weights) @ head * np.linspace(1, 0, head.shape[1])
        self._weights = weights
        return mono

    def follow(self, levels: BlockLevels) -> Floats:
        """Take in the next block's levels, and return its weights."""
        return self._weights_for(*levels).astype(np.float32)

    def _weights_for(self, covariance: np.ndarray, seconds: float, has_dialogue: bool) -> np.ndarray:
        powers = covariance.diagonal()
        self._peaks = np.maximum(self._peaks, powers)
        live = self._peaks >= DEAD * self._peaks.max()
        weights = live / live.sum()
        if weights @ covariance @ weights < CANCELLED * (weights**2 @ powers):
            # One channel alone, since a difference would cancel whatever is still in phase.
            weights = np.eye(len(powers))[powers.argmax()]
        if self._centre is None or not live[self._centre]:
            return weights
        self._since_dialogue += seconds
        if has_dialogue:
            self._dialogue_power, self._since_dialogue = powers[self._centre], 0.0
        if self._since_dialogue > DIALOGUE_HOLD:
            return weights
        # The other channels stay audible, for a voice off to one side.
        weights[self._centre] = 0
        effects = weights @ covariance @ weights
        weights *= min(1.0, np.sqrt(EFFECTS_POWER * self._dialogue_power / (effects + 1e-20)))
        weights[self._centre] = 1
        return weights


def _rises_and_falls(decimated: np.ndarray) -> bool:
    """Return whether a 4 kHz signal's level moves as syllables do, by 6 dB between 50 ms frames."""
    frames = decimated[: len(decimated) // 200 * 200].reshape(-1, 200)
    if len(frames) < 2:
        return False
    low, high = np.percentile((frames**2).mean(axis=1), (10, 98))
    return bool(high > 4 * low)
