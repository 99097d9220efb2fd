"""Plain forced alignment with an open end: how many of a text's first words a window holds."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage
from wordclock.backends.base import passes
from wordclock.media.mel import FRAME_RATE
from wordclock.timing.forced.aligner import sounds_and_anchors
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import acoustics_of, search

PATHS_AT_ONCE = 8


def words_held(recognizer: Recognizer, batch: Encoded, passage: Passage, known: int, seconds: float) -> int:
    """Return how many words after the first `known` give the best path through the window's first seconds.

    A path loses by speech that it leaves out and by words that it crams in, so the scores have one peak.
    """
    backend = recognizer.backend
    acoustics = acoustics_of(backend, batch, [passage.slot])
    (sounds,), maps = sounds_and_anchors(recognizer, batch, [passage], acoustics)
    acoustics = acoustics._replace(speech=[acoustics.speech[0][: max(round(seconds * FRAME_RATE), 1)]])
    stops = np.flatnonzero(sounds == PAUSE)[known:] + 1

    def best(counts: Sequence[int]) -> int:
        totals: list[float] = []
        for some in passes(counts, PATHS_AT_ONCE):
            texts = [sounds[: stops[count]] for count in some]
            paths = search(backend, acoustics.taken([0] * len(some)), maps[[0] * len(some)], texts)
            totals += [path.total for path in paths]
        return counts[int(np.argmax(totals))]

    most = len(stops) - 1
    step = max(isqrt(most // 2), 1)
    rough = best(range(most, 0, -step))
    return best(range(max(rough - step + 1, 1), min(rough + step, most + 1))) if step > 1 else rough
