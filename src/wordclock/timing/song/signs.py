"""Whether a recording is a song, from what transcribing it has shown."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from wordclock.backends.base import Floats
from wordclock.timing.forced.phones import IS_CONSONANT
from wordclock.timing.script.matching import Script
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.wording import plain, spoken_length
from wordclock.timing.song.priors import RATE, Lyrics, SongPath
from wordclock.transcript import Span, Word
from wordclock.vad.flags import Flags
from wordclock.vad.loudness import frame_at
from wordclock.windows.plan import Clip

SHORTEST_SONG = 0.1  # seconds
LONGEST_SONG, MOST_WORDS = 600, 1200  # seconds and words: the path takes 10 bytes for each step and word
# Each lies between the speech and the songs of benchmarks/timing.py.
MOST_CLARITY = 0.55
LOUD_MUSIC_DB, SOFT_MUSIC_DB = 10, 20  # by which a song's pauses are quieter than its voice, at most
SLOW, LEISURELY = 0.15, 0.1  # seconds a letter, which only singers take, and which few talkers do
HELD = 0.22  # seconds that a quarter of the vowels last: up to 0.16 in talk, and more in made songs
PHRASE, REPEATED = 4, 0.25  # words, and the share of such phrases that have come before in a chorus


class SongSigns:
    """A song is slow, or it is an unclear voice over loud music. Over soft music it needs two signs."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._paces: list[float] = []
        self._clarities: list[float] = []
        self._in_words: list[Floats] = []  # levels in decibels
        self._in_pauses: list[Floats] = []

    def add(self, clip: Clip, words: Sequence[Word], untranscribed: Sequence[Span], clarity: float) -> None:
        self._paces += ((word["end"] - word["start"]) / spoken_length(word["word"]) for word in words)
        self._clarities += [clarity] * len(words)
        levels, in_words = clip.loudness.levels[0], _frames_in(clip, words)
        self._in_words.append(levels[in_words])
        self._in_pauses.append(levels[~in_words & ~_frames_in(clip, untranscribed)])

    @property
    def may_be_song(self) -> bool:
        """Talk in loud noise passes too. It also gains from a path through the whole text."""
        if not self._paces:  # a recogniser can make nothing of a whole song
            return True
        if (pace := median(self._paces)) > SLOW:
            return True
        is_unclear = median(self._clarities) < MOST_CLARITY
        if is_unclear + (pace > LEISURELY) + _has_choruses(list(map(plain, self._script.words))) >= 2:
            return self._has_music(SOFT_MUSIC_DB)
        return is_unclear and self._has_music(LOUD_MUSIC_DB)

    def _has_music(self, decibels: float) -> bool:
        voice, pauses = map(np.concatenate, (self._in_words, self._in_pauses))
        return bool(len(voice) and len(pauses) and np.median(voice) - np.median(pauses) < decibels)


def may_be_lyrics(placement: Placement, seconds: float) -> bool:
    return SHORTEST_SONG <= seconds <= LONGEST_SONG and 0 < len(placement.script.words) <= MOST_WORDS


def is_sung(lyrics: Lyrics, path: SongPath) -> bool:
    """Tell a song from talk by its held vowels or its choruses. Music says nothing, since talk has it too."""
    vowels = [np.diff(borders[::2])[~IS_CONSONANT[lyrics.sounds[place]]] for place, borders in path.items()]
    steps = np.concatenate(vowels)
    is_held = 4 * np.count_nonzero(steps >= HELD * RATE) > len(steps)
    return bool(is_held) or _has_choruses([lyrics.spellings[place] for place in path])


def _has_choruses(words: Sequence[str]) -> bool:
    phrases = [tuple(words[first : first + PHRASE]) for first in range(len(words) - PHRASE + 1)]
    return len(set(phrases)) < (1 - REPEATED) * len(phrases)


def _frames_in(clip: Clip, spans: Sequence[Word] | Sequence[Span]) -> Flags:
    flags = np.zeros(clip.loudness.frames, bool)
    for span in spans:
        flags[frame_at(span["start"] - clip.start) : frame_at(span["end"] - clip.start)] = True
    return flags
