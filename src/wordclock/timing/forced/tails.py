"""Gives a word the end of its last sound, where the path left it too early."""

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.phones import IS_CONSONANT, IS_SONORANT, PAUSE
from wordclock.vad.loudness import SHORTEST_PAUSE

# These are round values from broad optima over the cases of benchmarks/timing.py.
SPEECH_IN_SCRAP = 0.7  # the least mean probability
FADED = 18  # decibels under the peak of a word's last syllable; at 25, a room's echo counts as the word
LAST_SYLLABLE, LONGEST_FADE = 40, 30  # frames
ABOVE_BACKGROUND = 6  # decibels over the louder quarter of the frames without speech
OTHER_SPEECH = 0.9  # the mean probability from which a pause opens with something else, such as a filler
SKIPPED = 2  # frames, the fewest that a path gives a sound; the speech after such a vowel is the vowel


def with_scraps(places: Floats, speech: Floats) -> Floats:
    """Give each word the speech between it and the next, if that is too short to be anything else."""
    ends, starts = places[:-1, 1], places[1:, 0]
    for gap in np.flatnonzero((starts - ends > 1) & (starts - ends < SHORTEST_PAUSE)).tolist():
        own = speech[int(ends[gap]) + 1 : int(starts[gap]) + 1]
        if own.sum() > SPEECH_IN_SCRAP * len(own):
            ends[gap] = starts[gap]
    return places


def with_fading_ends(places: Floats, sounds: Ints, entries: Ints, speech: Floats, voice: Floats) -> Floats:
    """Let a vowel or nasal before a pause last until it has faded. The network takes a low murmur for none.

    `places` has each word's start and end in frames, `entries` each sound's first frame, and `voice` each
    frame's level in decibels.
    """
    limits, is_pause = np.append(places[1:, 0], len(speech)), speech < 0.5
    lasts = np.flatnonzero(sounds[1:] == PAUSE)
    may_fade = IS_SONORANT[sounds[lasts]] & (limits - places[:, 1] >= SHORTEST_PAUSE)
    if not (may_fade.any() and is_pause.any()):
        return places
    is_skipped = ~IS_CONSONANT[sounds[lasts]] & (np.diff(entries)[lasts] <= SKIPPED)
    quiet = np.sort(voice[is_pause])
    audible = quiet[len(quiet) * 3 // 4] + ABOVE_BACKGROUND
    for word in np.flatnonzero(may_fade).tolist():
        start, first = int(places[word, 0]), max(int(places[word, 1]), 0) + 1
        peak = voice[max(min(start, first - 1), first - LAST_SYLLABLE, 0) : first].max()
        is_heard = voice[first : min(first + LONGEST_FADE, int(limits[word]))] > max(peak - FADED, audible)
        length = np.append(is_heard, False).argmin()
        if length and (is_skipped[word] or speech[first : first + SHORTEST_PAUSE].mean() < OTHER_SPEECH):
            places[word, 1] = first + length - 0.5
    return places
