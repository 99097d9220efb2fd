"""A recording's sound at its own rate and with all of its channels, on the clock of its transcript."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from av import AudioFrame, AudioResampler

from wordclock.backends.base import Floats
from wordclock.media.audio import BLOCK_SECONDS
from wordclock.media.pyav_internals import free_resampler
from wordclock.media.recording import Recording
from wordclock.media.resampling import as_floats, joined_frames


def full_quality_blocks(
    recording: Recording, rate: int | None = None, layout: str | None = None
) -> Iterator[Floats]:
    """Yield (channels, samples) from time 0, a few seconds at a time, at the track's rate or a given one."""
    rate, owed = rate or recording.rate, 0.0
    for item in _converted(recording, rate, layout or recording.layout):
        if isinstance(item, float):
            owed += item
            continue
        while (silent := min(round(owed * rate), BLOCK_SECONDS * rate)) > 0:
            owed -= silent / rate
            yield np.zeros((item.layout.nb_channels, silent), np.float32)
        skipped = min(-silent, item.samples)
        owed += skipped / rate
        if skipped < item.samples:
            yield as_floats(item)[:, skipped:]


def _converted(recording: Recording, rate: int, layout: str) -> Iterator[AudioFrame | float]:
    """Yield the recording's frames at one rate and in one layout, which a broadcast changes as it goes."""

    def kind(item: AudioFrame | float) -> tuple[int, str, str] | None:
        return None if isinstance(item, float) else (item.rate, item.layout.name, item.format.name)

    for own, items in groupby(joined_frames(recording.frames(), BLOCK_SECONDS), kind):
        if own is None or own[:2] == (rate, layout):
            yield from items
            continue
        resampler = AudioResampler("flt", layout, rate)
        try:
            for item in items:
                assert isinstance(item, AudioFrame)
                item.pts = None
                yield from resampler.resample(item)
            yield from resampler.resample(None)
        finally:
            free_resampler(resampler)
