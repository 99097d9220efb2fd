"""Tell text that was spoken from text that the model made up, by the sound under it."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from wordclock.timing.passage import Line
from wordclock.windows.loudness import frame_at
from wordclock.windows.voice import Voice

ALONE = 1.0  # seconds without words beside a line
FEW_WORDS = 8


def frames(line: Line) -> tuple[int, int]:
    first = frame_at(line.words[0]["start"])
    return first, max(frame_at(line.words[-1]["end"]), first + 1)


def confidence(line: Line) -> float:
    return fmean(word["probability"] for word in line.words)


def room_around(lines: Sequence[Line], seconds: float) -> list[tuple[float, float]]:
    """The time without words before and after each line."""
    ends, starts = (
        [0.0, *(line.words[-1]["end"] for line in lines)],
        [*(line.words[0]["start"] for line in lines), seconds],
    )
    between = [start - end for end, start in zip(ends, starts, strict=True)]
    return list(zip(between, between[1:], strict=False))


def doubtful(lines: Sequence[Line], seconds: float) -> list[Line]:
    """Lines that the detector should be asked about: the model is unsure, or they are short and stand apart."""
    return [
        line
        for line, room in zip(lines, room_around(lines, seconds), strict=True)
        if confidence(line) < 0.55
        or (len(line.words) <= FEW_WORDS and (len(lines) == 1 or max(room) > ALONE))
    ]


def voice_under(voice: Voice, line: Line) -> float:
    """The mean chance of a voice under its words. Where the detector was not asked, nothing was in doubt."""
    under = np.concatenate([voice.chance[frame_at(w["start"]) : frame_at(w["end"]) + 1] for w in line.words])
    return float(np.nan_to_num(under, nan=1.0).mean()) if len(under) else 0.0


def spoken(voice: Voice, line: Line, trust: float) -> bool:
    """`trust` is how far the model took the whole window for speech. The weaker it is, and the less sure
    the model is of the line, the clearer the voice has to be."""
    return voice_under(voice, line) >= 0.05 + 0.85 * (1 - trust * confidence(line)) ** 3


def without_strays(lines: Sequence[Line], seconds: float, silence: float) -> list[Line]:
    """Drop lines with unsure or oddly long words that have more than `silence` seconds on both sides."""

    def odd(line: Line) -> bool:
        return confidence(line) < 0.4 or fmean(word["end"] - word["start"] for word in line.words) > 2

    rooms = room_around(lines, seconds)
    return [
        line
        for index, (line, (before, after)) in enumerate(zip(lines, rooms, strict=True))
        if not (
            odd(line)
            and (before > silence or index == 0)
            and (after > silence or index == len(lines) - 1)
            and max(before, after) > silence
        )
    ]
