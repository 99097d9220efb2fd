"""The acoustic model's view of some windows, and the best path of a text's sounds through each."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from wordclock.asr.base import Encoded
from wordclock.backends.base import Array, Backend, Floats, Ints, Ops
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import FRAME_RATE, log_mel
from wordclock.timing.forced.acoustic_model import (
    BANDS,
    CONTEXT,
    STRIDE,
    Emissions,
    acoustic_model,
    shipped_weights,
)
from wordclock.timing.forced.lattice import score_table, sound_weights, states_of
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.viterbi import ENTER, MAP, STAY, best_paths

BASS, TREBLE = slice(2, 25), slice(25, None)  # bins: 80 to 1,000 Hz, and those above

_loaded: WeakKeyDictionary[Backend, Ops] = WeakKeyDictionary()
_kept: WeakKeyDictionary[Encoded, list[tuple[list[int], "Acoustics"]]] = WeakKeyDictionary()


class Acoustics(NamedTuple):
    table: Array  # (windows, frames, columns): see `lattice.score_table`
    features: Array  # for refining edges
    speech: list[Floats]  # each frame's speech probability
    certainty: list[Floats]  # the probability of each frame's likeliest phone
    levels: list[Floats]  # decibels in BASS and TREBLE: (2, frames)
    clarities: Floats  # each window's certainty in speech: about 0.75 in clean English, 0.3 in song
    halves: Array = None  # the probabilities that the table was made of: (windows, frames, classes)

    def taken(self, windows: list[int]) -> "Acoustics":
        """Return that of some windows, which may come several times."""
        speech, certainty, levels = (
            [own[window] for window in windows] for own in (self.speech, self.certainty, self.levels)
        )
        table, features, halves = (
            None if each is None else each[windows] for each in (self.table, self.features, self.halves)
        )
        return Acoustics(table, features, speech, certainty, levels, self.clarities[windows], halves)


class Path(NamedTuple):
    entries: Ints  # the frame at which each sound begins
    phone_fit: Floats  # in each frame, the log of how much likelier its sound is than speech in general
    anchor: Floats  # in each frame, its sound's gain from the recogniser's anchors
    total: float


def shipped_ops(backend: Backend) -> Ops:
    if backend not in _loaded:
        # On a CPU, int8 takes two fifths less time and moves the mean error by under 0.1 ms.
        _loaded[backend] = backend.ops(shipped_weights(), exact=backend.xp is not np)
    return _loaded[backend]


def emissions_of(backend: Backend, power: Array) -> Emissions:
    """Run the acoustic model on power spectra: (sounds, a multiple of STRIDE frames, bins)."""
    xp, mel = backend.xp, log_mel(backend, power, BANDS)
    return acoustic_model(shipped_ops(backend), xp, mel + 1 - xp.amax(mel, axis=(1, 2), keepdims=True))


def acoustics_of(backend: Backend, batch: Encoded, slots: list[int], keep: bool = False) -> Acoustics:
    """Score some windows' frames. With `keep`, the result is reused for as long as the batch lives.

    So is the largest pass over many windows, since a GPU's host pays for every new one.
    """
    kept = _kept.setdefault(batch, [])
    for known_slots, known in kept:
        if set(slots) <= set(known_slots):
            return known if slots == known_slots else known.taken(list(map(known_slots.index, slots)))
    found = _new_acoustics(backend, batch, slots)
    if len(slots) > max([1, *(len(known_slots) for known_slots, _ in kept)]):
        kept[:] = [(slots, found)]
    elif keep:
        kept.append((slots, found))
    return found


def _new_acoustics(backend: Backend, batch: Encoded, slots: list[int]) -> Acoustics:
    xp, frames = backend.xp, [max(1, round(batch.seconds[slot] * FRAME_RATE)) for slot in slots]
    # With enough of the padding in view, a window's result does not depend on the longest one beside it.
    power = batch.power[slots, : (max(frames) + CONTEXT) // STRIDE * STRIDE]
    emissions = emissions_of(backend, power)
    halves = backend.softmax(emissions.halves)
    powers = (power[:, :, bins].sum(axis=2) for bins in (BASS, TREBLE))
    tracks = backend.host(xp.stack([1 - halves[:, :, PAUSE], xp.amax(halves[:, :, 1:], axis=2), *powers]))
    speech, certainty, levels = (
        [row[..., :length] for row, length in zip(rows, frames, strict=True)]
        for rows in (*tracks[:2], 10 * np.log10(tracks[2:].swapaxes(0, 1) + 1e-12))
    )
    clarities = np.array([best.sum() / (own.sum() + 1) for own, best in zip(speech, certainty, strict=True)])
    table = score_table(backend, halves, emissions.borders, clarities)
    return Acoustics(table, emissions.features, speech, certainty, levels, clarities, halves)


def search(backend: Backend, acoustics: Acoustics, maps: Array, sounds: Sequence[Ints]) -> list[Path]:
    """Find each window's best path. `maps` are the recogniser's anchors."""
    frames = list(map(len, acoustics.speech))
    states = list(map(states_of, sounds, frames))
    sizes = np.array([[own.shape[1] for own in states], frames])
    padded = np.zeros((len(states), 4, sizes[0].max()), np.int32)
    for place, own in zip(padded, states, strict=True):
        place[:, : own.shape[1]] = own
    kinds = backend.array(padded)
    found = backend.host(backend.kernel(best_paths)(acoustics.table, maps, kinds, *map(backend.array, sizes)))
    entries, visited = _followed(found, padded, sizes, max(frames))
    along = _scores_along(backend, acoustics.table, maps, kinds, backend.array(visited))
    scores = (own[:, :length] for own, length in zip(along, frames, strict=True))
    return [
        Path(row[: len(text)], own[0] / weight, own[2], float(own.sum()))
        for row, text, own, weight in zip(
            entries, sounds, scores, sound_weights(acoustics.clarities), strict=True
        )
    ]


@cached
def _followed(found: Ints, states: Array, sizes: Ints, longest: int) -> tuple[Ints, Array]:
    """Return the frame at which each sound begins, and the state in each frame, for each window."""
    entries, visited = np.zeros(found.shape, np.int64), np.zeros((len(found), longest), np.int32)
    for window in range(len(found)):
        count, length = sizes[0, window], sizes[1, window]
        stop = length
        for state in range(count - 1, -1, -1):
            # With more text than anyone could say in the time, there is no path.
            first = found[window, state] if count <= length else state * length // count
            entries[window, states[window, MAP, state]], visited[window, first:stop] = first, state
            stop = first
    return entries, visited


def _scores_along(backend: Backend, table: Array, maps: Array, kinds: Array, visited: Array) -> Floats:
    """Return each frame's score for its state, for entering it, and by the anchors: (windows, 3, frames)."""
    xp = backend.xp
    window, frame = (
        xp.arange(len(visited), device=backend.device)[:, None],
        xp.arange(visited.shape[1], device=backend.device),
    )
    stay, enter = (table[window, frame, kinds[window, kind, visited]] for kind in (STAY, ENTER))
    entered = visited != visited[:, xp.clip(frame - 1, 0, None)]
    return backend.host(
        xp.stack([stay, enter * entered, maps[window, frame // 2, kinds[window, MAP, visited]]], axis=1)
    )
