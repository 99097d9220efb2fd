"""What the aligner's path says about whether each word is really there."""

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.phones import NEAREST_PHONE, PAUSE, UNKNOWN
from wordclock.timing.forced.search import Acoustics, Path

EVIDENCE = (
    "phone_fit",  # mean over its frames; see `Path`
    "anchor",
    "speech",  # the acoustic model's speech probability
    "certainty",
    "worst_phone_fit",  # of its sounds
    "unknown_sounds",  # the share of them that the spelling does not give away
    "log_sounds",
    "log_frames_a_sound",
    "clarity",  # of the window
)
WORST_FIT = -8.0  # a path that cannot exist scores thousands less, which would swamp every mean
CLARITY = EVIDENCE.index("clarity")


def word_evidence(sounds: Ints, path: Path, acoustics: Acoustics, window: int) -> Floats:
    """Return (words, EVIDENCE)."""
    frames = np.stack([path.phone_fit, path.anchor, acoustics.speech[window], acoustics.certainty[window]])
    totals = np.zeros((4, frames.shape[1] + 1), np.float32)
    np.cumsum(frames, axis=1, out=totals[:, 1:])
    pauses, reached = np.flatnonzero(sounds == PAUSE), totals[:, path.entries]
    firsts, stops = pauses[:-1] + 1, pauses[1:]
    lengths, counts = np.maximum(path.entries[stops] - path.entries[firsts], 1), stops - firsts
    by_sound = np.diff(reached[0]) / np.maximum(np.diff(path.entries), 1)
    by_sound[pauses[:-1]] = np.inf
    phone_fit, *other_means = (reached[:, stops] - reached[:, firsts]) / lengths
    columns = [
        np.maximum(phone_fit, WORST_FIT),
        *other_means,
        np.maximum(np.minimum.reduceat(by_sound, firsts), WORST_FIT),
        np.add.reduceat(NEAREST_PHONE[sounds] == UNKNOWN, firsts) / counts,
        np.log(counts),
        np.log(lengths / counts),
        np.full(len(counts), acoustics.clarities[window]),
    ]
    return np.stack(columns, axis=1, dtype=np.float32, casting="same_kind")
