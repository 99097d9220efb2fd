"""Gives a word the faint sound beside a pause that the acoustic model took for none."""

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.timing.forced.phones import IS_CONSONANT, NEAREST_PHONE, PAUSE, PHONES, SONORANTS, UNKNOWN
from wordclock.vad.flags import Flags, runs
from wordclock.vad.loudness import SHORTEST_PAUSE

# These are round values from broad optima over the cases of benchmarks/timing.py.
SPEECH_IN_SCRAP = 0.7  # the least mean probability
ABOVE_BACKGROUND = 6  # decibels over the louder quarter of the frames without speech
REACH = 30  # frames by which an edge may move
FADED = 18  # decibels under the peak of a word's last syllable; at 25, a room's echo counts as the word
LAST_SYLLABLE = 40  # frames
OTHER_SPEECH = 0.9  # the mean probability from which a pause opens with something else, such as a filler
SKIPPED_VOWEL, SKIPPED_CONSONANT = 2, 3  # frames; a path gives a sound at least 2, even if it cannot find it
FAINTEST_HISS = 25  # decibels under the word's peak in the treble
VOICELESS = 12  # decibels under its peak in the bass
LONGEST_CLOSURE = 16  # frames between the rest of a word and its burst or hiss


def _is_one_of(phones: set[str]) -> Flags:
    return np.array([phone < UNKNOWN and PHONES[phone] in phones for phone in NEAREST_PHONE])


_HISSES = {"f", "s", "ʃ", "z", "ʒ", "x", "θ", "tʃ", "ts", "ɕ"}
_IS_SONORANT = _is_one_of(SONORANTS)
# As a word's first sound and as its last. What lies before a first stop is a breath or a click.
_IS_NOISY = np.stack([_is_one_of(_HISSES), _is_one_of({*_HISSES, "p", "t", "k", "b", "d", "ɡ"})], axis=1)


def with_scraps(places: Floats, speech: Floats) -> Floats:
    """Give each word the speech between it and the next, if that is too short to be anything else."""
    ends, starts = places[:-1, 1], places[1:, 0]
    for gap in np.flatnonzero((starts - ends > 1) & (starts - ends < SHORTEST_PAUSE)).tolist():
        own = speech[int(ends[gap]) + 1 : int(starts[gap]) + 1]
        if own.sum() > SPEECH_IN_SCRAP * len(own):
            ends[gap] = starts[gap]
    return places


def with_faint_sounds(places: Floats, sounds: Ints, entries: Ints, speech: Floats, levels: Floats) -> Floats:
    """Move the edges beside pauses out over a fading vowel, a hiss or a stop's burst.

    `places` has each word's start and end in frames, and `entries` each sound's first frame. `levels` has the
    decibels of the bass and the treble: (2, frames).
    """
    quiet = np.sort(levels[:, speech < 0.5])
    if not quiet.size:
        return places
    audible = quiet[:, quiet.shape[1] * 3 // 4] + ABOVE_BACKGROUND
    pauses = np.flatnonzero(sounds == PAUSE)
    outer = np.stack([pauses[:-1] + 1, pauses[1:] - 1], axis=1)
    kinds, lengths = sounds[outer], np.diff(entries)[outer]
    gaps = np.diff(places.ravel(), prepend=0, append=len(speech) - 1)[::2]
    is_free = np.stack([gaps[:-1], gaps[1:]], axis=1) >= SHORTEST_PAUSE
    for word in np.flatnonzero(is_free[:, 1] & _IS_SONORANT[kinds[:, 1]]).tolist():
        beyond = _beyond(places, word, 1, len(speech))
        is_skipped = not IS_CONSONANT[kinds[word, 1]] and lengths[word, 1] <= SKIPPED_VOWEL
        if is_skipped or speech[beyond[:SHORTEST_PAUSE]].mean() < OTHER_SPEECH:
            peak = levels[0, _within(places[word])][-LAST_SYLLABLE:].max()
            if count := np.append(levels[0, beyond] > max(peak - FADED, audible[0]), False).argmin():
                places[word, 1] = beyond[count - 1] + 0.5
    for word, side in np.argwhere(
        is_free & _IS_NOISY[kinds, [0, 1]] & (lengths <= SKIPPED_CONSONANT)
    ).tolist():
        beyond, peaks = _beyond(places, word, side, len(speech)), levels[:, _within(places[word])].max(axis=1)
        if length := _frames_to_end_of_noise(levels[:, beyond], peaks, audible[1]):
            places[word, side] = beyond[length - 1] + side - 0.5
    return places


def _within(edges: Floats) -> slice:
    return slice(max(int(edges[0]), 0), int(edges[1]) + 1)


def _beyond(places: Floats, word: int, side: int, frames: int) -> Ints:
    """Return the frames of the pause at a word's start (side 0) or end (side 1), the nearest first."""
    if side:
        limit = places[word + 1, 0] if word + 1 < len(places) else frames
        return np.arange(int(places[word, 1]) + 1, int(limit))[:REACH]
    return np.arange(int(places[word, 0]), int(places[word - 1, 1]) + 1 if word else -1, -1)[:REACH]


def _frames_to_end_of_noise(levels: Floats, peaks: Floats, audible: float) -> int:
    """Return how far into a pause's `levels` the first voiceless noise reaches, or 0 if none is near."""
    for first, stop in runs(levels[1] > max(peaks[1] - FAINTEST_HISS, audible)).tolist():
        is_voiceless = levels[0, first:stop].mean() < peaks[0] - VOICELESS
        if first < LONGEST_CLOSURE and stop > SKIPPED_CONSONANT and is_voiceless:
            return stop
    return 0
