"""A window's speech probability. The VAD runs only on the stretches that are in doubt."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from wordclock.backends.base import Floats
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import HOP
from wordclock.vad.flags import Flags
from wordclock.vad.loudness import Loudness
from wordclock.vad.segmentation import PIECE, Segmentation, Vad

PIECE_FRAMES = PIECE // HOP
UNKNOWN = np.float32(np.nan)  # a frame's probability until the VAD has run there


class SpeechTrack:
    """The speech probability of every 10 ms of some sound. `fill_in` computes it as it is needed."""

    def __init__(self, samples: Floats, loudness: Loudness) -> None:
        self.samples, self.loudness = samples, loudness
        self.probability = np.where(loudness.silent, np.float32(0), UNKNOWN)
        self.segmentation: Segmentation | None = None  # of the whole, if speakers are wanted

    def take(self, segmentation: Segmentation) -> None:
        """Keep the segmentation, and fill in all of the speech probability from it."""
        self.segmentation = segmentation
        np.copyto(self.probability, 1 - segmentation.counts[0], where=np.isnan(self.probability))

    def part(self, first: int, stop: int) -> "SpeechTrack":
        """Return some of its frames, to be judged by themselves."""
        return SpeechTrack(self.samples[first * HOP : stop * HOP], self.loudness.part(first, stop))

    @property
    def whole(self) -> tuple[int, int]:
        return 0, len(self.probability)

    @property
    def voiced(self) -> Flags:
        return self.probability > 0.5

    @property
    def present(self) -> bool:
        """Whether there is as much as a syllable."""
        return bool(np.count_nonzero(self.probability > 0.7) >= 10)

    def pieces(self, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """Return the fewest pieces that cover what is unknown of these spans of frames."""
        wanted = np.zeros(len(self.probability), bool)
        for first, stop in spans:
            wanted[first:stop] = True
        return _covering(wanted, self.probability)


@cached
def _covering(wanted: Flags, probability: Floats) -> list[tuple[int, int]]:
    """Return pieces from left to right, each centred on the unknown frames that it covers."""
    places = [frame for frame in range(len(wanted)) if wanted[frame] and np.isnan(probability[frame])]
    pieces, stop, last = [], 0, 0
    for place in places:
        if place >= stop:
            while last + 1 < len(places) and places[last + 1] < place + PIECE_FRAMES:
                last += 1
            first = max(min((place + places[last] + 2 - PIECE_FRAMES) // 2, len(wanted) - PIECE_FRAMES), 0)
            stop = min(first + PIECE_FRAMES, len(wanted))
            pieces.append((first, stop))
    return pieces


def fill_in(vad: Vad, wanted: Iterable[tuple[SpeechTrack, Iterable[tuple[int, int]]]]) -> None:
    """Compute what is unknown of each track's spans of frames, all in one batch."""
    spans_of = defaultdict[SpeechTrack, list[tuple[int, int]]](list)
    for track, spans in wanted:
        spans_of[track] += spans
    pieces = [(track, *piece) for track, spans in spans_of.items() for piece in track.pieces(spans)]
    sounds = [t.loudness.part(a, b).without_rumble(t.samples[a * HOP : b * HOP]) for t, a, b in pieces]
    for (track, first, stop), found in zip(pieces, vad.speech_probability(sounds), strict=True):
        known = track.probability[first:stop]
        np.copyto(known, found, where=np.isnan(known))


def without_speech(vad: Vad, tracks: Sequence[SpeechTrack]) -> set[SpeechTrack]:
    """Run the VAD over the whole of these tracks, and return those in which it finds nobody."""
    fill_in(vad, [(track, [track.whole]) for track in tracks])
    return {track for track in tracks if not track.present}
