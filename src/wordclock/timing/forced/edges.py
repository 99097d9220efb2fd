"""Moves each word edge from the path's frame to its likeliest time, between frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints, Ops
from wordclock.backends.numba_internals import cached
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
    return Edges(*_edges(sounds, entries, speech))


@cached
def _edges(sounds: Ints, entries: Ints, speech: Floats) -> tuple[Ints, Ints, Ints, Ints]:
    pauses = [place for place, sound in enumerate(sounds) if sound == PAUSE]
    frames, before, after = np.empty((3, 2 * len(pauses)), np.int64)
    of_words, edge = np.empty((len(pauses) - 1, 2), np.int64), -1
    for word in range(len(of_words)):
        first, stop = pauses[word] + 1, pauses[word + 1]
        start, end = entries[first], entries[stop]
        if not word or frames[edge] != start:
            edge += 1
            frames[edge], before[edge] = start, _beside(speech, start - 4)
        of_words[word, 0], after[edge] = edge, NEAREST_PHONE[sounds[first]]
        edge += 1
        of_words[word, 1], before[edge] = edge, NEAREST_PHONE[sounds[stop - 1]]
        frames[edge], after[edge] = end, _beside(speech, end + 3)
    return frames[: edge + 1], before[: edge + 1], after[: edge + 1], of_words


@cached
def _beside(speech: Floats, frame: int) -> int:
    """Beside a word there may be speech that is not in the text."""
    return UNKNOWN if speech[min(max(frame, 0), len(speech) - 1)] > 0.9 else PAUSE


def refined_frames(backend: Backend, ops: Ops, features: Array, edges: Sequence[Edges]) -> list[Floats]:
    """For each passage, the (words, 2) starts and ends, in frames from the centre of the first."""
    counts = [len(each.frames) for each in edges]
    frames, before, after = np.concatenate([each[:3] for each in edges], axis=1)
    passages = np.repeat(np.arange(len(edges)), counts)
    shifts = np.arange(-EDGE_REACH, EDGE_REACH + 1)
    around = np.clip(frames[:, None] + shifts, 0, features.shape[1] - 1)
    given = backend.array(np.column_stack([passages, before, after, around]).astype(np.int32))
    seen = features[given[:, :1], given[:, 3:]]
    logits = backend.host(edge_logits(ops, backend.xp, seen, given[:, 1], given[:, 2]))
    # An edge stays in its own half of the way to each neighbour, so no two cross.
    room = np.where(np.diff(passages) == 0, np.diff(frames), np.inf) / 2
    allowed = (-shifts < np.append(np.inf, room)[:, None]) & (shifts < np.append(room, np.inf)[:, None])
    scores = np.where(allowed | (shifts == 0), logits - (shifts / SPREAD) ** 2 / 2, -np.inf)
    probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
    places = frames - 0.5 + (probabilities * shifts).sum(axis=1) / probabilities.sum(axis=1)
    return [own[each.of_words] for own, each in zip(np.split(places, np.cumsum(counts)), edges, strict=False)]
