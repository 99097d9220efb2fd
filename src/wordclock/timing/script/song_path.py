"""One rough path through all of a song's lyrics, by the acoustic model, and which of them are sung at all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Backend, Floats
from wordclock.media.mel import FRAME_RATE, HOP, power_spectrum
from wordclock.timing.forced.acoustic_model import STRIDE
from wordclock.timing.forced.g2p import is_wordless, said_characters, sounds_of
from wordclock.timing.forced.lattice import ASIDE, FILLED, GAP_BONUS, PHONE_BORDER, states_of, sung_table
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import emissions_of
from wordclock.timing.forced.viterbi import ENTER, MAP, STAY, best_paths
from wordclock.timing.script.wording import plain
from wordclock.transcript import Word

STEP = 2  # frames that are taken as one, which quarters the path's memory and keeps each sound 40 ms long
# The rest are round values from the songs of benchmarks/timing.py, and above all its made ones.
# What a word gains in each frame in place of a recogniser's attention. The last two count by its fit score.
ANYWHERE, WHERE_FOUND, ELSEWHERE = 0.5, 1.0, -0.4
NEAR = 1.0  # seconds from where a word was found, beyond which it is elsewhere
WITHIN_LINE = -0.15  # what a pause gains in each frame there, so that interludes fall between lines
LONGEST_LINES = 15  # words on average, past which the text is not written in lines
CRAMMED = 0.055  # seconds a sound
SHORTEST_NOTE = 0.25  # seconds of an "ooh"
LEAST_GAIN = -8.0  # of the path, for each sound of a run; sung lines gain about 10, and others lose about 17
CONTEXT = 30  # words to each side of a run that may move to make room for it


@dataclass(frozen=True, eq=False)
class Song:
    samples: Floats
    language: str
    words: Sequence[str]
    found: dict[int, Word]
    line_starts: frozenset[int]  # places in the script


class RoughWord(NamedTuple):
    place: int  # in the script
    start: float
    end: float
    sounds: int
    is_vague: bool = False  # if so, it only keeps its neighbours off its sound, and gets no times
    is_doubtful: bool = False  # nothing found it, and the path is a little better without it


def sung_words(backend: Backend, song: Song) -> list[RoughWord]:
    """Return the words that were found, and those runs of others that cost the path little."""
    # A recogniser finds a wordless line anywhere, so it has no say about those.
    found = {place: word for place, word in song.found.items() if not _is_in_wordless_line(song, place)}
    song, table = replace(song, found=found), _coarse_table(backend, song.samples)
    words = _path(song, range(len(song.words)), table)[0]
    gains = dict.fromkeys(found, np.inf)
    for run in _unfound(song, words):
        gains |= dict.fromkeys((word.place for word in run), _gain(song, run, words, table))
    # A wordless line always stays, or the words beside it would take its notes.
    sung = [w.place for w in words if gains[w.place] >= LEAST_GAIN or _is_in_wordless_line(song, w.place)]
    if len(sung) < len(words):
        words = _path(song, sung, table)[0]
    vague = {word for run in _unfound(song, words) if _is_vague(song, run) for word in run}
    vague |= {word for word in words if gains[word.place] < LEAST_GAIN}
    return [word._replace(is_vague=word in vague, is_doubtful=gains[word.place] < 0) for word in words]


def _unfound(song: Song, words: list[RoughWord]) -> list[list[RoughWord]]:
    return [list(run) for is_found, run in groupby(words, lambda w: w.place in song.found) if not is_found]


def _is_vague(song: Song, run: list[RoughWord]) -> bool:
    """Of an echo or a wordless line, often only some copies can be heard, and nothing tells which."""
    texts = [song.words[word.place] for word in run]
    if len(run) > 1 and all(map(is_wordless, texts)):
        return any(word.end - word.start < SHORTEST_NOTE for word in run)
    is_echo = len(run) > 2 >= len(set(map(plain, texts)))
    return is_echo and any(word.end - word.start < CRAMMED * word.sounds for word in run)


def _is_in_wordless_line(song: Song, place: int) -> bool:
    beside = (*song.words[:place][-1:], *song.words[place + 1 : place + 2])
    return is_wordless(song.words[place]) and any(map(is_wordless, beside))


def _sounds(song: Song, place: int) -> tuple[int, ...]:
    return sounds_of(said_characters(song.words[place]) or "_", song.language)[0]


def _coarse_table(backend: Backend, samples: Floats) -> Floats:
    samples = np.pad(samples, (0, -len(samples) % (HOP * STRIDE)))
    emissions = emissions_of(backend, power_spectrum(backend, backend.array(samples[None])))
    table = backend.host(sung_table(backend, backend.softmax(emissions.halves), emissions.borders)[0])
    # Without attention to hold them back, words would take every voice that the lyrics leave out.
    table[:, [ASIDE, FILLED]] = np.maximum(table[:, [ASIDE, FILLED]], GAP_BONUS)
    stays, entries = np.split(table.reshape(-1, STEP, table.shape[1]), [PHONE_BORDER], axis=2)
    return np.concatenate([stays.sum(axis=1), entries.max(axis=1)], axis=1)


def _gain(song: Song, run: list[RoughWord], words: list[RoughWord], table: Floats) -> float:
    """Return how much better the path through a run's surroundings is with it, for each of its sounds."""
    first, reach = words.index(run[0]), max(CONTEXT, 2 * len(run))
    before, after = words[:first][-reach:], words[first + len(run) :][:reach]
    start = round(before[0].start * FRAME_RATE / STEP) if len(before) == reach else 0
    stop = round(after[-1].end * FRAME_RATE / STEP) if len(after) == reach else len(table)
    with_it, without = (
        _path(song, [word.place for word in text], table[start:stop], start * STEP / FRAME_RATE)[1]
        for text in (before + run + after, before + after)
    )
    return (with_it - without) / sum(word.sounds for word in run)


