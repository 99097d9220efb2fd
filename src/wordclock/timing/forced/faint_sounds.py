"""Gives a word the faint sound beside a pause that the acoustic model took for none."""

import numpy as np

from wordclock.backends.base import Floats, Ints
from wordclock.backends.numba_internals import cached
from wordclock.timing.forced.phones import IS_CONSONANT, NEAREST_PHONE, PAUSE, PHONES, SONORANTS, UNKNOWN
from wordclock.vad.flags import Flags
from wordclock.vad.loudness import SHORTEST_PAUSE
from wordclock.vad.ranks import ranked, without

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
_IS_SONORANT, _IS_HISS = _is_one_of(SONORANTS), _is_one_of(_HISSES)
# A stop counts only at a word's end. What lies before a first one is a breath or a click.
_IS_NOISY = _is_one_of({*_HISSES, "p", "t", "k", "b", "d", "ɡ"})


@cached
def with_scraps(places: Floats, speech: Floats) -> Floats:
    """Give each word the speech between it and the next, if that is too short to be anything else."""
    for word in range(len(places) - 1):
        end, start = places[word, 1], places[word + 1, 0]
        own = speech[int(end) + 1 : int(start) + 1]
        if 1 < start - end < SHORTEST_PAUSE and own.sum() > SPEECH_IN_SCRAP * len(own):
            places[word, 1] = start
    return places


def with_faint_sounds(places: Floats, sounds: Ints, entries: Ints, speech: Floats, levels: Floats) -> Floats:
    """Move the edges beside pauses out over a fading vowel, a hiss or a stop's burst.

    `places` has each word's start and end in frames, and `entries` each sound's first frame. `levels` has the
    decibels of the bass and the treble: (2, frames).
    """
    # One layout and type each, or Numba would compile the kernel again.
    speech, levels = np.ascontiguousarray(speech, np.float32), np.ascontiguousarray(levels, np.float32)
    if np.isfinite((audible := _audible(speech, levels))[0]):
        _widen(places, sounds, entries[1:] - entries[:-1], speech, levels, audible)
    return places


# These are compiled because on a GPU a window has a few milliseconds of Python in all.
@cached
def _audible(speech: Floats, levels: Floats) -> tuple[float, float]:
    """Return the level in each band from which a sound stands out, or NaN if there is no pause to tell by."""
    is_speech = speech >= 0.5
    bass, treble = without(levels[0], is_speech), without(levels[1], is_speech)
    rank = len(bass) * 3 // 4
    return float(ranked(bass, rank)) + ABOVE_BACKGROUND, float(ranked(treble, rank)) + ABOVE_BACKGROUND


@cached
def _widen(
    places: Floats, sounds: Ints, lengths: Ints, speech: Floats, levels: Floats, audible: tuple[float, float]
) -> None:
    last = -1
    for word in range(len(places)):
        first, last = last + 2, last + 2
        while sounds[last + 1] != PAUSE:
            last += 1
        start, end = int(places[word, 0]), int(places[word, 1]) + 1
        own = levels[:, max(start, 0) : end]
        earliest = places[word - 1, 1] if word else -2.0
        latest = places[word + 1, 0] if word + 1 < len(places) else len(speech)
        is_hiss = _IS_HISS[sounds[first]] and lengths[first] <= SKIPPED_CONSONANT
        if is_hiss and places[word, 0] - earliest >= SHORTEST_PAUSE:
            before = levels[:, max(int(earliest) + 2, start + 1 - REACH) : start + 1][:, ::-1]
            count = _frames_of_noise(before, own, audible[1])
            if count:
                places[word, 0] = start - count + 0.5
        if latest - places[word, 1] < SHORTEST_PAUSE:
            continue
        count = 0
        after = levels[:, end : min(int(latest), end + REACH)]
        if _IS_SONORANT[sounds[last]]:
            is_skipped = not IS_CONSONANT[sounds[last]] and lengths[last] <= SKIPPED_VOWEL
            if is_skipped or speech[end : end + SHORTEST_PAUSE].mean() < OTHER_SPEECH:
                count = _frames_of_fade(after[0], own[0], audible[0])
        elif _IS_NOISY[sounds[last]] and lengths[last] <= SKIPPED_CONSONANT:
            count = _frames_of_noise(after, own, audible[1])
        if count:
            places[word, 1] = end + count - 0.5


@cached
def _frames_of_fade(pause: Floats, word: Floats, audible: float) -> int:
    """Return how far the voice reaches into a pause, from their levels in the bass."""
    count, least = 0, max(_peak(word[-LAST_SYLLABLE:]) - FADED, audible)
    while count < len(pause) and pause[count] > least:
        count += 1
    return count


@cached
def _frames_of_noise(pause: Floats, word: Floats, audible: float) -> int:
    """Return how far into a pause the first voiceless noise reaches, or 0 if none is near."""
    first, least = 0, max(_peak(word[1]) - FAINTEST_HISS, audible)
    while first < LONGEST_CLOSURE:
        stop = first
        while stop < pause.shape[1] and pause[1, stop] > least:
            stop += 1
        if stop > max(first, SKIPPED_CONSONANT) and pause[0, first:stop].mean() < _peak(word[0]) - VOICELESS:
            return stop
        first = stop + 1
    return 0


@cached
def _peak(levels: Floats) -> float:
    return levels.max() if len(levels) else np.inf
