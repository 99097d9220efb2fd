"""New times for subtitle cues, from the speech that was found for some of them."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wordclock.timing.retime.rhythm import Spans

NEIGHBOURS = 3  # matched cues to each side that say how far a cue must move
STEADY = 0.25  # seconds; in a well-timed file, one cue's error is typically this near to the next one's
JUMP = 1.0  # a larger step in the error is an edit of the recording, or a false match
USUAL_LINGER = 0.5
SHORTEST_CUE = 0.02


class Speech(NamedTuple):
    """The words that were found for a cue."""

    start: float
    end: float
    opens: bool  # the cue's speech surely begins here; a condensed cue's may begin earlier
    whole: bool  # nothing else is said between them
    words: int


class Drift:
    """Old times to new ones: one rate for the whole file, and an offset that follows the matched cues."""

    def __init__(self, old: NDArray[np.float64], new: NDArray[np.float64]) -> None:
        self.old, self.rate = old, _rate(old, new)
        errors = new - self.rate * old
        self.steady = len(old) < 3 or bool(np.median(abs(np.diff(errors))) < STEADY)
        reach = min(NEIGHBOURS, (len(old) - 1) // 2)
        self.offsets = np.median(sliding_window_view(np.pad(errors, reach, "reflect"), 2 * reach + 1), axis=1)

    def moved(self, start: float, end: float) -> tuple[float, float]:
        after = min(int(np.searchsorted(self.old, start)), len(self.old) - 1)
        around = slice(max(after - 1, 0), after + 1)
        times, offsets = self.old[around], self.offsets[around]
        if np.ptp(offsets) > JUMP:
            offset = offsets[abs(times - start).argmin()]
        else:
            offset = np.interp(start, times, offsets)
        return self.rate * start + offset, self.rate * end + offset


def _rate(old: NDArray[np.float64], new: NDArray[np.float64]) -> float:
    """Return the median slope between cues, from pairs as far apart as they can be without spanning a cut."""
    rate, lag, slack = 1.0, 1, np.inf
    while lag < len(old):
        runs, rises = old[lag:] - old[:-lag], new[lag:] - new[:-lag]
        usable = (runs > 1) & (abs(rises - rate * runs) < slack)
        if usable.mean() >= 0.3:
            rate = float(np.median(rises[usable] / runs[usable]))
            slack = max(JUMP, 5 * float(np.median(abs(rises - rate * runs)[usable])))
        lag *= 2
    return rate if 0.5 < rate < 2 else 1.0


def retime(cues: Spans, found: Sequence[Speech | None]) -> tuple[Spans, list[bool]]:
    """Return new spans for cues that are sorted by start, and which of them matched their own speech."""
    matched = {index: speech for index, speech in enumerate(found) if speech}
    anchors = [index for index, speech in matched.items() if speech.opens]
    anchors = anchors if len(anchors) >= min(3, len(matched)) else list(matched)
    drift = Drift(cues[anchors, 0], np.array([matched[index].start for index in anchors]))
    expected = np.array([drift.moved(*cue) for cue in cues])
    if drift.steady:  # a word or two can match by chance
        matched = {
            i: s for i, s in matched.items() if s.words > 3 or abs(s.start - expected[i, 0]) < 2 * JUMP
        }
    lingers = [np.ptp(expected[index]) - (speech.end - speech.start) for index, speech in matched.items()]
    linger = float(np.clip(np.median(lingers or [0]), 0, USUAL_LINGER))
    spans = np.stack([expected[:, 0], expected[:, 0] + cues[:, 1] - cues[:, 0]], axis=1)
    for index, speech in matched.items():
        start, end = expected[index]
        if drift.steady and abs(speech.start - start) < (JUMP if speech.opens and speech.whole else 4 * JUMP):
            matched[index] = speech = _as_authored(speech, start, end)
            spans[index] = speech.start, max(end, speech.end)
        else:
            spans[index] = speech.start, speech.end + linger
    _make_room(cues, spans, matched)
    return spans, [index in matched for index in range(len(cues))]


def _as_authored(speech: Speech, start: float, end: float) -> Speech:
    """Correct a condensed cue's speech by the file's own times, as its words may lack its edges."""
    is_near = speech.whole or abs(speech.start - start) < STEADY
    first = speech.start if speech.opens and is_near else start
    last = speech.end if speech.whole else min(speech.end, end)
    return speech._replace(start=first, end=last) if first < last else speech


def _make_room(cues: Spans, spans: Spans, matched: dict[int, Speech]) -> None:
    """Move cues so that those that followed one another, or shared their times, still do."""
    twins = {tuple(cues[index]): index for index in [*range(len(cues)), *matched]}
    own = sorted({*twins.values(), *matched})
    for earlier, index in pairwise(matched):
        spans[index, 0] = max(spans[index, 0], spans[earlier, 0] + SHORTEST_CUE)
    before: int | None = None
    for is_matched, group in groupby(own, matched.__contains__):
        run = list(group)
        if is_matched:
            before = run[-1]
            continue
        after = next((index for index in range(run[-1], len(cues)) if index in matched), None)
        low, old_low = (0.0, -np.inf) if before is None else (matched[before].end, cues[before, 1])
        high, old_high = (np.inf, np.inf) if after is None else (spans[after, 0], cues[after, 0])
        if between := [index for index in run if old_low <= cues[index, 0] and cues[index, 1] <= old_high]:
            spans[between] = fitted(spans[between], low, high)
    _end_before_followers(cues, spans, own, matched)
    for index, cue in enumerate(cues):
        spans[index] = spans[index if index in matched else twins[tuple(cue)]]


def fitted(spans: Spans, low: float, high: float) -> Spans:
    """Return the spans in order and in bounds: slid a little if that is enough, or else squeezed in."""
    places = np.arange(len(spans))[:, None] + np.array([0, 1])
    least = SHORTEST_CUE * places[:, :1]
    spans = spans - spans[:, :1] + np.maximum.accumulate(spans[:, :1] - least) + least
    under, over = max(0.0, low - spans.min()), max(0.0, spans.max() - high)
    if np.ptp(spans) <= high - low and under + over < JUMP:
        return spans + under - over
    floors = min(low, high - SHORTEST_CUE * len(spans)) + SHORTEST_CUE * places
    return np.clip(spans, floors, np.maximum(floors, high - SHORTEST_CUE * (len(spans) - places)))


def _end_before_followers(cues: Spans, spans: Spans, order: list[int], matched: dict[int, Speech]) -> None:
    """End each cue before the first one that followed it, keeping a small gap where there was one."""
    spans[:, 0] = np.maximum(spans[:, 0], 0)
    followers = np.searchsorted(cues[order, 0], cues[order, 1])
    for index, follower in zip(order, followers, strict=True):
        if follower < len(order) and order[follower] > index:
            next_start = spans[order[follower], 0]
            gap = min(cues[order[follower], 0] - cues[index, 1], 2 / 24)
            needed = matched[index].end if index in matched else spans[index, 1]
            spans[index, 1] = min(spans[index, 1], next_start, max(next_start - gap, needed))
    spans[:, 1] = np.maximum(spans[:, 1], spans[:, 0] + SHORTEST_CUE / 2)
