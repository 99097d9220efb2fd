"""Fit the offset and drift of subtitles to the pattern of speech and silence, without their text."""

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
CLEAR_OF_CHANCE = 6.5  # deviations above chance; the best of so many tries reaches about 5 with any cues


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
        starts, ends = (
            np.maximum(0, 1 - abs(_to_nearest(self.times, e)) / EDGE_REACH) for e in self.speech.T
        )
        # Cues linger after their speech, so an end says less than a start.
        self.gains = (starts - starts.mean() - covered, (ends - ends.mean()) / 2 + covered)

    def scores(self, cues: Spans) -> NDArray[np.float64]:
        """Score each placement of the cues: (..., cues, 2) -> (...)."""
        gains = (np.interp(cues[..., side], self.times, self.gains[side], 0, 0) for side in (0, 1))
        return sum(gain.sum(axis=-1) for gain in gains)  # type: ignore[return-value]

    def guesses(self, cues: Spans) -> list[Fit]:
        """Find the best offset for each rate by cross-correlation, and return the best few fits."""
        first, length = cues.min(), max(np.ptp(cues), 10.0)
        size = 1 << int(len(self.times) + max(USUAL_RATES) * length / STEP + 2).bit_length()
        spectra = np.fft.rfft(self.gains, size)
        fits = []
        for rate in [*USUAL_RATES, *np.arange(1 - ANY_RATE, 1 + ANY_RATE, EDGE_REACH / length)]:
            places = np.rint(rate * (cues - first) / STEP).astype(int)
            edges = np.fft.rfft([np.bincount(side, minlength=size) for side in places.T])
            scores = np.fft.irfft((spectra * edges.conj()).sum(axis=0), size)
            lag = int(scores.argmax())
            start = (lag if lag < len(self.times) else lag - size) * STEP
            fits.append(Fit(rate, start - rate * first, scores[lag]))
        return sorted(fits, key=lambda fit: -fit.score)[:GUESSES]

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

    def polished(self, fit: Fit, cues: Spans) -> Fit:
        """Refine a fit by least squares on the cues that start where speech does."""
        starts = cues[:, 0]
        for reach in (EDGE_REACH, EDGE_REACH / 2):
            misses = _to_nearest(fit.moved(starts), self.speech[:, 0])
            near = abs(misses) < reach
            if len(set(starts[near])) >= 3:
                turn, slide = np.polyfit(starts[near], misses[near], 1)
                fit = Fit(fit.rate + turn, fit.offset + slide, fit.score)
        return fit


def fit_rhythm(cues: Spans, words: Spans) -> tuple[Fit, bool]:
    """Return the line that best lays the cues over the words, and whether it is significant."""
    rhythm = Rhythm(words)
    fits = []
    # The recording may be only a part of what the cues are for, or a stretch of it may be music.
    for middle in np.quantile(
        cues[:, 0], [0.15, 0.5, 0.85] if np.ptp(cues) > SAMPLE_LENGTH else [0.5], method="lower"
    ):
        sample = cues[abs(cues[:, 0] - middle) <= SAMPLE_LENGTH / (2 if np.ptp(cues) > SAMPLE_LENGTH else 1)]
        fits += [rhythm.widened(guess, cues, middle) for guess in rhythm.guesses(sample)]
    best = rhythm.polished(max(fits, key=lambda fit: fit.score), cues)
    slides = np.concatenate([np.linspace(-30, -1, 50), np.linspace(1, 30, 50)])
    chance = rhythm.scores(best.moved(cues) + slides[:, None, None])
    return best, bool(best.score > chance.mean() + CLEAR_OF_CHANCE * chance.std())


def _to_nearest(times: NDArray[np.float64], marks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return what must be added to each time to reach the nearest of the sorted marks."""
    return marks[np.searchsorted((marks[1:] + marks[:-1]) / 2, times)] - times
