"""Holes: stretches of a window that hold speech but got no words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.asr.passage import word_times
from wordclock.backends.base import Floats
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import FRAME_RATE
from wordclock.transcript import Segment, Word
from wordclock.vad.flags import Flags, runs
from wordclock.vad.loudness import Loudness, frame_at
from wordclock.vad.speech_track import SpeechTrack
from wordclock.windows.merge import bare
from wordclock.windows.plan import MARGIN, Clip, pause_near

Frames = tuple[int, int]
ECHO_SECONDS = 0.12
# In frames of 10 ms.
SHORTEST_GAP = 120
LONG_GAP = 300  # goes to the VAD whatever its level
LEAST_SPEECH = 70  # between words, less is a filler, a cough or a laugh, and only listed as untranscribed
LEAST_SPEECH_ALONE = 25  # in a long gap, or in a window with no words
WORD_GUARD = 8  # a word's own sound may reach this far past its edges
LONGEST_LONE = 100  # of sound within LONE_DB of its peak, in a whole window
LONE_DB = 20.0
SHORTEST_LONE_WORD = 12  # by the acoustic model; it gives real ones 14 or more, and four in five noises less


class Gap(NamedTuple):
    track: SpeechTrack
    offset: int  # of the track's frames in the window
    span: Frames  # in the track's frames
    least: int  # frames of speech that make it a hole


def gaps(clip: Clip, track: SpeechTrack, words: Sequence[Word]) -> list[Gap]:
    """Return the stretches of the window's valid interval that have sound but no word."""
    found, valid = [], (frame_at(edge - clip.start) for edge in (clip.valid_start, clip.valid_end))
    for first, stop in runs(_wordless(clip.loudness.frames, *valid, word_times(words))).tolist():
        is_alone = stop - first >= LONG_GAP or not words
        dull, least = (
            (clip.loudness.silent, LEAST_SPEECH_ALONE) if is_alone else (clip.loudness.quiet, LEAST_SPEECH)
        )
        if (is_alone or stop - first >= SHORTEST_GAP) and np.count_nonzero(~dull[first:stop]) >= least:
            # A long gap is judged by itself: beside loud speech, the VAD would miss a faint voice.
            by_itself = is_alone and (first, stop) != track.whole
            found.append(
                Gap(track.part(first, stop), first, (0, stop - first), least)
                if by_itself
                else Gap(track, 0, (first, stop), least)
            )
    return found


@cached
def _wordless(frames: int, first: int, stop: int, times: Floats) -> Flags:
    """Return which frames lie between these two, and outside the words that have these times."""
    flags = np.zeros(frames, np.bool_)
    flags[first:stop] = True
    for word in range(times.shape[1]):
        start, end = round(times[0, word] * FRAME_RATE), round(times[1, word] * FRAME_RATE)
        flags[max(start - WORD_GUARD, 0) : max(end + WORD_GUARD, 0)] = False
    return flags


def hole(gap: Gap) -> Frames | None:
    """Return the gap, drawn in around the speech that the VAD finds in it."""
    first, stop = gap.span
    if np.count_nonzero(gap.track.probability[first:stop] > 0.8) < gap.least:
        return None
    voiced = first + np.flatnonzero(gap.track.voiced[first:stop])
    return gap.offset + max(int(voiced[0]) - MARGIN, first), gap.offset + min(int(voiced[-1]) + MARGIN, stop)


def is_lone_sound(loudness: Loudness) -> bool:
    """Return whether a window has no more sound than a word or two. The VAD can miss such a word."""
    levels = loudness.levels[0]
    return bool(np.count_nonzero(levels > levels.max() - LONE_DB) <= LONGEST_LONE) and loudness.like_speech


def lone_word(speech: Floats) -> Frames | None:
    """Return the longest run of the acoustic model's speech, if that could be a word."""
    first, stop = max(runs(speech > 0.5).tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    return (first, stop) if stop - first >= SHORTEST_LONE_WORD else None


def halves(clip: Clip, span: Frames) -> list[Frames]:
    first, stop = span
    cut = first + pause_near(clip.loudness.part(first, stop), (stop - first) // 2, (stop - first) // 4)
    return [(first, cut), (cut, stop)]


def echoes(clip: Clip, words: Sequence[Word], around: Sequence[Segment]) -> Flags:
    """Return which words of a hole the window has already. A hole may begin or end inside a word."""
    known, flags = [word for segment in around for word in segment["words"]], np.zeros(len(words), bool)
    before = {bare(word) for word in known if abs(word["end"] - clip.start) < ECHO_SECONDS}
    after = {bare(word) for word in known if abs(word["start"] - clip.end) < ECHO_SECONDS}
    flags[0] = words[0]["start"] < ECHO_SECONDS and bare(words[0]) in before
    flags[-1] |= clip.seconds - words[-1]["end"] < ECHO_SECONDS and bare(words[-1]) in after
    return flags
