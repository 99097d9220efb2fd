"""Words that the path has to put somewhere, though the sound does not say where. They get no times."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np

from wordclock.timing.forced.aligner import FEWEST_COPIES
from wordclock.timing.song.alignment import FAINT_VOICE
from wordclock.timing.song.priors import RATE, Lyrics, SongPath
from wordclock.timing.song.sound import SongSound
from wordclock.windows.merge import middle

BREATH = 0.5  # seconds of pause that part a wordless line
TEAR = 3.0  # seconds by which the pauses of an echo may differ; in benchmarks/made_songs.py, up to 2.1


def unheard_notes(lyrics: Lyrics, sound: SongSound, path: SongPath) -> Iterator[int]:
    """Yield the wordless phrases whose voice is so faint that any instrument could pass for it."""
    notes = [place for place in path if lyrics.is_wordless[place]]
    for phrase in np.split(notes, 1 + np.flatnonzero(_pauses(path, notes) > BREATH)) if notes else ():
        if sound.held_voice[path[phrase[0]][0] : path[phrase[-1]][-1]].mean() < FAINT_VOICE:
            yield from phrase.tolist()


def torn_echoes(lyrics: Lyrics, path: SongPath) -> Iterator[int]:
    """Yield the runs of one word that lost their beat. Some copies are too faint, and nothing says which."""
    for _, group in groupby(path, lyrics.spellings.__getitem__):
        run = list(group)
        if len(run) >= FEWEST_COPIES and not lyrics.is_wordless[run[0]]:
            pauses = _pauses(path, run)[[not lyrics.script.breaks[place] for place in run[1:]]]
            if len(pauses) and np.ptp(pauses) > TEAR and not _were_found_there(lyrics, path, run):
                yield from run


def _were_found_there(lyrics: Lyrics, path: SongPath, places: list[int]) -> bool:
    words = ((lyrics.found.get(place), path[place] / RATE) for place in places)
    return all(word and borders[0] < middle(word) < borders[-1] for word, borders in words)


def _pauses(path: SongPath, places: list[int]) -> np.ndarray:
    return np.array([path[after][0] - path[place][-1] for place, after in pairwise(places)]) / RATE