def _path(
    song: Song, places: Sequence[int], table: Floats, origin: float = 0.0
) -> tuple[list[RoughWord], float]:
    """Return the best path's words and its total score. The table begins at `origin`, in seconds."""
    sounds = np.array([PAUSE, *(sound for place in places for sound in (*_sounds(song, place), PAUSE))])
    states, frames = states_of(sounds, len(table)), np.arange(len(table))
    if not places or states.shape[1] > len(table):
        return [], -np.inf
    firsts = np.flatnonzero(np.diff(states[MAP], prepend=-1))
    rows = 1 + np.cumsum(sounds == PAUSE)
    rows[sounds == PAUSE] = [0, *(_is_within_line(song, *pair) for pair in pairwise(places)), 0]
    states[MAP] = rows[states[MAP]]
    anchors = _anchors(song, places, origin + frames[::2] * STEP / FRAME_RATE)
    [entries] = best_paths(table[None], anchors[None], states[None], [states.shape[1]], [len(table)])
    lengths = np.diff(entries, append=len(table))
    stay, row = (np.repeat(states[kind], lengths) for kind in (STAY, MAP))
    total = (table[frames, stay] + anchors[frames // 2, row]).sum()
    total += table[entries[lengths > 0], states[ENTER, lengths > 0]].sum()
    times, pauses = (origin + entries[firsts] * STEP / FRAME_RATE).tolist(), np.flatnonzero(sounds == PAUSE)
    return [
        RoughWord(place, times[before + 1], times[after], after - before - 1)
        for place, (before, after) in zip(places, pairwise(pauses.tolist()), strict=True)
    ], float(total)


def _is_within_line(song: Song, place: int, following: int) -> bool:
    has_lines = len(song.words) <= LONGEST_LINES * len(song.line_starts)
    return has_lines and following == place + 1 and following not in song.line_starts


def _anchors(song: Song, places: Sequence[int], times: np.ndarray) -> Floats:
    """Return each time's gain for a pause between lines, for one within a line, and for each word.

    A recogniser cannot tell one copy of a word from another, so each gains wherever any of them was found.
    """
    spellings = list(map(plain, song.words))
    # For each spelling, the best score of the copies found at each time, and of those found near it.
    scores = defaultdict[str, Floats](lambda: np.zeros((2, len(times)), np.float32))
    for place, word in song.found.items():
        for row, reach in zip(scores[spellings[place]], (0, NEAR), strict=True):
            span = slice(*np.searchsorted(times, [word["start"] - reach, word["end"] + reach]))
            row[span] = np.maximum(row[span], word.get("score", 1.0))
    anchors = np.zeros((2 + len(places), len(times)), np.float32)
    anchors[1] = WITHIN_LINE
    for row, place in zip(anchors[2:], places, strict=True):
        row[:] = ANYWHERE + WHERE_FOUND * scores[spellings[place]][0]
        if known := [each for each in range(place - 1, place + 2) if each in song.found]:
            is_near = np.any([scores[spellings[each]][1] for each in known], axis=0)
            row[~is_near] += ELSEWHERE * max(song.found[each].get("score", 1.0) for each in known)
    return np.ascontiguousarray(STEP * anchors.T)
