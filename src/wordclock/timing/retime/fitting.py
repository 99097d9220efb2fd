"""Move whole stretches of cues by an offset and a rate, if their pauses and words show it."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from wordclock.timing.retime.moving import fitted
from wordclock.timing.retime.onsets import Onsets
from wordclock.timing.retime.rhythm import STEP, USUAL_RATES, Fit, Rhythm, Spans, least_shift, to_nearest

STAY = Fit(1.0, 0.0, 0.0)
# Evidence is in nats: the log of how much likelier the cues' edges are under a fit than at random.
# The margins were chosen on files from the generator in tests/test_retiming.py.
PRECISIONS = (0.04, 0.1, 0.25)  # seconds by which the starts of a file may miss those of the speech
ON_EDGE = 0.6  # the share of cues that start after a pause, or end before one, at the most
LINGER = 0.6  # seconds for which a cue may stay after its speech
MARGIN = 6.0  # that a fit needs beyond what the best of so many tries has by chance
TEXT_MARGIN = 2.0  # the same where the cues are known to be of this recording
LEAD_OVER_RIVAL = 3.0  # over a fit that puts the same cues elsewhere
LEAD_PER_CUE = 0.15  # over one that moves them less
CUT = 15.0  # the price of a change of fit inside the file
SMALL_MOVE, SMALL_MOVE_PRICE = 2.0, 0.4  # seconds, and nats for each cue
ELSEWHERE = 0.5  # seconds between two fits that count as different


def move_by_fit(
    cues: Spans,
    words: Spans,
    has_words: list[bool] | None = None,
    onsets: Onsets | None = None,
    rate: float = 1.0,
) -> tuple[Spans, list[tuple[range, Fit]]]:
    """Return the cues' new spans, and each stretch of them with its fit, which is STAY without evidence.

    `onsets` are given if the cues' text is what is said, and `rate` is then one that it suggests.
    """
    rhythm = Rhythm(words)
    # Cues that start together, such as those of two languages, are one piece of evidence.
    worded = cues if has_words is None else cues[has_words]
    firsts = np.flatnonzero(np.diff(worded[:, 0], prepend=-np.inf) > STEP / 2)
    own = np.stack([worded[firsts, 0], np.maximum.reduceat(worded[:, 1], firsts)], axis=1)
    owners = np.maximum(np.searchsorted(own[:, 0], cues[:, 0], "right") - 1, 0)
    onsets = onsets and onsets.merged(owners)
    fits = [STAY, *rhythm.candidates(own), *(onsets.candidates(own, [1.0, rate]) if onsets else ())]
    by_precision = np.array(
        [[_evidence(rhythm, onsets, fit.moved(own), each) for fit in fits] for each in PRECISIONS]
    )
    # Many cues of one passage err alike, so a small move must gain on most of them, not just in sum.
    moves = np.array([abs(fit.moved(own[:, 0]) - own[:, 0]) for fit in fits])
    by_precision[:, 1:] -= SMALL_MOVE_PRICE * (moves[1:] < SMALL_MOVE)
    prices = np.array(
        [0, *(_price(fit, rhythm, own) + (TEXT_MARGIN if onsets else MARGIN) for fit in fits[1:])]
    )
    paths = [_best_path(evidence, prices) for evidence in by_precision]
    best = max(range(len(paths)), key=lambda index: paths[index][0])
    evidence, path = by_precision[best], paths[best][1]
    for run in _runs(path):
        path[run] = _surest(path[run.start], fits, own[run], evidence[:, run].sum(axis=1) - prices)
    stretches = [(run, fits[path[owners[run.start]]]) for run in _runs(path[owners])]
    spans = np.concatenate([fit.moved(cues[run]) for run, fit in stretches])
    _squeeze_overlaps(spans, [run for run, _ in stretches], evidence[path[owners], owners])
    return spans, stretches


def _evidence(rhythm: Rhythm, onsets: Onsets | None, cues: Spans, precision: float) -> NDArray[np.float64]:
    """Return what each cue says for these being its true times."""
    starts, ends = rhythm.speech.T
    # Inside speech that has pauses, any time is near an edge more often than the recording's mean says.
    spacing = float(np.clip(np.ptp(rhythm.speech) / len(starts), 0.5, 8))
    on_edge = ON_EDGE * min(1.0, len(starts) / len(cues))
    miss = to_nearest(cues[:, 0], starts) / precision
    start_odds = spacing * np.exp(-(miss**2) / 2) / (precision * np.sqrt(2 * np.pi))
    outside = np.maximum(abs(to_nearest(cues[:, 1] - LINGER / 2, ends)) - LINGER / 2, 0) / precision
    end_odds = spacing * np.exp(-(outside**2) / 2) / (LINGER + precision * np.sqrt(2 * np.pi))
    end_odds /= _sharers(cues[:, 1] + to_nearest(cues[:, 1] - LINGER / 2, ends), outside < 2)
    start_odds /= _sharers(cues[:, 0] + miss * precision, abs(miss) < 2)
    is_inside = (cues[:, 1] > 0) & (cues[:, 0] < rhythm.speech.max())
    evidence = np.log(1 - on_edge + on_edge * start_odds) + np.log(1 - on_edge + on_edge * end_odds)
    # The recording may be an excerpt, so a cue outside it says little.
    evidence = np.where(is_inside, evidence, np.log(1 - on_edge) / 2)
    return (
        evidence + onsets.evidence(cues, precision, np.ptp(rhythm.speech) + np.ptp(cues))
        if onsets
        else evidence
    )


def _sharers(edges: NDArray[np.float64], are_near: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Count the cues that are near each one's edge of speech. Only one can be there because of it."""
    _, groups = np.unique(edges.round(3), return_inverse=True)
    return np.maximum(np.bincount(groups, are_near)[groups], 1)


