"""The third pass of `align`, which times a song anew.

A recogniser skips lines under loud music, and cannot tell one chorus from the next. One path through all of
the lyrics can. It is rough, so it only says which words each window holds, and those are then timed as song.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from wordclock.backends.base import Backend
from wordclock.timing.script.gaps import Excerpt, GapGroup, Gaps, Walk
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.song_path import RoughWord, Song, sung_words
from wordclock.transcript import SAMPLE_RATE, Transcript

LONGEST_SONG, MOST_WORDS = 600, 1200  # seconds and words: the path takes a byte for each step and state
FEWEST_FOUND = 0.25  # of the words; with fewer, the lyrics may be another song's
# The path can put a missing line on another voice. There its mean fit score was under 0.1, and else over 0.5.
SHORTEST_LINE, LEAST_SCORE = 5, 0.25  # words, and the score that so many doubtful ones need
# These seconds are round values from benchmarks/made_songs.py.
LONGEST_WINDOW, MARGIN = 24.0, 2.5
CLEAR_PAUSE = 0.6  # a longer one is no better a place to cut


class LyricWindow(NamedTuple):
    start: float
    end: float
    places: range  # in the script
    vague: list[int]  # those of them that get no times
    doubtful: list[int]  # those that need a good fit score


def may_be_lyrics(placement: Placement, seconds: float) -> bool:
    """Return whether all is as short as a song, and enough words were found to hold a path in place."""
    count = len(placement.script.words)
    return seconds <= LONGEST_SONG and 0 < count <= min(MOST_WORDS, len(placement.found) / FEWEST_FOUND)


def lyric_windows(backend: Backend, song: Song) -> list[LyricWindow]:
    """Return windows that hold all of the words that are sung."""
    return list(_windows(sung_words(backend, song), len(song.samples) / SAMPLE_RATE))


class LyricGaps(Gaps):
    """The windows of a song, each as a gap whose words are surely said. Words in none lose their times."""

    def __init__(self, placement: Placement, transcript: Transcript, windows: Sequence[LyricWindow]) -> None:
        super().__init__(placement, transcript)
        self._windows = {window.start: window for window in windows}
        for place in placement.found.keys() - {place for window in windows for place in window.places}:
            del placement.found[place]

    def groups(self) -> list[GapGroup]:
        return [GapGroup(start, end) for start, end, *_ in self._windows.values()]

    def walk(self, group: GapGroup) -> Walk:
        start, end, places, vague, doubtful = self._windows[group.start]
        inside, language = self._recognized_in(start, end), self.transcript["language"]
        excerpt = Excerpt(
            start, end, (start, end), [], inside, [], language, places,
            is_last=True, is_sure=True, reach=1, is_sung=True,
        )  # fmt: skip
        timed = self.placement.found
        runs = [list(run) for is_doubtful, run in groupby(places, doubtful.__contains__) if is_doubtful]
        if found := (yield excerpt):
            self._place(found, excerpt)
            for run in runs:
                if len(run) >= SHORTEST_LINE and fmean(timed[place]["score"] for place in run) < LEAST_SCORE:
                    vague = vague + run
        for place in vague:
            timed.pop(place, None)


def _windows(words: list[RoughWord], seconds: float) -> Iterator[LyricWindow]:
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
        vague = [word.place for word in words[:count] if word.is_vague]
        doubtful = [word.place for word in words[:count] if word.is_doubtful]
        yield LyricWindow(start, earliest, range(words[0].place, last.place + 1), vague, doubtful)
        words = rest
