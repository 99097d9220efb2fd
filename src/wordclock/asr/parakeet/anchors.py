"""Where the words of a text lie in a window, going by the frames of the tokens that were recognised there."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from wordclock.asr.base import Pronunciation
from wordclock.asr.passage import word_times
from wordclock.backends.base import Array, Backend, Floats
from wordclock.media.mel import WINDOW_SECONDS
from wordclock.text.words import word_key
from wordclock.transcript import Word

MAP_RATE = 50  # frames a second
# Nine in ten tokens are emitted within 0.25 s of their sound. Sharper anchors than these moved more word
# edges away from where Whisper's put them, on hard voices, meetings and Common Voice.
HEIGHT = 2.0  # what a sound gains in a frame at which it is expected
SLOPE = 0.4  # seconds over which that fades to nothing
USUAL_PACE = 13  # letters a second


class Places(NamedTuple):
    """In seconds, for each word."""

    starts: Floats
    ends: Floats
    slacks: Floats  # how much further it may lie to either side


def places_of(words: Sequence[Word], recognised: Sequence[Word], seconds: float) -> Places:
    """Give each word the time of the recognised word that it matches. The others share what lies between."""
    starts, ends = word_times(recognised)
    given, found = ([word["word"] for word in each] for each in (words, recognised))
    if given == found:
        return Places(starts, ends, np.zeros_like(starts))
    places, done, seen = np.zeros((3, len(words))), 0, 0
    for block in Levenshtein.opcodes(
        *(list(map(word_key, each)) for each in (given, found))
    ).as_matching_blocks():
        if block.a > done:
            room = ends[seen - 1] if seen else 0.0, starts[block.b] if block.b < len(found) else seconds
            stood_for = (starts[seen], ends[block.b - 1]) if block.b > seen else None
            is_first = not done and block.size > 0
            places[:, done : block.a] = shared(given[done : block.a], room, stood_for, is_first)
        done, seen = block.a + block.size, block.b + block.size
        places[:2, block.a : done] = starts[block.b : seen], ends[block.b : seen]
    return Places(*places)


def shared(
    texts: list[str], room: tuple[float, float], stood_for: tuple[float, float] | None, is_first: bool
) -> Floats:
    """Spread words over the time of those that they replace, and over as much of `room` as they need."""
    edges = np.cumsum([0, *(len(word_key(text)) or 1 for text in texts)]) / USUAL_PACE
    start, end = stood_for or (room[1 if is_first else 0],) * 2
    if (lacking := edges[-1] - (end - start)) > 0:
        start, end = (
            (max(start - lacking, room[0]), end) if is_first else (start, min(end + lacking, room[1]))
        )
    edges = start + edges / edges[-1] * (end - start)
    slack = max(start - room[0], room[1] - end, (end - start) / 4)
    return np.array([edges[:-1], edges[1:], np.full(len(texts), slack)])


def sound_bumps(places: Places, words: Sequence[Pronunciation]) -> Floats:
    """Return each sound's middle and how far its gain reaches: (2, sounds). A pause's reaches nowhere."""
    counts = np.array([len(word.places) for word in words])
    lengths = np.repeat([len(word.text.lstrip()) for word in words], counts)
    shares = (np.fromiter(chain.from_iterable(word.places for word in words), int) + 0.5) / lengths
    starts, ends, slacks = np.repeat(places, counts, axis=1)
    bumps = np.zeros((2, counts.sum() + len(words) + 1), np.float32)
    columns = np.arange(len(shares)) + np.repeat(np.arange(len(words)), counts) + 1
    bumps[:, columns] = starts + shares * (ends - starts), SLOPE + slacks + (ends - starts) / 4
    return bumps


def sound_maps(backend: Backend, bumps: Sequence[Floats]) -> Array:
    """Return what each sound gains in each frame: (passages, frames, sounds)."""
    xp, padded = backend.xp, np.zeros((2, len(bumps), 1, max(own.shape[1] for own in bumps)), np.float32)
    for row, own in enumerate(bumps):
        padded[:, row, 0, : own.shape[1]] = own
    middles, reaches = backend.array(padded)
    frames = xp.arange(WINDOW_SECONDS * MAP_RATE, dtype=xp.float32, device=backend.device)
    maps = (frames[:, None] + 0.5) / MAP_RATE - middles
    xp.abs(maps, out=maps)
    maps -= reaches
    maps *= -HEIGHT / SLOPE
    return xp.clip(maps, 0, HEIGHT, out=maps)