def _price(fit: Fit, rhythm: Rhythm, cues: Spans) -> float:
    """Return the evidence that chance alone can give, among all the fits of this kind that were tried."""
    offsets = (np.ptp(rhythm.speech) + np.ptp(cues)) / STEP
    rates = (
        1 if fit.rate == 1 else len(USUAL_RATES) * (1 if fit.rate in USUAL_RATES else 3 + np.ptp(cues) / 10)
    )
    return float(np.log(offsets * rates))


def _best_path(evidence: NDArray[np.float64], prices: NDArray[np.float64]) -> tuple[float, NDArray[np.int64]]:
    """Return the best total, and the fit of each cue, by Viterbi. `evidence` is (fits, cues)."""
    totals, sources = evidence[:, 0] - prices, []
    for column in evidence.T[1:]:
        switched = totals.max() - prices - CUT
        sources.append(np.where(switched > totals, totals.argmax(), np.arange(len(totals))))
        totals = np.maximum(totals, switched) + column
    path = [int(totals.argmax())]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return float(totals.max()), np.array(path[::-1])


def _runs(path: NDArray[np.int64]) -> Iterator[range]:
    for _, group in groupby(range(len(path)), path.__getitem__):
        run = list(group)
        yield range(run[0], run[-1] + 1)


def _surest(best: int, fits: list[Fit], cues: Spans, totals: NDArray[np.float64]) -> int:
    """Return the fit to apply: the best, one about as good that moves less, or STAY if it is in doubt."""
    starts = np.array([fit.moved(cues[:, 0]) for fit in fits])
    moves, distances = (np.median(abs(starts - starts[index]), axis=1) for index in (0, best))
    rival = totals[distances > max(ELSEWHERE, moves[best] / 2)].max(initial=-np.inf)
    if moves[best] <= least_shift(len(cues)) or totals[best] <= max(rival + LEAD_OVER_RIVAL, 0):
        return 0
    equals = (distances > ELSEWHERE) & (totals > totals[best] - LEAD_PER_CUE * len(cues))
    return min([best, *np.flatnonzero(equals).tolist()], key=moves.__getitem__)


def _squeeze_overlaps(spans: Spans, runs: list[range], evidence: NDArray[np.float64]) -> None:
    """Where a scene was cut, two stretches claim the same time. Squeeze the cues that fit it worst."""
    for before, after in pairwise(runs):
        if spans[before[-1], 1] <= spans[after[0], 0]:
            continue
        joints = np.sort([*spans[before, 1], *spans[after, 0]])[:, None]
        kept = (spans[before, 1] <= joints) @ evidence[before] + (spans[after, 0] >= joints) @ evidence[after]
        joint = float(joints[kept.argmax(), 0])
        if late := [index for index in before if spans[index, 1] > joint]:
            spans[late] = fitted(spans[late], min(spans[late[0], 0], joint), joint)
        if early := [index for index in after if spans[index, 0] < joint]:
            spans[early] = fitted(spans[early], joint, max(spans[early[-1], 1], joint))
    if (is_early := spans[:, 0] < 0).any():
        spans[is_early] = np.maximum(fitted(spans[is_early], 0.0, spans[~is_early, 0].min(initial=np.inf)), 0)
