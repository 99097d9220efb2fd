"""The precise aligner: a small forced aligner, held in place by the recogniser's anchors."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage, word_times
from wordclock.backends.base import Array, Backend, Floats, Ints, Ops, passes, rectangle
from wordclock.media.mel import FRAME_RATE, log_mel
from wordclock.timing.forced.acoustic_model import BANDS, CONTEXT, Emissions, acoustic_model, shipped_weights
from wordclock.timing.forced.edges import path_edges, refined_frames
from wordclock.timing.forced.g2p import pronounce
from wordclock.timing.forced.lattice import score_table, states_of
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.viterbi import MAP, best_paths
from wordclock.transcript import Span, settle_times

SHORTEST_UNTRANSCRIBED = 12  # frames
LONGEST_BREATH = 30  # frames of pause within one untranscribed stretch

_loaded: WeakKeyDictionary[Backend, Ops] = WeakKeyDictionary()


def align(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> None:
    """Fill in the times of every word and line, and list the speech that no word accounts for."""
    backend = recognizer.backend
    groups = passes([passage for passage in passages if passage.words], backend.pass_size)
    backend.each(partial(_align_together, recognizer, batch), groups)


def _align_together(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> None:
    backend = recognizer.backend
    frames = [max(1, round(batch.seconds[passage.slot] * FRAME_RATE)) for passage in passages]
    emissions = _emissions(backend, batch, [passage.slot for passage in passages], max(frames))
    halves = backend.softmax(emissions.halves)
    speech, clarities = _speech_and_clarity(backend, halves, frames)
    sounds, pronunciations = zip(*map(pronounce, passages, clarities), strict=True)
    maps = recognizer.anchors(batch, passages, pronunciations)
    table = score_table(backend, halves, emissions.borders, clarities)
    entries = _sound_entries(backend, table, maps, sounds, frames)
    edges = list(map(path_edges, sounds, entries, speech))
    places = refined_frames(backend, _ops(backend), emissions.features, edges)
    for passage, words, probability in zip(passages, places, speech, strict=True):
        _fill_in(passage, words, probability, batch.seconds[passage.slot])


def _ops(backend: Backend) -> Ops:
    if backend not in _loaded:
        _loaded[backend] = backend.ops(shipped_weights())
    return _loaded[backend]


def _emissions(backend: Backend, batch: Encoded, slots: list[int], frames: int) -> Emissions:
    # With enough of the padding in view, a window's result does not depend on the longest one beside it.
    mel = log_mel(backend, batch.power[slots, : (frames + CONTEXT) // 2 * 2], BANDS)
    return acoustic_model(
        _ops(backend), backend.xp, mel + 1 - backend.xp.amax(mel, axis=(1, 2), keepdims=True)
    )


def _speech_and_clarity(backend: Backend, halves: Array, frames: list[int]) -> tuple[list[Floats], Floats]:
    """Return each frame's speech probability, and how sure of its phones the model is in each window.

    The clarity of clean speech is about 0.65, and that of song is under 0.4.
    """
    xp = backend.xp
    probabilities = backend.host(
        xp.stack([1 - halves[:, :, PAUSE], xp.amax(halves[:, :, 1:], axis=2)], axis=1)
    )
    windows = [row[:, :length] for row, length in zip(probabilities, frames, strict=True)]
    clarities = [best.sum() / (speech.sum() + 1) for speech, best in windows]
    return [speech for speech, _ in windows], np.array(clarities)


def _sound_entries(
    backend: Backend, table: Array, maps: Array, sounds: Sequence[Ints], frames: list[int]
) -> list[Ints]:
    """Return the frame at which each sound begins."""
    states = list(map(states_of, sounds, frames))
    counts = np.array([own.shape[1] for own in states])
    padded = rectangle([row for own in states for row in own]).reshape(len(states), 4, -1)
    found = backend.kernel(best_paths)(table, maps, *map(backend.array, (padded, counts, np.array(frames))))
    entries = []
    for row, own, count, length in zip(backend.host(found), states, counts, frames, strict=True):
        if count > length:  # more text than anyone could say in the time
            row = np.arange(count) * length // count
        entries.append(row[np.flatnonzero(np.diff(own[MAP], prepend=-1))])
    return entries


def _fill_in(passage: Passage, places: Floats, speech: Floats, seconds: float) -> None:
    words = passage.words
    for word, (start, end) in zip(words, (places / FRAME_RATE).tolist(), strict=True):
        word["start"], word["end"] = start, end
    settle_times(words, 0.0, seconds)
    for line in passage.lines:
        if line.words:
            line.start, line.end = line.words[0]["start"], line.words[-1]["end"]
    spans = word_times(words) * FRAME_RATE
    firsts, stops = np.minimum(np.ceil(spans).astype(int), len(speech))
    totals = np.append(0, np.cumsum(speech, dtype=np.float64))
    passage.speech = ((totals[stops] - totals[firsts]) / np.maximum(stops - firsts, 1)).tolist()
    passage.untranscribed = _untranscribed(speech, firsts, stops)


def _untranscribed(speech: Floats, firsts: Ints, stops: Ints) -> list[Span]:
    """Return the runs of speech outside the words, which are the frames from `firsts` up to `stops`."""
    voiced = np.flatnonzero(speech > 0.5)
    begun = np.searchsorted(firsts, voiced, "right")
    outside = begun == np.searchsorted(stops, voiced, "right")
    voiced, begun = voiced[outside], begun[outside]
    if len(voiced) < SHORTEST_UNTRANSCRIBED:
        return []
    after_a_word = np.diff(begun, prepend=-1) > 0
    cuts = np.flatnonzero(after_a_word | (np.diff(voiced, prepend=0) > LONGEST_BREATH))
    return [
        {"start": int(voiced[first]) / FRAME_RATE, "end": int(voiced[stop - 1]) / FRAME_RATE}
        for first, stop in pairwise([*cuts.tolist(), len(voiced)])
        if stop - first >= SHORTEST_UNTRANSCRIBED
    ]
