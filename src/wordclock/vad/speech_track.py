"""What the speech detector thinks of a window. It is asked only about the stretches that are in doubt."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.mel import HOP
from wordclock.vad.loudness import Flags
from wordclock.vad.segmentation import PIECE, Vad
from wordclock.windows.plan import Clip

PIECE_FRAMES = PIECE // HOP
WHISPER_LEVEL = -26.0  # dB; of speech as Whisper usually meets it
QUIET_LEVEL = -40.0


def audible(clip: Clip) -> Floats:
    """Its samples, turned up if it is very quiet. Neither network hears well so far below full scale."""
    level = clip.loudness.range[1, 0]
    return (
        clip.samples * np.float32(10 ** ((WHISPER_LEVEL - level) / 20))
        if level < QUIET_LEVEL
        else clip.samples
    )


@dataclass(eq=False)
class Voice:
    clip: Clip
    chance: Floats = field(init=False)  # for every frame; NaN until the detector has been asked

    def __post_init__(self) -> None:
        self.chance = np.where(self.clip.loudness.still, 0, np.nan).astype(np.float32)

    @property
    def heard(self) -> Flags:
        return self.chance > 0.5

    @property
    def present(self) -> bool:
        """Whether there is as much as a syllable."""
        return bool(np.count_nonzero(self.chance > 0.7) >= 10)

    @property
    def absent(self) -> bool:
        """Whether the detector was asked, and heard nobody."""
        return not np.isnan(self.chance[~self.clip.loudness.still]).all() and not self.heard.any()

    @property
    def clear(self) -> bool:
        """Whether the detector is as sure of what it hears as it is of a second or more of speech."""
        return bool(self.heard.any() and self.chance[self.heard].mean() >= 0.93)

    def pieces(self, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """The fewest pieces that cover what is unknown of these spans of frames."""
        wanted, pieces = np.zeros(len(self.chance), bool), []
        for first, stop in spans:
            wanted[first:stop] = np.isnan(self.chance[first:stop])
        while len(places := np.flatnonzero(wanted)):
            inside = places[places < places[0] + PIECE_FRAMES]
            centred = (inside[0] + inside[-1] + 1 - PIECE_FRAMES + 1) // 2
            first = int(max(min(centred, len(wanted) - PIECE_FRAMES), 0))
            pieces.append((first, min(first + PIECE_FRAMES, len(wanted))))
            wanted[: first + PIECE_FRAMES] = False
        return pieces


def ask(detector: Vad, questions: Iterable[tuple[Voice, Iterable[tuple[int, int]]]]) -> None:
    """Fill in each voice's probabilities over its spans of frames, all in one batch."""
    wanted = defaultdict[Voice, list[tuple[int, int]]](list)
    for voice, spans in questions:
        wanted[voice] += spans
    pieces = [(voice, first, stop) for voice, spans in wanted.items() for first, stop in voice.pieces(spans)]
    answers = detector.voice([audible(voice.clip.part(first, stop)) for voice, first, stop in pieces])
    for (voice, first, stop), answer in zip(pieces, answers, strict=True):
        known = voice.chance[first:stop]
        np.copyto(known, answer, where=np.isnan(known))
