"""Cuts a window's speech into subsegments: short stretches in which the same one or two people speak.

The segmentation network misses some changes between similar voices, so a local speaker is not embedded as a
whole. Its subsegments are, and the network's view of which belong together becomes evidence for clustering.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.vad.loudness import Flags, Loudness, runs
from wordclock.vad.segmentation import SPEAKERS_OF_CLASS, Segmentation

# In frames of 10 ms.
LONGEST = 200  # at this length, 99.4% of simulated speech lies in a subsegment of its own speaker
SHORTEST = 10  # a change in the number of speakers that is briefer than this is ignored
SLIVER = 20  # overlapping pieces put the same change of speaker up to this far apart
SMOOTHING = np.hanning(13).astype(np.float32)


class Subsegments(NamedTuple):
    spans: Ints  # (subsegments, 2), in frames
    overlapped: Flags  # whether two people speak in it
    agreement: Floats  # (subsegments, subsegments): the probability that they share a speaker, or NaN


def subsegments_of(segmentation: Segmentation, loudness: Loudness, valid: slice) -> Subsegments:
    """Return those within the `valid` frames, in order."""
    counts = np.zeros(loudness.frames, np.int64)
    counts[valid] = speaker_counts(segmentation)[valid]
    activity = segmentation.classes @ SPEAKERS_OF_CLASS
    changes = speaker_changes(segmentation.starts, activity, counts == 1)
    level = np.convolve(loudness.levels.sum(axis=0), SMOOTHING)[len(SMOOTHING) // 2 :]
    stretches = [*(part for run in runs(counts == 1) for part in cut_at(run, changes)), *runs(counts == 2)]
    found = sorted(
        span
        for first, stop in stretches
        if stop - first >= SHORTEST
        for span in cut_at_lulls(first, stop, level)
    )
    spans = np.array(found, np.int64).reshape(-1, 2)
    return Subsegments(spans, counts[spans[:, 0]] == 2, agreement(segmentation, activity, spans))


def speaker_counts(segmentation: Segmentation) -> Ints:
    nobody, _, two = segmentation.counts
    return (nobody < 0.5).astype(np.int64) + steadied(two > 0.5) * (nobody < 0.5)


def steadied(flags: Flags) -> Flags:
    """Give each frame the value that most of its neighbours have, which removes brief runs and gaps."""
    votes = np.convolve(flags, np.ones(2 * SHORTEST - 1))
    return votes[SHORTEST - 1 :][: len(flags)] >= SHORTEST


def speaker_changes(starts: Ints, activity: Floats, alone: Flags) -> Ints:
    """Return the frames at which any piece has one lone speaker follow another."""
    leaders = activity.argmax(axis=2)
    pieces, frames = np.nonzero(leaders[:, 1:] != leaders[:, :-1])
    changes = np.unique(starts[pieces] + frames + 1)
    return changes[alone[changes]]


def cut_at(run: Ints, changes: Ints) -> Iterator[tuple[int, int]]:
    edges, stop = [run[0]], run[1]
    for frame in changes[slice(*changes.searchsorted(run))]:
        if min(frame - edges[-1], stop - frame) >= SLIVER:
            edges.append(frame)
    return pairwise([*edges, stop])


def cut_at_lulls(first: int, stop: int, level: Floats) -> list[tuple[int, int]]:
    """Cut a long stretch where it is quietest, since a change that the network missed is likeliest there."""
    if stop - first <= LONGEST:
        return [(first, stop)]
    margin = LONGEST // 4
    lull = first + margin + int(level[first + margin : stop - margin].argmin())
    return cut_at_lulls(first, lull, level) + cut_at_lulls(lull, stop, level)


def agreement(segmentation: Segmentation, activity: Floats, spans: Ints) -> Floats:
    """Return how far two subsegments have the same local speaker, in the pieces that hold both."""
    weights, pieces = segmentation.weights, np.arange(len(activity))[:, None]
    speaking = 1 - segmentation.classes[:, :, :1]
    sums = np.zeros((len(activity), len(weights) + 1, 4), np.float32)
    np.cumsum(np.concatenate([activity, speaking], axis=2) * weights[:, None], axis=1, out=sums[:, 1:])
    firsts, stops = ((edges - segmentation.starts[:, None]).clip(0, len(weights)) for edges in spans.T)
    means = (sums[pieces, stops] - sums[pieces, firsts]) / np.diff(spans)  # (pieces, subsegments, 4)
    same, both = (np.einsum("pis,pjs->ij", part, part) for part in (means[:, :, :3], means[:, :, 3:]))
    return np.where(both > 0.01, np.minimum(same / np.maximum(both, 0.01), 1), np.nan).astype(np.float32)
