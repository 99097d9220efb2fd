"""Greedy decoding, sampling and beam search over many windows at once.

A window has a group of rows: one, its samples, or its beams. A step changes arrays in place and never
looks at their values, so a GPU can replay it; between runs of steps, finished windows are taken out.
A GPU spends a microsecond or more on each operation of a step, a number in `where` included, so they are few.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from math import inf

import numpy as np

from wordclock.asr.whisper import loops
from wordclock.asr.whisper.logit_filters import FilterSettings, LogitFilters
from wordclock.asr.whisper.model import Whisper, WhisperBatch
from wordclock.asr.whisper.search_log import Hypothesis, SearchLog, best_texts, empty_log
from wordclock.backends.base import Array, Ints

TINY = 1e-37  # keeps the log of an impossible token finite
MANY_ROWS = 256


@dataclass(frozen=True)
class Settings:
    filters: FilterSettings
    limit: int  # tokens
    is_sampled: bool = False
    group: int = 1  # samples, or else beams
    patience: float = 1.0
    length_penalty: float | None = None

    @property
    def beams(self) -> bool:
        return self.group > 1 and not self.is_sampled


@dataclass(frozen=True)
class Prompt:
    slot: int
    tokens: list[int]
    seed: tuple[int, ...] = (0,)
    due: int = 0  # the timestamp below which a segment, once opened, must be written
    temperature: float = 1.0  # if it is sampled


@dataclass
class State:
    """Every array begins with the axis of windows."""

    latest: Array  # (windows, group): the token to feed next
    position: Array  # (windows, group): where it goes
    due: Array  # (windows, group)
    history: Array  # (windows, group, limit): the tokens so far, then zeros
    total: Array  # (windows, group): -inf for a row that is out of the search
    draws: Array  # (windows, group, limit): uniform numbers to sample with
    sharpness: Array  # (windows, group, 1): one over the temperature

    def of(self, windows: Array) -> "State":
        return State(*(getattr(self, field.name)[windows] for field in fields(self)))


def first_state(whisper: Whisper, prompts: Sequence[Prompt], settings: Settings) -> State:
    windows, group, limit = len(prompts), settings.group, settings.limit
    total = np.zeros((windows, group), np.float32)
    if settings.beams:
        total[:, 1:] = -inf  # or every beam would take the same first token
    draws = np.zeros((windows, group, limit), np.float32)
    if settings.is_sampled:
        draws[:] = [
            np.random.default_rng(prompt.seed).uniform(0, 1 - 1e-6, (group, limit)) for prompt in prompts
        ]
    arrays = {
        "latest": np.array([[prompt.tokens[-1]] * group for prompt in prompts]),
        "position": np.array([[len(prompt.tokens) - 1] * group for prompt in prompts]),
        "due": np.array([[prompt.due] * group for prompt in prompts]),
        "history": np.zeros((windows, group, limit), np.int64),
        "total": total,
        "draws": draws,
        "sharpness": np.array([[[1 / prompt.temperature]] * group for prompt in prompts], np.float32),
    }
    return State(**{name: whisper.backend.array(values) for name, values in arrays.items()})


def few_kinds(history: Ints, eot: int) -> Array:
    """Whether each row's latest text tokens are so few different ones that it could be in a loop."""
    latest = np.sort(np.minimum(history[..., -loops.FEWEST_TOKENS :], eot))
    return np.count_nonzero(np.diff(latest), axis=-1) <= loops.LONGEST_PHRASE


