"""How far a subtitle file is off at each moment: one rate, and an offset that may step at cuts."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wordclock.timing.retime.cue_speech import PHRASE, Speech
from wordclock.timing.retime.rhythm import ALIGNER_ERROR, USUAL_RATES, Spans, least_shift

Times = NDArray[np.float64]

NEIGHBOURS = 3  # matched cues to each side that say how far a cue must move
STEADY = 0.25  # seconds; in a well-timed file, one cue's error is typically this near to the next one's
# The same for a file that is as exact as the aligner, whose starts differ by 0.02 to 0.04 s on read speech.
EXACT = 0.07
WANDER = 0.12  # seconds; an offset that changes by less than this over a file is the aligner's noise
JUMP = 1.0  # a larger step in the error is an edit of the recording, or a false match
LEAST_GAIN = 0.08  # seconds that a rate must add up to between anchors
FEWEST_ANCHORS = 3  # that can outvote one that is wrong


class Drift:
    """Maps old times to new ones, from pairs of the two that are called anchors."""

    def __init__(self, old: Times, new: Times) -> None:
        self.old, self.rate = old, _rate(old, new)
        errors = new - self.rate * old
        self.scatter = float(np.median(abs(np.diff(errors)))) if len(old) > 1 else 0.0
        reach = min(NEIGHBOURS, (len(old) - 1) // 2)
        local = np.median(sliding_window_view(np.pad(errors, reach, "reflect"), 2 * reach + 1), axis=1)
        cuts = np.flatnonzero(abs(np.diff(local)) > JUMP) + 1
        stretches = zip(np.split(errors, cuts), np.split(local, cuts), strict=True)
        self.offsets = np.concatenate([self._settled(*stretch) for stretch in stretches])

    @property
    def is_steady(self) -> bool:
        return self.scatter < STEADY

    @property
    def is_exact(self) -> bool:
        return self.scatter < max(EXACT, 2.5 * least_shift(len(self.old)))  # the median of a few is unsure

    def moved(self, start: float, end: float) -> tuple[float, float]:
        after = min(int(np.searchsorted(self.old, start)), len(self.old) - 1)
        around = slice(max(after - 1, 0), after + 1)
        times, offsets = self.old[around], self.offsets[around]
        if np.ptp(offsets) > JUMP:
            offset = offsets[abs(times - start).argmin()]
        else:
            offset = np.interp(start, times, offsets)
        if len(self.old) < 2 * FEWEST_ANCHORS:  # a rate from so few is not carried far beyond them
            reach = 2 * np.ptp(self.old)
            offset -= (self.rate - 1) * (start - np.clip(start, self.old[0] - reach, self.old[-1] + reach))
        return self.rate * start + offset, self.rate * end + offset

    def _settled(self, errors: Times, local: Times) -> Times:
        """Return one offset for a stretch between cuts where the local ones only wander, or none at all."""
        middle = float(np.median(errors))
        offset = 0.0 if self.rate == 1 and abs(middle) < least_shift(len(errors)) else middle
        return np.where(abs(local - middle) < WANDER + self.scatter * (self.scatter < STEADY), offset, local)


def _rate(old: Times, new: Times) -> float:
    """Return the median slope between cues, from pairs as far apart as they can be without spanning a cut."""
    rate, lag, slack, span = 1.0, 1, np.inf, 0.0
    while lag < len(old):
        runs, rises = old[lag:] - old[:-lag], new[lag:] - new[:-lag]
        usable = (runs > 1) & (abs(rises - rate * runs) < slack)
        if usable.mean() >= 0.3:
            rate = float(np.median(rises[usable] / runs[usable]))
            slack = max(JUMP, 5 * float(np.median(abs(rises - rate * runs)[usable])))
            span = float(np.median(runs[usable]))
        lag *= 2
    gain = abs(rate - 1) * span
    # In a file that is far off, a rate that is only likely still does more good than harm.
    is_real = gain > LEAST_GAIN and (gain > 2.5 * least_shift(len(old)) or abs(new - old).min() > 2 * JUMP)
    is_plausible = (
        0.5 < rate < 2
        if len(old) >= 2 * FEWEST_ANCHORS
        else min(abs(rate - each) for each in USUAL_RATES) < 0.03
    )
    return rate if is_real and is_plausible else 1.0


def fit_drift(cues: Spans, matched: Mapping[int, Speech], is_all_speech: bool = False) -> Drift | None:
    """Return the drift that the trustworthy matches show, or None if there are none.

    `is_all_speech` says that the matches cover most of the recording's speech, so none is a chance one.
    """
    unique = {index: speech for index, speech in matched.items() if speech.unique}
    trusted = unique if is_all_speech else _confirmed(cues, unique)
    if not trusted:
        return None
    opening = {index: speech for index, speech in trusted.items() if speech.opens}
    if len(opening) >= FEWEST_ANCHORS or all(speech.opens and speech.whole for speech in trusted.values()):
        by_openings = _drift_of_starts(cues, opening)
        if by_openings.is_exact or 2 * len(opening) > len(trusted):
            return by_openings
    by_starts = _drift_of_starts(cues, trusted)
    if len(trusted) > FEWEST_ANCHORS and by_starts.scatter < EXACT / 2:  # so no cue lacks its first word
        return by_starts
    if len(opening) >= FEWEST_ANCHORS:
        return _drift_of_starts(cues, opening)
    return _least_drift(cues, trusted)


def is_trusted(drift: Drift, cues: Spans, matched: Mapping[int, Speech], is_complete: bool) -> bool:
    """Return whether the cues are meant to start with their speech, so that the drift is the file's error.

    A cue that is too short for its text may show words from before its time. `is_complete` says that most
    cues and most of the speech have matched.
    """
    own, said = cues[list(matched)], np.array([(speech.start, speech.end) for speech in matched.values()])
    are_too_short = np.ptp(said, axis=1) > np.ptp(own, axis=1) + 2 * ALIGNER_ERROR
    if (drift.is_exact and len(drift.old) > FEWEST_ANCHORS) or (
        drift.is_steady and are_too_short.mean() < 0.1
    ):
        return True
    are_off = (said[:, 0] > own[:, 1]) | (said[:, 1] < own[:, 0])
    return is_complete and bool(
        len(matched) >= 2 * FEWEST_ANCHORS or are_off.mean() > 0.5 or not are_too_short.any()
    )


def _confirmed(cues: Spans, matched: Mapping[int, Speech]) -> dict[int, Speech]:
    """Keep the matches that are too long to be chance, and the short ones that a neighbour agrees with."""
    indices = list(matched)
    old = cues[indices, 0]
    steps = abs(np.diff(np.array([speech.start for speech in matched.values()]) - old))
    agree = [False, *(steps < np.minimum(STEADY + 0.05 * np.diff(old), JUMP)), False]
    return {
        index: matched[index]
        for place, index in enumerate(indices)
        if matched[index].words >= PHRASE or agree[place] or agree[place + 1]
    }


def _drift_of_starts(cues: Spans, anchors: Mapping[int, Speech]) -> Drift:
    return Drift(cues[list(anchors), 0], np.array([speech.start for speech in anchors.values()]))


def _least_drift(cues: Spans, matched: Mapping[int, Speech]) -> Drift | None:
    """Return the least move that puts the speech inside its cues, for cues that may all lack a start."""
    old = cues[list(matched)]
    earliest = np.array([speech.end for speech in matched.values()]) - old[:, 1]
    latest = np.array([speech.start for speech in matched.values()]) - old[:, 0]
    low, high = np.quantile(earliest, 0.75), np.quantile(latest, 0.25)
    return Drift(old[:1, 0], old[:1, 0] + min(max(low, 0), high)) if low < high + STEADY else None
