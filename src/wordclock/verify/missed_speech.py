"""Stretches of a window that hold a voice but got no words."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from wordclock.asr.passage import Line, Passage, word_times
from wordclock.media.mel import FRAME_RATE
from wordclock.transcript import Encode, Segment
from wordclock.vad.loudness import frame_at, runs
from wordclock.vad.speech_track import SpeechTrack
from wordclock.windows.merge import bare
from wordclock.windows.plan import MARGIN, Clip, pause_near

Frames = tuple[int, int]

ECHO_SECONDS = 0.12
SHORTEST_PHRASE = 0.35  # seconds
# In frames of 10 ms.
SHORTEST_GAP = 120
LONG_GAP = 300  # worth a look even if it is far quieter than the speech around it
LEAST_VOICE = 70  # between words, less is a filler, a cough or a laugh
LEAST_VOICE_ALONE = 30  # in a window with no words
WORD_GUARD = 8  # a word's own sound may reach this far past its edges


class Gap(NamedTuple):
    track: SpeechTrack
    offset: int  # of the voice's frames in the window
    span: Frames  # in the voice's frames
    least: int  # frames of voice that make it a hole


def wordless(clip: Clip, lines: Sequence[Line], least: int) -> list[Frames]:
    """Where there is sound but no word, within the window's valid interval."""
    loudness = clip.loudness
    bare = np.zeros(loudness.frames, bool)
    bare[frame_at(clip.valid_start - clip.start) : frame_at(clip.valid_end - clip.start)] = True
    times = word_times([word for line in lines for word in line.words])
    edges = (np.rint(times * FRAME_RATE).astype(int) + [[-WORD_GUARD], [WORD_GUARD]]).clip(0, len(bare))
    begun, ended = (np.bincount(side, minlength=len(bare) + 1) for side in edges)
    bare &= np.cumsum(begun - ended)[:-1] == 0
    found = []
    stretches = runs(bare)
    for first, stop in stretches[np.diff(stretches)[:, 0] >= (SHORTEST_GAP if lines else 0)].tolist():
        dull = loudness.still if stop - first >= LONG_GAP else loudness.quiet
        if np.count_nonzero(~dull[first:stop]) >= least:
            found.append((first, stop))
    return found


def gaps(clip: Clip, track: SpeechTrack, lines: Sequence[Line]) -> list[Gap]:
    """A long gap is judged by itself: beside loud speech, the VAD would miss a quiet voice."""
    whole, least = (0, len(track.probability)), LEAST_VOICE if lines else LEAST_VOICE_ALONE
    return [
        Gap(track.part(first, stop), first, (0, stop - first), least)
        if stop - first >= LONG_GAP and (first, stop) != whole
        else Gap(track, 0, (first, stop), least)
        for first, stop in wordless(clip, lines, least)
    ]


def hole(gap: Gap) -> Frames | None:
    """The gap, drawn in around the voice that the VAD finds in it."""
    first, stop = gap.span
    if np.count_nonzero(gap.track.probability[first:stop] > 0.8) < gap.least:
        return None
    voiced = first + np.flatnonzero(gap.track.voiced[first:stop])
    return gap.offset + max(int(voiced[0]) - MARGIN, first), gap.offset + min(int(voiced[-1]) + MARGIN, stop)


def halves(clip: Clip, span: Frames) -> list[Frames]:
    first, stop = span
    cut = first + pause_near(clip.loudness.part(first, stop), (stop - first) // 2, (stop - first) // 4)
    return [(first, cut), (cut, stop)]


def skipped_repeat(passage: Passage) -> int | None:
    """The frame to cut at, if there is speech with no words beside a phrase that is said twice in a row.

    The model counts best at the start of a window, so the cut comes before the first copy if it can.
    """
    sounds = [sound for sound in passage.untranscribed if sound["end"] - sound["start"] >= SHORTEST_PHRASE]
    words = passage.words
    texts = [bare(word) for word in words] if sounds else []
    for sound in sounds:
        place = sum(word["start"] < sound["start"] for word in words)
        for size, before in product(range(2, 13), range(3)):
            first = place - before * size
            if first < 0 or not texts[first:] or texts[first:][:size] != texts[first + size :][:size]:
                continue
            while first and texts[first - 1] == texts[first - 1 + size]:
                first -= 1
            start = min(words[first]["start"], sound["start"])
            return frame_at(start if start > 1 else sound["start"])
    return None


def without_echoes(clip: Clip, lines: list[Line], around: Sequence[Segment], encode: Encode) -> list[Line]:
    """A hole may begin or end inside a word that the window has already, and would give it a second time."""
    known = [word for segment in around for word in segment["words"]]
    before = {bare(word) for word in known if abs(word["end"] - clip.start) < ECHO_SECONDS}
    after = {bare(word) for word in known if abs(word["start"] - clip.end) < ECHO_SECONDS}
    for side, neighbours in (0, before), (-1, after):
        if not lines:
            break
        line, word = lines[side], lines[side].words[side]
        room = word["start"] if side == 0 else clip.seconds - word["end"]
        if room < ECHO_SECONDS and bare(word) in neighbours:
            del line.words[side]
            line.tokens = encode("".join(word["word"] for word in line.words))
            lines = [line for line in lines if line.words]
    return lines
