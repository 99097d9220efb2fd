"""A song's path as timed words, with the evidence that their fit scores need."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wordclock.asr.passage import Passage
from wordclock.backends.base import Array, Backend, Ints
from wordclock.media.mel import FRAME_RATE
from wordclock.timing.forced.edges import path_edges, refined_frames
from wordclock.timing.forced.evidence import word_evidence
from wordclock.timing.forced.lattice import sound_weights
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import Acoustics, Path, acoustics_of, shipped_ops
from wordclock.timing.phone_times import fill_in_phones
from wordclock.timing.song.alignment import Anchor
from wordclock.timing.song.priors import Lyrics, SongPath
from wordclock.timing.song.sound import STEP, SongSound
from wordclock.transcript import settle_times


@dataclass(eq=False)
class _WholeSong:
    """A batch of one window."""

    seconds: list[float]
    power: Array


def timed_passage(
    backend: Backend,
    lyrics: Lyrics,
    sound: SongSound,
    seconds: float,
    path: SongPath,
    anchors: Mapping[int, Anchor],
) -> Passage:
    """Return the path's words, on the song's clock."""
    passage = lyrics.passage(list(path))
    acoustics = acoustics_of(backend, _WholeSong([seconds], sound.power), [0])
    sounds = np.concatenate([[PAUSE], *([*lyrics.sounds[place], PAUSE] for place in path)])
    frames = _frame_path(backend, acoustics, lyrics, path, anchors)
    edges = path_edges(sounds, frames.entries, acoustics.speech[0])
    [times] = refined_frames(backend, shipped_ops(backend), acoustics.features, [edges])
    for word, (start, end) in zip(passage.words, (times / FRAME_RATE).tolist(), strict=True):
        word["start"], word["end"] = start, end
    settle_times(passage.words, 0.0, seconds)
    passage.evidence = word_evidence(sounds, frames, acoustics, 0)
    if lyrics.options.phones:
        fill_in_phones(backend, acoustics, [passage], [sounds], [frames])
    return passage


def _frame_path(
    backend: Backend, acoustics: Acoustics, lyrics: Lyrics, path: SongPath, anchors: Mapping[int, Anchor]
) -> Path:
    """Return the path as the search for speech would have it, which the fit score was trained on."""
    count = len(acoustics.speech[0])
    columns, gains = np.full(acoustics.table.shape[1], PAUSE), np.zeros(acoustics.table.shape[1], np.float32)
    for place, borders in path.items():
        frames, band = slice(STEP * borders[0], STEP * borders[-1]), range(borders[0], borders[-1])
        halves: Ints = np.arange(len(borders) - 1).repeat(np.diff(borders))
        columns[frames] = (2 * lyrics.sounds[place][halves // 2] + halves % 2).repeat(STEP)
        if place in anchors:
            gains[frames] = anchors[place].within(band)[halves // 2, np.arange(len(band))].repeat(STEP)
    fit = backend.host(acoustics.table[0, backend.array(np.arange(count)), backend.array(columns[:count])])
    entries = np.minimum(STEP * np.concatenate([[0], *(borders[::2] for borders in path.values())]), count)
    return Path(entries, fit / sound_weights(acoustics.clarities), gains[:count], 0.0)
