"""Turns windows into the evidence that clustering needs: their subsegments, each with an embedding."""

from collections.abc import Sequence

import numpy as np

from wordclock.backends.base import Backend, Floats, Ints, Weights, passes
from wordclock.media.mel import HOP
from wordclock.speakers.campplus import SIZE, CamPlusPlus
from wordclock.speakers.filter_banks import FilterBanks

CPU_FRAMES = 1000  # of a pass; a longer one would no longer fit the processor's cache
GPU_WINDOWS = 64  # of a pass, whose largest layer then takes 1 GB
REACH = 2  # frames on each side whose samples a frame of the filter banks reads


class SpeakerEncoder:
    def __init__(self, backend: Backend, weights: Weights) -> None:
        self.backend, self.filter_banks = backend, FilterBanks(backend)
        self.network = CamPlusPlus(backend, weights)

    def embed(self, sounds: Sequence[Floats], spans: Sequence[Ints]) -> list[Floats]:
        """Return an embedding for each of each sound's spans of frames, which are in order."""
        wanted = [(sound, own) for sound, own in zip(sounds, spans, strict=True) if len(own)]
        if self.backend.pass_size > 1:
            groups = passes(wanted, GPU_WINDOWS)
        else:
            groups = [[part] for sound, own in wanted for part in in_parts(sound, own)]
        found = np.concatenate([np.zeros((0, SIZE), np.float32), *self.backend.each(self.run_pass, groups)])
        return np.split(found, np.cumsum([len(own) for own in spans])[:-1])

    def run_pass(self, items: Sequence[tuple[Floats, Ints]]) -> Floats:
        sounds = [sound for sound, _ in items]
        banks = self.filter_banks(self.backend.stacked(sounds, max(map(len, sounds))))
        utterances = [
            np.arange(*span) + row * banks.shape[1] for row, (_, own) in enumerate(items) for span in own
        ]
        return self.network.embed(banks.reshape(-1, banks.shape[2]), utterances)


def in_parts(sound: Floats, spans: Ints) -> list[tuple[Floats, Ints]]:
    """Divide the spans into even groups of up to about CPU_FRAMES, each with the sound that it needs."""
    ends = np.diff(spans).cumsum()
    groups = (ends - 1) * -(-ends[-1] // CPU_FRAMES) // ends[-1]
    parts = []
    for own in np.split(spans, np.flatnonzero(np.diff(groups)) + 1):
        first = max(own[0, 0] - REACH, 0)
        parts.append((sound[first * HOP : (own.max() + REACH) * HOP], own - first))
    return parts
