"""The last resort for a song whose lines were not all found: forced alignment of the whole recording.

A recogniser skips lines under loud music, and cannot tell one chorus from the next. One path through all of
the lyrics can. It is rough, so it only says which words each window holds, and those are then timed anew.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Backend, Floats, Ints
from wordclock.media.mel import FRAME_RATE, HOP, log_mel, power_spectrum
from wordclock.timing.forced.acoustic_model import BANDS, STRIDE, acoustic_model
from wordclock.timing.forced.g2p import said_characters, sounds_of
from wordclock.timing.forced.lattice import score_table, states_of
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import shipped_ops
from wordclock.timing.forced.viterbi import MAP, best_paths
from wordclock.timing.script.gaps import Excerpt, GapGroup, Gaps, Walk
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.wording import plain
from wordclock.transcript import Transcript, Word

LONGEST_SONG, MOST_WORDS = 600, 1200  # seconds and words: the path takes a byte for each frame and state
SHORTEST_LINE = 5  # different words
FEWEST_FOUND = 0.25  # of the words; with fewer, the lyrics may be another song's
# The rest are round values from the songs of benchmarks/timing.py, with tiny and base.
MOST_CLARITY, SUNG_CLARITY = 0.55, 0.45  # of a song, and that at which its phones are weighed
LOUD_MUSIC_DB = 10  # a song's pauses are no quieter than this, beside its voice
ANYWHERE, WHERE_FOUND = 0.5, 1.0  # what a word gains in each frame, in place of a recogniser's attention
LEAST_VOICE, FEWEST_FRAMES = 0.5, 5  # a sung line's mean speech probability, and its frames for each sound
LEAST_SCORE = 0.25  # the mean fit score that such a line needs once it is timed
LONGEST_WINDOW, MARGIN = 24.0, 1.0  # seconds
CLEAR_PAUSE = 0.6  # seconds; a longer one is no better a place to cut


@dataclass(frozen=True, eq=False)
class Song:
    samples: Floats
    language: str
    words: Sequence[str]
    found: dict[int, Word]


class LyricWindow(NamedTuple):
    start: float
    end: float
    places: range  # in the script


class _Rough(NamedTuple):
    place: int
    start: float
    end: float
    sounds: int


def may_lack_lyrics(placement: Placement, seconds: float) -> bool:
    """Return whether the recording is as short as a song, and a whole line of the script is missing."""
    words, found = placement.script.words, placement.found
    if seconds > LONGEST_SONG or not FEWEST_FOUND * len(words) <= len(found) < len(words) <= MOST_WORDS:
        return False
    return any(_is_line(words, run) for run in _missing_runs(range(len(words)), found))


def lyric_windows(backend: Backend, song: Song) -> list[LyricWindow]:
    """Return windows that hold all sung words, or none if it is no song or the missing lines are not sung."""
    if (heard := _table_and_voice(backend, song.samples)) is None:
        return []
    (table, voice), runs = heard, _missing_runs(range(len(song.words)), song.found)
    # Echoes and wordless lines are often too faint to hear, and would be crammed in anywhere.
    tried = [run for run in runs if len(run) == 1 or len({plain(song.words[at]) for at in run}) > 2]
    rough = _rough_times(song, tried, table)
    sung = [run for run in tried if _is_sung([rough[place] for place in run], voice)]
    if not any(_is_line(song.words, run) for run in sung):
        return []
    if len(sung) < len(tried):
        rough = _rough_times(song, sung, table)
    return list(_windows(list(rough.values()), len(voice) / FRAME_RATE))


class LyricGaps(Gaps):
    """The windows of a song, each as a gap whose words are surely said."""

    def __init__(self, placement: Placement, transcript: Transcript, windows: Sequence[LyricWindow]) -> None:
        super().__init__(placement, transcript)
        self._windows = {window.start: window for window in windows}

    def groups(self) -> list[GapGroup]:
        return [GapGroup(start, end) for start, end, _ in self._windows.values()]

    def walk(self, group: GapGroup) -> Walk:
        start, end, places = self._windows[group.start]
        inside, language = self._recognized_in(start, end), self.transcript["language"]
        excerpt = Excerpt(start, end, (start, end), [], inside, [], language, places, True, True, 1)
        if found := (yield excerpt):
            timed = self.placement.found
            lines = [
                run for run in _missing_runs(places, timed) if _is_line(self.placement.script.words, run)
            ]
            self._place(found, excerpt)
            for line in lines:
                if fmean(timed[place]["score"] for place in line) < LEAST_SCORE:
                    for place in line:
                        del timed[place]


def _missing_runs(places: range, found: dict[int, Word]) -> list[list[int]]:
    return [list(run) for is_found, run in groupby(places, found.__contains__) if not is_found]


def _is_line(words: Sequence[str], run: list[int]) -> bool:
    return len({plain(words[place]) for place in run}) >= SHORTEST_LINE


def _table_and_voice(backend: Backend, samples: Floats) -> tuple[Floats, Floats] | None:
    """Return the path's scores and the speech probabilities, or None unless it is a voice over loud music."""
    frames = len(samples) // (HOP * STRIDE) * STRIDE
    if frames < FRAME_RATE:
        return None
    samples = samples[: frames * HOP]
    mel = log_mel(backend, power_spectrum(backend, backend.array(samples[None])), BANDS)
    emissions = acoustic_model(shipped_ops(backend), backend.xp, mel + 1 - backend.xp.amax(mel))
    halves = backend.softmax(emissions.halves)
    probabilities = backend.host(halves[0])
    voice, power = 1 - probabilities[:, PAUSE], np.square(samples).reshape(frames, HOP).mean(axis=1)
    clarity, is_voiced = probabilities[:, 1:].max(axis=1).sum() / (voice.sum() + 1), voice > 0.5
    if clarity > MOST_CLARITY or is_voiced.all() or not is_voiced.any():
        return None
    if np.median(power[~is_voiced]) < np.median(power[is_voiced]) * 10 ** (-LOUD_MUSIC_DB / 10):
        return None
    return backend.host(score_table(backend, halves, emissions.borders, np.array([SUNG_CLARITY]))[0]), voice


