"""Whether a recording is a song, from what transcribing it has shown."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from wordclock.backends.base import Floats
from wordclock.timing.script.wording import spoken_length
from wordclock.transcript import Span, Word
from wordclock.vad.flags import Flags
from wordclock.vad.loudness import frame_at
from wordclock.windows.plan import Clip

# Each lies between the speech and the songs of benchmarks/timing.py.
MOST_CLARITY = 0.55
LOUD_MUSIC_DB = 10  # a song's pauses are no quieter than this, beside its voice
SLOW = 0.15  # seconds a letter, which only singers take


class SongSigns:
    """A song is slow, or it is an unclear voice over loud music."""

    def __init__(self) -> None:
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
    def is_song(self) -> bool:
        if not self._paces:
            return False
        return median(self._paces) > SLOW or (median(self._clarities) < MOST_CLARITY and self._has_music())

    def _has_music(self) -> bool:
        voice, pauses = map(np.concatenate, (self._in_words, self._in_pauses))
        return bool(len(voice) and len(pauses) and np.median(voice) - np.median(pauses) < LOUD_MUSIC_DB)


def _frames_in(clip: Clip, spans: Sequence[Word] | Sequence[Span]) -> Flags:
    flags = np.zeros(clip.loudness.frames, bool)
    for span in spans:
        flags[frame_at(span["start"] - clip.start) : frame_at(span["end"] - clip.start)] = True
    return flags
