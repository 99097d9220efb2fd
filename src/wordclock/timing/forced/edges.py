"""Moves each word edge from the path's frame to its likeliest time, between frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints, Ops
from wordclock.timing.forced.acoustic_model import EDGE_REACH, edge_logits
from wordclock.timing.forced.phones import NEAREST_PHONE, PAUSE, UNKNOWN

SPREAD = 4.5  # frames: how far the path is usually off


class Edges(NamedTuple):
    """A passage's word edges in order. Two words with no pause between them share one."""

    frames: Ints
    before: Ints  # phones
    after: Ints
    of_words: Ints  # (words, 2): which edges are each word's start and end


def path_edges(sounds: Ints, entries: Ints, speech: Floats) -> Edges:
    """Find the edges. `entries` has each sound's first frame and `speech` each frame's speech probability."""
    pauses = np.flatnonzero(sounds == PAUSE)
    starts, ends = entries[pauses[:-1] + 1], entries[pauses[1:]]
    first, last = NEAREST_PHONE[sounds[pauses[:-1] + 1]], NEAREST_PHONE[sounds[pauses[1:] - 1]]
    joined = np.append(ends[:-1] == starts[1:], False)
    # Beside a word there may be speech that is not in the text.
    before = np.where(speech[np.maximum(starts - 4, 0)] > 0.9, UNKNOWN, PAUSE)
    after = np.where(speech[np.minimum(ends + 3, len(speech) - 1)] > 0.9, UNKNOWN, PAUSE)
    after[joined] = first[1:][joined[:-1]]
    kept = np.ones(2 * len(starts), bool)
    kept[2::2] = ~joined[:-1]
    frames, before, after = (
        np.array([(starts, ends), (before, last), (first, after)]).swapaxes(1, 2).reshape(3, -1)
    )
    return Edges(frames[kept], before[kept], after[kept], (np.cumsum(kept) - 1).reshape(-1, 2))


def refined_frames(backend: Backend, ops: Ops, features: Array, edges: Sequence[Edges]) -> list[Floats]:
    """For each passage, the (words, 2) starts and ends, in frames from the centre of the first."""
    counts = [len(each.frames) for each in edges]
    frames, before, after = np.concatenate([each[:3] for each in edges], axis=1)
    passages = np.repeat(np.arange(len(edges)), counts)
    shifts = np.arange(-EDGE_REACH, EDGE_REACH + 1)
    around = np.clip(frames[:, None] + shifts, 0, features.shape[1] - 1)
    seen = features[backend.array(passages[:, None]), backend.array(around)]
    logits = backend.host(edge_logits(ops, backend.xp, seen, backend.array(before), backend.array(after)))
    # An edge stays in its own half of the way to each neighbour, so no two cross.
    room = np.where(np.diff(passages) == 0, np.diff(frames), np.inf) / 2
    allowed = (-shifts < np.append(np.inf, room)[:, None]) & (shifts < np.append(room, np.inf)[:, None])
    scores = np.where(allowed | (shifts == 0), logits - (shifts / SPREAD) ** 2 / 2, -np.inf)
    probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
    places = frames - 0.5 + (probabilities * shifts).sum(axis=1) / probabilities.sum(axis=1)
    return [own[each.of_words] for own, each in zip(np.split(places, np.cumsum(counts)), edges, strict=False)]
