"""Greedy TDT search over a batch of windows. A step gives each a token or a blank, and frames to skip."""

from typing import NamedTuple

import numpy as np

from wordclock.asr.parakeet import network
from wordclock.asr.parakeet.boosting import Boosts
from wordclock.asr.parakeet.config import ParakeetConfig
from wordclock.backends.base import Array, Backend, Floats, Ints, Ops

TOKENS_PER_SECOND = 25  # the most that a window may have: twice the fastest speech in Common Voice's Greek


class TdtHypothesis(NamedTuple):
    tokens: Ints
    frames: Ints  # at which each was emitted
    durations: Ints  # the frames skipped after each
    logprobs: Floats
    ended: bool  # False if the limit on tokens cut it short


def first_state(config: ParakeetConfig, backend: Backend, ops: Ops, rows: int) -> Array:
    """Return the prediction network's state before any token. The blank stands for the start."""
    xp, shape = backend.xp, (2 * config.decoder_layers + 1, rows, config.decoder_width)
    state = xp.zeros(shape, dtype=xp.float32, device=backend.device)
    return network.predict(ops, xp, backend.array(np.full(rows, config.blank)), state)


class TdtSearch:
    """All its state is on the device and changes in place, so a CUDA graph can hold a step.

    `spans` is (windows, 2): each window's first row in `frames`, and the one after its last.
    """

    def __init__(
        self,
        config: ParakeetConfig,
        backend: Backend,
        ops: Ops,
        frames: Array,
        spans: Ints,
        boosts: Boosts | None = None,
    ) -> None:
        self.config, self.backend, self.ops, self.frames, self.spans = config, backend, ops, frames, spans
        xp, device, rows = backend.xp, backend.device, len(spans)
        limits = ((spans[:, 1] - spans[:, 0]) * config.frame_seconds * TOKENS_PER_SECOND).astype(np.int64)
        limits += config.most_symbols
        self.times, self.lasts, self.limits = backend.array(np.stack([spans[:, 0], spans[:, 1] - 1, limits]))
        self.counts, self.symbols, self.nodes = xp.zeros((3, rows), dtype=xp.int64, device=device)
        self.rows, self.durations = xp.arange(rows, device=device), backend.array(np.array(config.durations))
        self.emitted = xp.zeros((rows, int(limits.max()) + 1, 3), dtype=xp.int64, device=device)
        self.probabilities = xp.zeros(self.emitted.shape[:2], dtype=xp.float32, device=device)
        self.state = first_state(config, backend, ops, rows)
        self.boosts = boosts and Boosts(*map(backend.array, boosts))

    @property
    def active(self) -> Array:
        return (self.times <= self.lasts) & (self.counts < self.limits)

    def step(self) -> None:
        config, xp, active = self.config, self.backend.xp, self.active
        logits = network.joint(self.ops, self.frames[xp.minimum(self.times, self.lasts)], self.state[-1])
        probabilities = self.backend.softmax(logits[:, : config.vocabulary])
        tokens = probabilities.argmax(axis=1)
        emits = (tokens != config.blank) & active
        if self.boosts:
            tokens = self.boosted(self.boosts, logits[:, : config.vocabulary], emits)
        durations = self.durations[logits[:, config.vocabulary :].argmax(axis=1)]
        # A blank's entry is written over by the next token's.
        self.emitted[self.rows, self.counts] = xp.stack([tokens, self.times, durations], axis=1)
        self.probabilities[self.rows, self.counts] = probabilities[self.rows, tokens]
        self.counts += emits
        self.symbols += 1
        stays = emits & (durations == 0) & (self.symbols < config.most_symbols)
        self.symbols *= stays
        self.times += durations.clip(1, None) * (active & ~stays)
        self.state[...] = xp.where(
            emits[:, None], network.predict(self.ops, xp, tokens, self.state), self.state
        )

    def boosted(self, boosts: Boosts, logits: Array, emits: Array) -> Array:
        """Choose among the tokens with their boosts. Whether there is a token at all was decided without."""
        following = boosts.following[self.nodes]
        tokens = (logits + boosts.gains[following][:, boosts.columns]).argmax(axis=1)
        self.nodes[...] = self.backend.xp.where(
            emits, following[self.rows, boosts.columns[tokens]], self.nodes
        )
        return tokens

    def advance(self, steps: int) -> None:
        """Take so many steps without looking at whether they are needed, which would wait for the device."""
        step = self.backend.repeated(self.step)
        for _ in range(steps):
            step()

    def finish(self) -> list[TdtHypothesis]:
        backend, step = self.backend, self.backend.repeated(self.step)
        while backend.host(self.active).any():
            for _ in range(backend.check_every):
                step()
        emitted, logprobs = backend.host(self.emitted), np.log(backend.host(self.probabilities) + 1e-30)
        emitted[:, :, 1] -= self.spans[:, :1]
        counts, ended = backend.host(self.counts).tolist(), backend.host(self.times > self.lasts).tolist()
        return [
            TdtHypothesis(own[:count, 0], own[:count, 1], own[:count, 2], logs[:count], has_ended)
            for own, logs, count, has_ended in zip(emitted, logprobs, counts, ended, strict=True)
        ]
