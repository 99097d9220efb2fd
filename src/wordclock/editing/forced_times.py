"""Time retyped words by their sound. It takes the precise aligner alone, and no recogniser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from wordclock.asr.base import Pronunciation
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Array, Backend, Floats
from wordclock.editing.draft import Token
from wordclock.media.mel import FRAME_RATE, WINDOW_FRAMES, WINDOW_SAMPLES, WINDOW_SECONDS, power_spectrum
from wordclock.options import Options
from wordclock.timing.forced.aligner import UNANCHORED, align
from wordclock.transcript import SHORTEST_WORD, Word, settle_times

CONTEXT_WORDS = 2  # on each side; they hold the path in place
MARGIN = 0.3  # seconds of sound around all the words, and that a retyped word may move
NEAR = 1.0  # seconds; a word further away is no context
STRAYING = -1.5  # what a sound gains in each frame outside the stretch where its word is expected
EDGE_ERROR = 0.03  # seconds; twice the aligner's mean
# Seconds of a new word that must lie in a neighbour's time for the neighbour to be shortened. It was chosen
# with benchmarks/editor_times.py: EDGE_ERROR here moves over twice as many neighbours, and gains under 2 ms.
LEAST_TAKEN = 0.08
MOST_RUNS = 100  # in one edit; with more, as when a common word is replaced everywhere, times are estimated
ROUNDING = 0.001

Samples = Callable[[float, float], Floats | None]  # from and to a time; None if the sound is not at hand


@dataclass(frozen=True, eq=False)
class _Clip:
    """Stands in for a batch of one encoded window."""

    seconds: list[float]
    power: Array


class _KnownTimes(NamedTuple):
    """Stands in for a recogniser: it anchors each word to the stretch in which it is expected."""

    backend: Backend
    stretches: list[tuple[float, float]]

    def anchors(self, clip: _Clip, passages: Any, words: Sequence[Sequence[Pronunciation]]) -> Array:
        times = (np.arange(WINDOW_FRAMES // 2) + 0.5) * 2 / FRAME_RATE
        columns = [pause := np.zeros_like(times)]
        for word, (start, end) in zip(words[0], self.stretches, strict=True):
            gains = np.where((start <= times) & (times <= end), UNANCHORED, STRAYING)
            columns += [gains] * len(word.places) + [pause]
        return np.stack(columns, axis=1, dtype=np.float32)[None]


class Retimer(NamedTuple):
    backend: Backend
    samples: Samples

    def retime(self, tokens: list[Token], languages: list[str], duration: float, has_grown: bool) -> bool:
        """Time each run of retyped words in place, and return whether all of them could be.

        `languages` are the segments'. If the text `has_grown`, a neighbour gives way more readily.
        """
        said = [token for token in tokens if token.word.get("spoken", True)]
        groups = groupby(said, lambda token: (token.is_retyped, token.speaker))
        runs = [run for (is_retyped, _), group in groups if is_retyped for run in _in_order(list(group))]
        if len(runs) > MOST_RUNS:
            return False
        least = EDGE_ERROR if has_grown else LEAST_TAKEN
        timed = [self._time(run, said, languages[run[0].segment], duration, least) for run in runs]
        return all(timed)

    def _time(
        self, run: list[Token], said: list[Token], language: str, duration: float, least: float
    ) -> bool:
        words = [token.word for token in run]
        start, end = words[0]["start"], words[-1]["end"]
        others = [token.word for token in said if token not in run]
        earlier = sorted((word for word in others if word["end"] <= start + ROUNDING), key=itemgetter("end"))
        later = sorted((word for word in others if word["start"] >= end - ROUNDING), key=itemgetter("start"))
        before, after = earlier[-CONTEXT_WORDS:], later[:CONTEXT_WORDS]
        room = before[-1]["end"] if before else 0.0, after[0]["start"] if after else duration
        # Added words can be anywhere in their pause, as far as one window reaches.
        reach = (WINDOW_SECONDS - (end - start)) / 2 - 2 * NEAR - 2 * MARGIN
        if reach < MARGIN:
            return False
        reach = reach if any(token.is_added for token in run) else MARGIN
        low, high = max(start - reach, room[0] - NEAR), min(end + reach, room[1] + NEAR)
        left = [word for word in before if word["start"] >= low - NEAR]
        right = [word for word in after if word["end"] <= high + NEAR]
        stretches = [*map(_stretch, left), *[(low, high)] * len(words), *map(_stretch, right)]
        timed = self.aligned([*left, *words, *right], stretches, language, duration)
        if timed is None:
            return False
        for word, found in zip(words, timed[len(left) :], strict=False):
            word["start"], word["end"] = found["start"], found["end"]
        if left and words[0]["start"] < room[0] - least:
            _give_back(left[-1], "end", timed[len(left) - 1]["end"])
        if right and words[-1]["end"] > room[1] + least:
            _give_back(right[0], "start", timed[-len(right)]["start"])
        earliest = max((word["end"] for word in earlier), default=0.0)
        settle_times(words, earliest, min((word["start"] for word in later), default=duration))
        return True

    def aligned(
        self, words: list[Word], stretches: list[tuple[float, float]], language: str, duration: float
    ) -> list[Word] | None:
        """Return copies of the words with the aligner's times."""
        start = max(min(low for low, _ in stretches) - MARGIN, 0.0)
        end = min(max(high for _, high in stretches) + MARGIN, duration)
        if end - start < SHORTEST_WORD or (samples := self.samples(start, end)) is None:
            return None
        timed = [Word(word=word["word"], start=0.0, end=0.0, probability=1.0) for word in words]
        anchors = _KnownTimes(self.backend, [(low - start, high - start) for low, high in stretches])
        with self.backend.working():
            padded = np.pad(samples, (0, WINDOW_SAMPLES - len(samples)))
            clip = _Clip([end - start], power_spectrum(self.backend, padded[None]))
            passage = Passage(0, language, Options(), [Line([], 0.0, end - start, timed)])
            align(cast(Any, anchors), cast(Any, clip), [passage])
        return [{**word, "start": word["start"] + start, "end": word["end"] + start} for word in timed]


def _give_back(word: Word, side: Literal["start", "end"], time: float) -> None:
    """Shorten a neighbour that had taken in the sound of new words."""
    if side == "end":
        word["end"] = min(word["end"], max(time, word["start"] + SHORTEST_WORD))
    else:
        word["start"] = max(word["start"], min(time, word["end"] - SHORTEST_WORD))


def _stretch(word: Word) -> tuple[float, float]:
    return word["start"] - EDGE_ERROR, word["end"] + EDGE_ERROR


def _in_order(tokens: list[Token]) -> list[list[Token]]:
    """Cut retyped words into runs with no long pause in them."""
    runs = [[tokens[0]]]
    for token in tokens[1:]:
        if -ROUNDING <= token.word["start"] - runs[-1][-1].word["end"] < NEAR:
            runs[-1].append(token)
        else:
            runs.append([token])
    return runs
