"""Stretches of a window that hold a voice but got no words."""

from collections.abc import Sequence

import numpy as np

from wordclock.timing.passage import Line
from wordclock.windows.loudness import frame_at, runs
from wordclock.windows.plan import MARGIN, Clip, pause_near
from wordclock.windows.voice import Voice

Frames = tuple[int, int]

# In frames of 10 ms.
SHORTEST_GAP = 120
LONG_GAP = 300  # worth a look even if it is far quieter than the speech around it
LEAST_VOICE = 70  # less is a filler, a cough or a laugh
WORD_GUARD = 8  # a word's own sound may reach this far past its edges


def gaps(clip: Clip, lines: Sequence[Line]) -> list[Frames]:
    """Where there is sound but no word, within the window's valid interval."""
    loudness = clip.loudness
    bare = np.zeros(loudness.frames, bool)
    bare[frame_at(clip.valid_start - clip.start) : frame_at(clip.valid_end - clip.start)] = True
    for word in (word for line in lines for word in line.words):
        bare[max(frame_at(word["start"]) - WORD_GUARD, 0) : frame_at(word["end"]) + WORD_GUARD] = False
    found = []
    for first, stop in runs(bare).tolist():
        dull = loudness.still if stop - first >= LONG_GAP else loudness.quiet
        if (stop - first >= SHORTEST_GAP or not lines) and np.count_nonzero(~dull[first:stop]) >= LEAST_VOICE:
            found.append((first, stop))
    return found


def holes(voice: Voice, among: Sequence[Frames]) -> list[Frames]:
    """Those gaps in which the detector hears a voice, drawn in around it."""
    found = []
    for first, stop in among:
        if np.count_nonzero(voice.chance[first:stop] > 0.8) >= LEAST_VOICE:
            heard = first + np.flatnonzero(voice.heard[first:stop])
            found.append((max(int(heard[0]) - MARGIN, first), min(int(heard[-1]) + MARGIN, stop)))
    return found


def halves(clip: Clip, hole: Frames) -> list[Frames]:
    first, stop = hole
    cut = first + pause_near(clip.loudness.part(first, stop), (stop - first) // 2, (stop - first) // 4)
    return [(first, cut), (cut, stop)]
