"""Whether lyrics are this song's. Any lyrics get a path, and a recogniser can miss the right ones."""

from collections.abc import Sequence
from statistics import fmean

from wordclock.timing.song.priors import Lyrics, SongPath
from wordclock.timing.song.windows import Reading

FEWEST_FOUND = 0.25  # of the words, which settles it
FEWEST_WORDS, LEAST_ON_PATH = 20, 0.75  # with which the recogniser's reading can settle it instead
# On the songs of benchmarks/timing.py, another song's words had at most 0.13, and their own 0.29 or more
# with base and turbo.
LEAST_PROBABILITY = 0.2


def were_found(lyrics: Lyrics) -> bool:
    return len(lyrics.found) >= FEWEST_FOUND * len(lyrics.spellings)


def have_room(lyrics: Lyrics, path: SongPath) -> bool:
    return len(path) >= max(FEWEST_WORDS, LEAST_ON_PATH * len(lyrics.spellings))


def are_heard(lyrics: Lyrics, readings: Sequence[Reading]) -> bool:
    """A word counts once in a window, since a recogniser expects a repeat whatever the sound."""
    firsts = ({lyrics.spellings[at]: word for at, word in reversed(own.words.items())} for own in readings)
    return fmean(word["probability"] for own in firsts for word in own.values()) >= LEAST_PROBABILITY
