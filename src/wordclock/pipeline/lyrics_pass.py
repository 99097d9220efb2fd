"""The third pass of `align`, which times a song anew.

A recogniser skips lines under loud music, and cannot tell one chorus from the next. One path through all of
the lyrics can. The recogniser then reads the words along that path, which is found again with its help.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from statistics import fmean
from typing import Any

import numpy as np

from wordclock.asr.passage import Line, Passage, word_times
from wordclock.backends.base import Floats
from wordclock.pipeline.base import Models, Route, Started
from wordclock.pipeline.word_scores import TimedText, fill_in_scores
from wordclock.timing.script.placing import Placement
from wordclock.timing.song.alignment import DOUBTED_SKIP_COST, SongAligner
from wordclock.timing.song.belonging import are_heard, have_room, were_found
from wordclock.timing.song.doubts import torn_echoes, unheard_notes
from wordclock.timing.song.priors import Lyrics, SongPath
from wordclock.timing.song.signs import is_sung
from wordclock.timing.song.sound import sound_of
from wordclock.timing.song.talk import Words, mended_talk
from wordclock.timing.song.windows import Reading, SungWindow, read, windows_of
from wordclock.timing.song.words import timed_passage
from wordclock.transcript import SAMPLE_RATE, Word, moved_word
from wordclock.vad.loudness import Loudness
from wordclock.vad.speech_track import SpeechTrack
from wordclock.windows.merge import middle

# The path can put a missing line on another voice. There its mean fit score was under 0.1, and else over 0.5.
SHORTEST_LINE, LEAST_SCORE = 5, 0.25  # words, and the score that so many doubtful ones need
NEAR = 1.0  # seconds from the lyrics' words, within which a recognized word is taken for one of them

Steps = Generator[tuple[Route, Sequence[Any]], list[Any], None]


def _encode(models: Models, windows: Sequence[SungWindow]) -> Started:
    sounds = [Loudness.of(window.samples).audible(window.samples) for window in windows]
    return Started(list(windows), models.recognizer.encode(sounds))


def _read(models: Models, started: Started) -> dict[SungWindow, Reading]:
    assert started.batch
    return dict(zip(started.inputs, read(models.recognizer, started.batch, started.inputs), strict=True))


def _call(models: Models, started: Started) -> dict[Callable[[Models], Any], Any]:
    return {task: task(models) for task in started.inputs}


READING = Route(_encode, _read)
WHOLE_SONG = Route(lambda models, tasks: Started(list(tasks), None), _call)


class LyricsPass:
    """Offers the tasks of each step once those of the step before are done, and then updates a placement."""

    def __init__(self, song: "Song", placement: Placement) -> None:
        self._steps, self.is_finished = song.steps(placement), False
        self._begin(next(self._steps))

    @property
    def groups_left(self) -> int:
        return len(self._tasks) - len(self._results)

    def next_task(self) -> tuple[Route, Any] | None:
        return (self._route, self._waiting.popleft()) if self._waiting else None

    def accept(self, task: Any, result: Any) -> None:
        self._results[task] = result
        if not self.groups_left:
            try:
                self._begin(self._steps.send([self._results[task] for task in self._tasks]))
            except StopIteration:
                self.is_finished = True

    def _begin(self, step: tuple[Route, Sequence[Any]]) -> None:
        self._route, self._tasks = step
        self._waiting, self._results = deque(self._tasks), dict[Any, Any]()


@dataclass(frozen=True, eq=False)
class Song:
    lyrics: Lyrics
    samples: Floats

    def steps(self, placement: Placement) -> Steps:
        [(aligner, path)] = yield WHOLE_SONG, [self._rough_path]
        is_known = were_found(self.lyrics)
        if not (path and (is_known or have_room(self.lyrics, path))):
            return
        readings = yield READING, list(windows_of(self.lyrics, path, self.samples))
        if is_known or are_heard(self.lyrics, readings):
            [words] = yield WHOLE_SONG, [partial(self._words, aligner, path, readings)]
            moved = [word for place, word in words.items() if word is not placement.found.get(place)]
            placement.found = words
            placement.claimed.update(_beside(placement.recognized, moved))

    def _rough_path(self, models: Models) -> tuple[SongAligner, SongPath]:
        backend = models.recognizer.backend
        aligner = SongAligner(self.lyrics, sound_of(backend, self.samples))
        with backend.waiting():
            return aligner, aligner.rough_path()

    def _words(self, aligner: SongAligner, path: SongPath, readings: list[Reading], models: Models) -> Words:
        path, words = self._timed(aligner, path, readings, models)
        if unsung := self._unsung(aligner, path, words):
            if not (path := {place: borders for place, borders in path.items() if place not in unsung}):
                return {}
            path, words = self._timed(aligner, path, readings, models)
        for place in chain(unheard_notes(self.lyrics, aligner.sound, path), torn_echoes(self.lyrics, path)):
            del words[place]
        clips = self.lyrics.options.clips
        words = {at: word for at, word in words.items() if any(a <= middle(word) <= b for a, b in clips)}
        return words if is_sung(self.lyrics, path) else mended_talk(self.lyrics.found, words)

    def _timed(
        self, aligner: SongAligner, path: SongPath, readings: list[Reading], models: Models
    ) -> tuple[SongPath, Words]:
        backend = models.recognizer.backend
        anchors = {place: anchor for reading in readings for place, anchor in reading.anchors.items()}
        with backend.waiting():
            path = aligner.anchored_path(path, anchors)
        seconds = len(self.samples) / SAMPLE_RATE
        passage = timed_passage(backend, self.lyrics, aligner.sound, seconds, path, anchors)
        texts = [text for reading in readings if (text := self._text(passage, list(path), reading))]
        fill_in_scores(models.vad, texts)
        words = dict(zip(path, passage.words, strict=True))
        for word, scored in zip(passage.words, chain(*(text.passage.words for text in texts)), strict=True):
            word["probability"], word["score"] = scored["probability"], scored["score"]
        if self.lyrics.options.aligner == "classic":
            for place, classic in chain(*(reading.words.items() for reading in readings)):
                if place in words:
                    words[place].update({"start": classic["start"], "end": classic["end"]})
        return path, words

    def _text(self, passage: Passage, places: list[int], reading: Reading) -> TimedText | None:
        """Return the words of one reading as a window of their own, which is what the fit score knows."""
        assert passage.evidence is not None
        if not (rows := [row for row, place in enumerate(places) if place in reading.words]):
            return None
        words = passage.words[rows[0] : rows[-1] + 1]
        start, end = max(words[0]["start"] - NEAR, 0.0), words[-1]["end"] + NEAR
        line = Line([], 0.0, 0.0, [moved_word(word, -start) for word in words])
        for word, row in zip(line.words, rows, strict=True):
            word["probability"] = reading.words[places[row]]["probability"]
        samples = self.samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        own = replace(passage, lines=[line], evidence=passage.evidence[rows])
        return TimedText(own, SpeechTrack(samples, Loudness.of(samples)), reading.language_id, True)

    def _unsung(self, aligner: SongAligner, path: SongPath, words: Words) -> set[int]:
        """Return the lines that nothing found, that fit badly, and that the path can mostly do without."""
        groups = groupby(words, lambda place: place in self.lyrics.trust or self.lyrics.is_wordless[place])
        runs = [list(run) for is_known, run in groups if not is_known]
        lines = [run for run in runs if len(run) >= SHORTEST_LINE]
        poor = [line for line in lines if fmean(words[place]["score"] for place in line) < LEAST_SCORE]
        needed = aligner.free_path(path, DOUBTED_SKIP_COST) if poor else path
        spare = ([place for place in line if place not in needed] for line in poor)
        return set(chain(*(own for own, line in zip(spare, poor, strict=True) if 2 * len(own) > len(line))))


def _beside(recognized: Sequence[Word], words: Sequence[Word]) -> list[int]:
    """Return which of the recognized words lie at or beside any of the others."""
    (starts, ends), times = word_times(words), np.array(list(map(middle, recognized)))[:, None]
    return np.flatnonzero(((starts - NEAR < times) & (times < ends + NEAR)).any(axis=1)).tolist()
