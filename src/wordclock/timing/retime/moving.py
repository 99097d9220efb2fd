"""New times for cues: by the file's drift, and by a cue's own speech where that is the better evidence."""

from collections.abc import Mapping
from itertools import groupby, pairwise

import numpy as np

from wordclock.timing.retime.cue_speech import PHRASE, Speech
from wordclock.timing.retime.drift import JUMP, STEADY, Drift
from wordclock.timing.retime.rhythm import Spans

USUAL_LINGER = 0.5  # seconds that a cue stays after its speech
ASTRAY = 0.4  # seconds; the aligner's worst starts on read speech are under half as far off
SHORTEST_CUE = 0.02


def retime(cues: Spans, found: Mapping[int, Speech], drift: Drift) -> tuple[Spans, list[bool]]:
    """Return new spans for cues that are sorted by start, and which of them matched their own speech."""
    expected = np.array([drift.moved(*cue) for cue in cues])
    matched = {
        index: speech
        for index, speech in found.items()
        if _is_telling(speech)
        or (not drift.is_steady and speech.unique)
        or _is_near(speech, *expected[index])
    }
    lingers = [np.ptp(expected[index]) - (speech.end - speech.start) for index, speech in matched.items()]
    linger = float(np.clip(np.median(lingers or [0]), 0, USUAL_LINGER))
    spans = np.stack([expected[:, 0], expected[:, 0] + cues[:, 1] - cues[:, 0]], axis=1)
    for index, speech in matched.items():
        start, end = expected[index]
        if (drift.is_exact or not speech.unique) and not _is_astray(speech, start, end):
            spans[index] = start, end
            matched[index] = speech._replace(start=start, end=min(max(speech.end, start), end))
        elif drift.is_steady and abs(speech.start - start) < (
            JUMP if speech.opens and speech.whole else 4 * JUMP
        ):
            matched[index] = speech = _as_authored(speech, start, end)
            spans[index] = speech.start, max(end, speech.end)
        else:
            spans[index] = speech.start, speech.end + linger
    _make_room(cues, spans, matched)
    return spans, [index in matched for index in range(len(cues))]


def _is_telling(speech: Speech) -> bool:
    """Return whether a match is too long to be chance, and cannot be of another copy of its text."""
    return speech.words >= PHRASE and speech.unique


def _is_near(speech: Speech, start: float, end: float) -> bool:
    return start - 2 * JUMP < speech.start < max(end, start + 2 * JUMP)


def _is_astray(speech: Speech, start: float, end: float) -> bool:
    """Return whether one cue of an exact file surely misses its speech, at both ends."""
    is_early = speech.start > start + ASTRAY and speech.end > end + ASTRAY / 2
    is_late = speech.start < start - ASTRAY and speech.end < end - ASTRAY
    is_sure = (
        _is_telling(speech) and speech.whole and (speech.opens or speech.start > end or speech.end < start)
    )
    return (is_early or is_late) and (is_sure or (_is_telling(speech) and not _is_near(speech, start, end)))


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
