"""The recogniser reads a song's words window by window, which anchors each of their sounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wordclock.asr.base import Encoded, LanguageId, Recognizer
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats, passes
from wordclock.text.repeats import find_repeats
from wordclock.timing.aligners import with_classic_times
from wordclock.timing.forced.aligner import FEWEST_COPIES
from wordclock.timing.forced.g2p import pronounce
from wordclock.timing.script.scoring import word_scores
from wordclock.timing.song.alignment import Anchor
from wordclock.timing.song.priors import RATE, Lyrics, SongPath, by_word
from wordclock.transcript import SAMPLE_RATE, Word, moved_word

# These seconds are round values from benchmarks/made_songs.py.
LONGEST_WINDOW, MARGIN = 24.0, 2.5
CLEAR_PAUSE = 0.6  # a longer one is no better a place to cut


@dataclass(frozen=True, eq=False)
class SungWindow:
    lyrics: Lyrics
    places: list[int]  # in the script
    first: int  # step
    samples: Floats


class Reading(NamedTuple):
    words: dict[int, Word]  # with their probabilities, and the classic aligner's times if those are wanted
    anchors: dict[int, Anchor]
    language_id: LanguageId


def windows_of(lyrics: Lyrics, path: SongPath, samples: Floats) -> Iterator[SungWindow]:
    """Cut the song at long pauses."""
    rest, earliest = [(own[0] / RATE, own[-1] / RATE, place) for place, own in path.items()], 0.0
    while rest:
        start = max(rest[0][0] - MARGIN, earliest)
        count = fitting = max(sum(end <= start + LONGEST_WINDOW for _, end, _ in rest), 1)
        if fitting < len(rest):
            pauses = [min(after[0] - word[1], CLEAR_PAUSE) for word, after in pairwise(rest[: fitting + 1])]
            count = 1 + int(np.argmax(pauses + 0.3 * np.arange(fitting) / fitting))
        own, rest = rest[:count], rest[count:]
        middle = (own[-1][1] + rest[0][0]) / 2 if rest else np.inf
        earliest = min(own[-1][1] + MARGIN, middle, start + LONGEST_WINDOW + MARGIN)
        first = int(start * RATE)
        sound = samples[round(first / RATE * SAMPLE_RATE) : round(earliest * SAMPLE_RATE)]
        yield SungWindow(lyrics, [place for *_, place in own], first, sound)


def read(recognizer: Recognizer, batch: Encoded, windows: Sequence[SungWindow]) -> list[Reading]:
    passages = [
        _passage(recognizer, window, slot, batch.seconds[slot]) for slot, window in enumerate(windows)
    ]
    for passage, scores in zip(passages, word_scores(recognizer, batch, passages), strict=True):
        for word, score in zip(passage.words, scores, strict=True):
            word["probability"] = score.probability
    anchors = []
    for some in passes(passages, recognizer.backend.pass_size):
        sounds, pronunciations = zip(*(pronounce(passage, 0) for passage in some), strict=True)
        maps = recognizer.backend.host(recognizer.anchors(batch, some, pronunciations))
        for passage, own, gains in zip(some, sounds, maps, strict=True):
            gains = gains[: max(round(batch.seconds[passage.slot] * RATE), 1)].T
            anchors.append(_anchors(windows[passage.slot], [gains[part] for part, _ in by_word(own)]))
    words = [
        {
            place: moved_word(word, window.first / RATE)
            for place, word in zip(window.places, own.words, strict=True)
        }
        for window, own in zip(windows, with_classic_times(recognizer, batch, passages), strict=True)
    ]
    return list(map(Reading, words, anchors, recognizer.identify_languages(batch, 0)))


def _passage(recognizer: Recognizer, window: SungWindow, slot: int, seconds: float) -> Passage:
    passage = window.lyrics.passage(window.places)
    return replace(passage, slot=slot, lines=[Line.of(passage.words, 0.0, seconds, recognizer.tokenize)])


def _anchors(window: SungWindow, gains: list[Floats]) -> dict[int, Anchor]:
    """A recogniser loses count among the copies of a phrase, so they share half of their anchors."""
    lyrics = window.lyrics
    fits = [len(own) == len(lyrics.sounds[place]) for place, own in zip(window.places, gains, strict=True)]
    for repeat in find_repeats([lyrics.spellings[place] for place in window.places], FEWEST_COPIES):
        for first in range(repeat.first, repeat.first + repeat.period):
            copies = slice(first, repeat.stop, repeat.period)
            if len({len(own) for own in gains[copies]}) == 1:
                gains[copies] = list((gains[copies] + np.max(gains[copies], axis=0)) / 2)
    return {
        place: Anchor(window.first, own.copy())
        for place, own, fit in zip(window.places, gains, fits, strict=True)
        if fit
    }
