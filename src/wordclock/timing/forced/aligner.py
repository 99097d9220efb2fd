"""The precise aligner: a small forced aligner, held in place by the recogniser's anchors."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from wordclock.asr.base import Encoded, Recognizer
from wordclock.asr.passage import Passage, word_times
from wordclock.backends.base import Array, Backend, Floats, Ints, passes, rectangle
from wordclock.backends.numba_internals import cached
from wordclock.media.mel import FRAME_RATE, WINDOW_FRAMES
from wordclock.text.repeats import find_repeats
from wordclock.timing.forced.edges import path_edges, refined_frames
from wordclock.timing.forced.evidence import word_evidence
from wordclock.timing.forced.faint_sounds import with_faint_sounds, with_scraps
from wordclock.timing.forced.g2p import pronounce
from wordclock.timing.forced.phones import PAUSE
from wordclock.timing.forced.search import Acoustics, Path, acoustics_of, search, shipped_ops
from wordclock.timing.phone_times import fill_in_phones
from wordclock.transcript import Span, settle_times

SHORTEST_UNTRANSCRIBED = 12  # frames
SPILL = 3  # frames beside a word in which its own sound may still pass for speech
LONGEST_BREATH = 30  # frames of pause within one untranscribed stretch

FEWEST_COPIES = 3  # of a phrase, from which a recogniser can no longer tell which one it is reading
UNANCHORED = 0.75  # what a sound gains in every frame if it has no anchor; a little more than a pause does


def align(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> None:
    """Fill in the times and the evidence of every word, and list the speech that no word accounts for."""
    backend = recognizer.backend
    groups = passes([passage for passage in passages if passage.words], backend.pass_size)
    backend.each(partial(_align_together, recognizer, batch), groups)


class TextFit(NamedTuple):
    sounds: Ints
    path: Path
    speech: Floats  # each frame's probability


def text_fits(
    backend: Backend, batch: Encoded, passages: Sequence[Passage], gains: Sequence[float]
) -> list[TextFit]:
    """Return how well the acoustic model alone can fit each text to its window, which several may share.

    The higher a text's gain in each frame, the less speech it will leave out.
    """
    groups = {passage.slot: list[int]() for passage in passages}
    for place, passage in enumerate(passages):
        groups[passage.slot].append(place)
    fits: dict[int, TextFit] = {}
    for slots in passes(list(groups), backend.pass_size):
        windows = acoustics_of(backend, batch, list(slots))._replace(features=None, halves=None)
        for places in passes([place for slot in slots for place in groups[slot]], max(backend.pass_size, 16)):
            texts, own_gains = [passages[place] for place in places], [gains[place] for place in places]
            acoustics = windows.taken([slots.index(text.slot) for text in texts])
            fits.update(zip(places, _unanchored_fits(backend, acoustics, texts, own_gains), strict=True))
    return [fits[place] for place in range(len(passages))]


def _unanchored_fits(
    backend: Backend, acoustics: Acoustics, passages: Sequence[Passage], gains: Sequence[float]
) -> Iterator[TextFit]:
    sounds = [own for own, _ in map(pronounce, passages, acoustics.clarities)]
    by_sound = backend.array(np.array(gains, np.float32)[:, None] * (rectangle(sounds) != PAUSE))
    maps = backend.xp.broadcast_to(by_sound[:, None], (len(sounds), WINDOW_FRAMES // 2, by_sound.shape[1]))
    return map(TextFit, sounds, search(backend, acoustics, maps, sounds), acoustics.speech)


def sounds_and_anchors(
    recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage], acoustics: Acoustics
) -> tuple[Sequence[Ints], Array]:
    """Return each passage's sounds, and what each of them gains in each frame from the recogniser."""
    sounds, pronunciations = zip(*map(pronounce, passages, acoustics.clarities), strict=True)
    maps = recognizer.anchors(batch, passages, pronunciations)
    is_repeated = np.zeros((len(passages), 1, maps.shape[2]), bool)
    for flags, passage, own in zip(is_repeated, passages, sounds, strict=True):
        flags[0, _repeated_sounds(passage, own)] = True
    if is_repeated.any():
        maps = recognizer.backend.xp.where(recognizer.backend.array(is_repeated), UNANCHORED, maps)
    return sounds, maps


def _align_together(recognizer: Recognizer, batch: Encoded, passages: Sequence[Passage]) -> None:
    backend = recognizer.backend
    slots, is_verbatim = [passage.slot for passage in passages], passages[0].options.verbatim
    acoustics = acoustics_of(backend, batch, slots, keep=is_verbatim)
    sounds, maps = sounds_and_anchors(recognizer, batch, passages, acoustics)
    paths = search(backend, acoustics, maps, sounds)
    edges = list(map(path_edges, sounds, (path.entries for path in paths), acoustics.speech))
    places = refined_frames(backend, shipped_ops(backend), acoustics.features, edges)
    for place, passage in enumerate(passages):
        speech, levels = acoustics.speech[place], acoustics.levels[place]
        frames = with_scraps(places[place], speech)
        frames = with_faint_sounds(frames, sounds[place], paths[place].entries, speech, levels)
        _fill_in(passage, frames, speech, batch.seconds[passage.slot])
        passage.evidence = word_evidence(sounds[place], paths[place], acoustics, place)
    if any(passage.options.phones for passage in passages):
        fill_in_phones(backend, acoustics, passages, sounds, paths)


def _repeated_sounds(passage: Passage, sounds: Ints) -> Ints:
    repeats = find_repeats([word["word"] for word in passage.words], FEWEST_COPIES)
    if not repeats:
        return sounds[:0]
    words = np.concatenate([np.arange(repeat.first, repeat.stop) for repeat in repeats])
    return np.flatnonzero(np.isin(np.cumsum(sounds == PAUSE) - 1, words) & (sounds != PAUSE))


def _fill_in(passage: Passage, places: Floats, speech: Floats, seconds: float) -> None:
    words = passage.words
    for word, (start, end) in zip(words, (places / FRAME_RATE).tolist(), strict=True):
        word["start"], word["end"] = start, end
    settle_times(words, 0.0, seconds)
    for line in passage.lines:
        if line.words and passage.options.aligner == "precise":  # the classic one needs the model's own
            line.start, line.end = line.words[0]["start"], line.words[-1]["end"]
    spans = _untranscribed(speech, word_times(words))
    passage.untranscribed = [Span(start=first / FRAME_RATE, end=last / FRAME_RATE) for first, last in spans]


@cached
def _untranscribed(speech: Floats, times: Floats) -> list[tuple[int, int]]:
    """Return the first and last frame of each run of speech outside the words, which have these times."""
    found, words = [], times.shape[1]
    for gap in range(words + 1):
        start = ceil(times[1, gap - 1] * FRAME_RATE) + SPILL if gap else 0
        stop = min(ceil(times[0, gap] * FRAME_RATE), len(speech)) - SPILL if gap < words else len(speech)
        voiced, first = [frame for frame in range(start, stop) if speech[frame] > 0.5], 0
        for place, frame in enumerate(voiced):
            if place + 1 == len(voiced) or voiced[place + 1] - frame > LONGEST_BREATH:
                if place + 1 - first >= SHORTEST_UNTRANSCRIBED:
                    found.append((voiced[first], frame))
                first = place + 1
    return found