class Search:
    def __init__(
        self, whisper: Whisper, batch: WhisperBatch, prompts: Sequence[Prompt], settings: Settings
    ) -> None:
        self.whisper, self.backend, self.settings = whisper, whisper.backend, settings
        self.xp, self.eot = whisper.backend.xp, whisper.tokenizer.eot
        self.filters = LogitFilters(whisper, settings.filters)
        self.state = first_state(whisper, prompts, settings)
        self.log = SearchLog(
            *map(self.backend.array, empty_log(len(prompts), settings.group, settings.limit))
        )
        self.count = self.backend.array(np.zeros(1, np.int64))  # tokens chosen so far
        self.wanted = max(round(settings.group * settings.patience), 1) if settings.beams else settings.group
        self.limits = np.array(
            [min(settings.limit, whisper.dims.n_text_ctx - len(p.tokens)) for p in prompts]
        )
        capacity = min(
            max(len(prompt.tokens) for prompt in prompts) + settings.limit, whisper.dims.n_text_ctx
        )
        self.last_position = capacity - 1
        self.cache = batch.cross_attention.kv_cache(
            [prompt.slot for prompt in prompts], settings.group, capacity
        )
        if any(len(prompt.tokens) > 1 for prompt in prompts):
            texts = [prompt.tokens[:-1] for prompt in prompts for _ in range(settings.group)]
            whisper.states(self.cache, *whisper.placed(texts))

    def run(self) -> list[Hypothesis]:
        found: dict[int, Hypothesis] = {}
        active, count = np.arange(len(self.limits)), 0  # the prompt that each window of the state came from
        while len(active):
            step = self.backend.repeated(self.step, kind=self.settings)
            with self.backend.waiting():
                going, count, results = self.advance(step, self.limits[active], count)
            found |= {int(active[window]): result for window, result in results.items()}
            if len(active := active[going]):
                self.keep(np.flatnonzero(going))
        return [found[index] for index in range(len(found))]

    def advance(
        self, step: Callable[[], None], limits: Ints, count: int
    ) -> tuple[Array, int, dict[int, Hypothesis]]:
        """Step until it pays to take windows out. Return which go on, the count, and the others' texts."""
        every, attending = self.backend.check_every, len(limits)
        going, cut = np.ones(len(limits), bool), dict[int, Hypothesis]()
        while going.any() and not self.worth_shrinking(going):
            if (left := int(going.sum())) < attending:
                self.idle(~going)
                attending = left
            for _ in range(min(every - count % every, limits[going].min() - count)):
                step()
                count += 1
            ended = (self.backend.host(self.log.endings) > -inf).sum(axis=(1, 2)) >= self.wanted
            # An ended window's text stays as it is, but these would change with the next step.
            cut |= self.results(
                going & ~ended & ((limits <= count) | self.looping(going & ~ended, count)), count
            )
            going &= ~ended
            going[list(cut)] = False
        return going, count, self.results(~going, count) | cut

    def worth_shrinking(self, waiting: Array) -> bool:
        """Where a smaller step has to be recorded anew, that pays only if many rows leave."""
        rows = len(waiting) * self.settings.group
        return (1 - waiting.mean()) * rows > self.backend.shrink_at * max(rows, MANY_ROWS)

    def keep(self, windows: Array) -> None:
        kept = self.backend.array(windows)
        self.state, self.log = self.state.of(kept), self.log.of(kept)
        self.cache.keep(kept)

    def idle(self, finished: Array) -> None:
        """Windows that stay in the search after they have finished need not attend to their audio."""
        spans = np.where(finished[:, None], 0, (0, self.whisper.dims.n_audio_ctx))
        self.cache.narrow(spans.repeat(self.settings.group, axis=0))

    def looping(self, windows: Array, count: int) -> Array:
        """Return for which of these windows all the texts that go on are in a loop."""
        found = np.zeros_like(windows)
        if count >= loops.FEWEST_TOKENS and count % loops.CHECK_EVERY == 0:
            history, total = self.backend.host(self.state.history), self.backend.host(self.state.total)
            history, going = history[:, :, :count], total > -inf
            for window in np.flatnonzero(windows & (few_kinds(history, self.eot) | ~going).all(axis=1)):
                rows = history[window, going[window]]
                found[window] = all(loops.loop_start(row[row < self.eot]) for row in rows)
        return found

    def results(self, windows: Array, count: int) -> dict[int, Hypothesis]:
        if not windows.any():
            return {}
        log, totals = SearchLog(*map(self.backend.host, self.log)), self.backend.host(self.state.total)
        texts = best_texts(log.of(windows), totals[windows], count, self.wanted, self.settings.length_penalty)
        return dict(zip(np.flatnonzero(windows).tolist(), texts, strict=True))

    def step(self) -> None:
        xp, state = self.xp, self.state
        windows, group = state.latest.shape
        # A finished window that is still in the batch must not run off the end of the cache.
        positions = xp.clip(state.position, None, self.last_position)
        states = self.whisper.states(self.cache, state.latest.reshape(-1, 1), positions.reshape(-1, 1))
        logits = self.whisper.logits(states)[:, 0]
        history, due = (each.reshape(windows * group, -1) for each in (state.history, state.due))
        self.filters.apply(logits, history, self.count, due)
        probabilities = self.backend.softmax(logits)
        tokens, logprobs = (
            self.branch(probabilities) if self.settings.beams else self.choose(logits, probabilities)
        )
        self.note(state.history, tokens)
        self.note(self.log.tokens, tokens)
        self.note(self.log.logprobs, logprobs)
        state.latest[...] = tokens
        state.position += 1
        self.count += 1

    def note(self, steps: Array, values: Array) -> None:
        steps[:, :, self.count] = values[:, :, None]

    def logprobs_of(self, probabilities: Array) -> Array:
        """Of one value or several for each row: (windows, values)."""
        return self.xp.log(self.xp.clip(probabilities, TINY, None)).reshape(len(self.state.total), -1)

    def choose(self, logits: Array, probabilities: Array) -> tuple[Array, Array]:
        """Each row goes its own way."""
        xp, state = self.xp, self.state
        if self.settings.is_sampled:
            running = xp.cumsum(self.backend.softmax(logits * state.sharpness.reshape(-1, 1)), axis=1)
            tokens = (running <= state.draws[:, :, self.count].reshape(-1, 1) * running[:, -1:]).sum(axis=1)
            chosen = probabilities[xp.arange(len(tokens), device=self.backend.device), tokens]
        else:
            chosen, tokens = self.backend.top(probabilities, 1)
        tokens, logprobs = tokens.reshape(state.total.shape), self.logprobs_of(chosen)
        state.total += logprobs
        ends = tokens == self.eot
        self.note(self.log.endings, xp.where(ends, state.total, self.filters.forbidden))
        state.total[ends] = -inf
        return tokens, logprobs

    def branch(self, probabilities: Array) -> tuple[Array, Array]:
        """The likeliest continuations become the beams; a text ends if that beats the weakest of them."""
        xp, state = self.xp, self.state
        windows, group = state.total.shape
        ending = state.total + self.logprobs_of(probabilities[:, self.eot])
        probabilities[:, self.eot] = 0
        likeliest, tokens = self.backend.top(probabilities, group)
        logprobs = self.logprobs_of(likeliest)
        totals = state.total[:, :, None] + logprobs.reshape(windows, group, group)
        totals, picks = self.backend.top(totals.reshape(windows, -1), group)
        self.note(self.log.endings, xp.where(ending > totals[:, -1:], ending, self.filters.forbidden))
        window, parents = xp.arange(windows, device=self.backend.device)[:, None], picks // group
        self.note(self.log.parents, parents)
        state.total[...] = totals
        state.history[...] = state.history[window, parents]
        self.cache.follow((window * group + parents).reshape(-1))
        return tokens.reshape(windows, -1)[window, picks], logprobs[window, picks]
