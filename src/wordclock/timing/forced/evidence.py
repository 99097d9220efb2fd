"""What the aligner's path says about whether each word is really there."""

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.numba_internals import cached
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
    rows = path.phone_fit, path.anchor, acoustics.speech[window], acoustics.certainty[window]
    return _of_words(sounds, path.entries, np.array(rows, np.float32), float(acoustics.clarities[window]))


@cached
def _of_words(sounds: Ints, entries: Ints, frames: Floats, clarity: float) -> Floats:
    """`frames` has a row for each of the first four kinds of evidence."""
    pauses = [place for place, sound in enumerate(sounds) if sound == PAUSE]
    found = np.empty((len(pauses) - 1, len(EVIDENCE)), np.float32)
    for word in range(len(found)):
        first, stop = pauses[word] + 1, pauses[word + 1]
        count, length = stop - first, max(entries[stop] - entries[first], 1)
        for kind in range(4):
            found[word, kind] = frames[kind, entries[first] : entries[stop]].sum() / length
        worst, unknown = np.inf, 0
        for place in range(first, stop):
            fits = frames[0, entries[place] : entries[place + 1]]
            worst = min(worst, fits.sum() / max(len(fits), 1))
            unknown += NEAREST_PHONE[sounds[place]] == UNKNOWN
        found[word, 0] = max(found[word, 0], WORST_FIT)
        rest = max(worst, WORST_FIT), unknown / count, np.log(count), np.log(length / count), clarity
        for kind, value in enumerate(rest, 4):
            found[word, kind] = value
    return found