def _rough_times(song: Song, runs: list[list[int]], table: Floats) -> dict[int, _Rough]:
    """Align the words that were found together with these runs of missing ones."""
    places = sorted([*song.found, *(place for run in runs for place in run)])
    own = (sounds_of(said_characters(song.words[place]) or "_", song.language)[0] for place in places)
    sounds = np.array([PAUSE, *(sound for word in own for sound in (*word, PAUSE))])
    anchors = np.full((len(table) // 2, 1 + len(places)), ANYWHERE, np.float32)
    anchors[:, 0] = 0
    for column, word in enumerate(map(song.found.get, places), 1):
        if word:
            first, stop = (round(word[edge] * FRAME_RATE / 2) for edge in ("start", "end"))
            anchors[first:stop, column] += WHERE_FOUND * word.get("score", 1.0)
    entries, pauses = _entries(table, anchors, sounds), np.flatnonzero(sounds == PAUSE)
    times = (entries / FRAME_RATE).tolist()
    return {
        place: _Rough(place, times[before + 1], times[after], after - before - 1)
        for place, (before, after) in zip(places, pairwise(pauses.tolist()), strict=True)
    }


def _is_sung(words: list[_Rough], voice: Floats) -> bool:
    """Words that nobody sings lie in an interlude, or are crammed in between the others."""
    under = np.concatenate([voice[round(w.start * FRAME_RATE) : round(w.end * FRAME_RATE)] for w in words])
    return len(under) >= FEWEST_FRAMES * sum(word.sounds for word in words) and under.mean() > LEAST_VOICE


def _entries(table: Floats, anchors: Floats, sounds: Ints) -> Ints:
    """Return each sound's first frame. The anchors have a column for pauses, and one for each word."""
    states = states_of(sounds, len(table))
    if states.shape[1] > len(table):
        return np.zeros(len(sounds), np.int64)
    firsts = np.flatnonzero(np.diff(states[MAP], prepend=-1))
    states[MAP] = np.where(sounds == PAUSE, 0, np.cumsum(sounds == PAUSE))[states[MAP]]
    return best_paths(table[None], anchors[None], states[None], [states.shape[1]], [len(table)])[0, firsts]


def _windows(words: list[_Rough], seconds: float) -> Iterator[LyricWindow]:
    """Cut at long pauses, and wherever words of the script are left out."""
    earliest = 0.0
    while words:
        start = max(words[0].start - MARGIN, earliest)
        count = sum(word.place - words[0].place == index for index, word in enumerate(words))
        fitting = bisect_right(words, start + LONGEST_WINDOW, hi=count, key=lambda word: word.end)
        if fitting < count:
            pauses = {n: min(words[n].start - words[n - 1].end, CLEAR_PAUSE) for n in range(1, fitting + 1)}
            count = max(pauses, key=lambda n: pauses[n] + 0.3 * n / fitting, default=1)
        last, rest = words[count - 1], words[count:]
        middle = (last.end + rest[0].start) / 2 if rest else seconds
        earliest = min(last.end + MARGIN, middle, start + LONGEST_WINDOW + MARGIN)
        yield LyricWindow(start, earliest, range(words[0].place, last.place + 1))
        words = rest
