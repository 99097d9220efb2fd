"""Segment times for when word times are off: the model's own, moved to the pauses nearby."""

import numpy as np

from wordclock.asr.passage import Passage, estimate_times
from wordclock.media.mel import FRAME_RATE
from wordclock.vad.loudness import Loudness

TIMESTAMP_ERROR = 0.3  # seconds by which a model's timestamp usually misses a pause
SLOWEST = 0.4  # seconds a character


def fit_to_pauses(passage: Passage, loudness: Loudness) -> Passage:
    passage = passage.copy()
    for line in passage.lines:
        line.start, end = _nearest_edges(loudness, line.start, line.end)
        # A few words that claim a long stretch would hide the speech that was missed in it.
        line.end = min(end, line.start + SLOWEST * sum(len(word["word"]) for word in line.words))
        estimate_times(line)
    return passage


def _nearest_edges(loudness: Loudness, start: float, end: float) -> tuple[float, float]:
    """Move each timestamp to the edge of a pause close by, since they take in pauses and overshoot them."""
    pauses = loudness.pauses / FRAME_RATE

    def edge(time: float, side: int) -> float:
        away = np.maximum(pauses[:, 0] - time, time - pauses[:, 1])
        return float(pauses[away.argmin(), side]) if len(away) and away.min() <= TIMESTAMP_ERROR else time

    first, last = edge(start, 1), edge(end, 0)
    return (first, last) if last - first >= TIMESTAMP_ERROR else (start, end)
