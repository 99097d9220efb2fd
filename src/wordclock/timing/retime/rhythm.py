"""Fit the offset and drift of subtitles to the pattern of speech and silence, without their text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Spans = NDArray[np.float64]  # (n, 2): starts and ends in seconds, sorted by start

FRAME_RATES = (24000 / 1001, 24, 25, 30000 / 1001, 30)
USUAL_RATES = sorted({a / b for a in FRAME_RATES for b in FRAME_RATES})
ANY_RATE = 0.06  # every rate this near to 1 is tried too
STEP = 0.1  # seconds
PAUSE = 0.15
SAMPLE_LENGTH = 400.0  # seconds of cues that are tried at every rate and place
EDGE_REACH = 0.3  # how near to the edge of speech a cue's edge must be to count
GUESSES = 12
PEAKS = 6  # offsets that are kept at one rate, as cuts or as rivals of the best
ALIGNER_ERROR = 0.2  # seconds; the worst start of one cue on read speech is a little less
ALIGNER_BIAS = 0.03  # seconds that no number of cues averages out


def least_shift(count: int) -> float:
    """Return the smallest shift, in seconds, that so many cues can tell from the aligner's own error."""
    return max(ALIGNER_BIAS, ALIGNER_ERROR / count**0.5)


class Fit(NamedTuple):
    rate: float
    offset: float
    score: float

    def moved(self, times: Spans) -> Spans:
        return self.rate * times + self.offset


class Rhythm:
    """What a cue's start and end earn at each moment. Together: the speech it covers, and edges that meet."""

    def __init__(self, words: Spans) -> None:
        cuts = np.flatnonzero(words[1:, 0] - np.maximum.accumulate(words[:-1, 1]) > PAUSE)
        self.speech = np.stack([words[[0, *cuts + 1], 0], words[[*cuts, -1], 1]], axis=1)
        self.times = np.arange(0, self.speech.max() + 1, STEP)
        speaking = np.searchsorted(self.speech.ravel(), self.times, "right") % 2
        covered = np.cumsum(speaking - speaking.mean()) * STEP
        starts, ends = (np.maximum(0, 1 - abs(to_nearest(self.times, e)) / EDGE_REACH) for e in self.speech.T)
        # Cues linger after their speech, so an end says less than a start.
        self.gains = (starts - starts.mean() - covered, (ends - ends.mean()) / 2 + covered)

    def scores(self, cues: Spans) -> NDArray[np.float64]:
        """Score each placement of the cues: (..., cues, 2) -> (...)."""
        gains = (np.interp(cues[..., side], self.times, self.gains[side], 0, 0) for side in (0, 1))
        return sum(gain.sum(axis=-1) for gain in gains)  # type: ignore[return-value]

    def candidates(self, cues: Spans) -> list[Fit]:
        """Return the fits worth weighing: the best at any rate, and several at the likeliest rates."""
        fits = []
        is_long = np.ptp(cues) > SAMPLE_LENGTH
        # The recording may be only a part of what the cues are for, or a stretch of it may be music.
        for middle in np.quantile(cues[:, 0], [0.15, 0.5, 0.85] if is_long else [0.5], method="lower"):
            sample = cues[abs(cues[:, 0] - middle) <= SAMPLE_LENGTH / (2 if is_long else 1)]
            nearby = np.arange(1 - ANY_RATE, 1 + ANY_RATE, EDGE_REACH / max(np.ptp(sample), 10.0))
            guesses = sorted(self.peaks(sample, [*USUAL_RATES, *nearby], 1), key=lambda fit: -fit.score)
            fits += [self.widened(guess, cues, middle) for guess in guesses[:GUESSES]]
        fits = [self.polished(fit, cues, turns=True) for fit in sorted(fits, key=lambda fit: -fit.score)]
        rates = {1.0, fits[0].rate, min(USUAL_RATES, key=lambda rate: abs(rate - fits[0].rate))}
        return fits + [
            self.polished(fit, cues, turns=False) for fit in self.peaks(cues, sorted(rates), PEAKS)
        ]

    def peaks(self, cues: Spans, rates: list[float], count: int) -> Iterator[Fit]:
        """Yield the best few offsets for each rate, by cross-correlation."""
        first = cues.min()
        size = 1 << int(len(self.times) + max(rates) * max(np.ptp(cues), 10.0) / STEP + 2).bit_length()
        spectra = np.fft.rfft(self.gains, size)
        for rate in rates:
            places = np.rint(rate * (cues - first) / STEP).astype(int)
            edges = np.fft.rfft([np.bincount(side, minlength=size) for side in places.T])
            scores = np.fft.irfft((spectra * edges.conj()).sum(axis=0), size)
            for _ in range(count):
                lag = int(scores.argmax())
                start = (lag if lag < len(self.times) else lag - size) * STEP
                yield Fit(rate, start - rate * first, scores[lag])
                scores[np.arange(lag - 5, lag + 6) % size] = -np.inf

    def widened(self, fit: Fit, cues: Spans, middle: float) -> Fit:
        """Take in twice as many cues at a time, turning and sliding the line a little to suit them."""
        reach = SAMPLE_LENGTH / 2
        nudges = np.arange(-4, 5) * STEP
        while True:
            near = cues[abs(cues[:, 0] - middle) <= reach]
            turns, slides = (grid.ravel() for grid in np.meshgrid(2 * nudges / reach, nudges))
            scores = self.scores(
                fit.moved(near) + turns[:, None, None] * (near - middle) + slides[:, None, None]
            )
            best = (scores - 1e-3 * (abs(turns) * reach + abs(slides))).argmax()
            fit = Fit(fit.rate + turns[best], fit.offset + slides[best] - turns[best] * middle, scores[best])
            if len(near) == len(cues):
                return fit
            reach *= 2

    def polished(self, fit: Fit, cues: Spans, turns: bool) -> Fit:
        """Refine a fit's offset, and its rate if it `turns`, on the cues that start where speech does."""
        starts = cues[:, 0]
        for reach in (EDGE_REACH, EDGE_REACH / 2):
            misses = to_nearest(fit.moved(starts), self.speech[:, 0])
            near = abs(misses) < reach
            if near.sum() >= 3 and np.ptp(starts[near]) > 1:
                turn, slide = np.polyfit(starts[near], misses[near], 1)
                if not turns or abs(turn) * np.ptp(cues) > 2 * EDGE_REACH:
                    turn, slide = 0, np.median(misses[near])
                fit = Fit(fit.rate + turn, fit.offset + slide, fit.score)
        return fit


def to_nearest(times: NDArray[np.float64], marks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return what must be added to each time to reach the nearest of the sorted marks."""
    return marks[np.searchsorted((marks[1:] + marks[:-1]) / 2, times)] - times
