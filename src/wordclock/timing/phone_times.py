"""The timed phones of each word, from the precise aligner's path."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from wordclock.asr.passage import Passage
from wordclock.backends.base import Backend, Ints
from wordclock.media.mel import FRAME_RATE
from wordclock.timing.forced.edges import Edges, refined_frames
from wordclock.timing.forced.phones import NEAREST_PHONE, PAUSE, PHONES
from wordclock.timing.forced.search import Acoustics, Path, shipped_ops
from wordclock.transcript import Phone, Word, settle_times

SPOKEN_NOISE = "spn"  # the Montreal Forced Aligner's label for speech whose phones are not known
# The acoustic model's phone, the sign that phoneticians write for it, and the languages in which they do.
_OWN_SIGNS = [
    ("ʌ", "ə", "bg ca da de fr hi id ms nl ro ru sl sv vi zh"),
    ("ɕ", "ç", "de el"),
    ("ɨ", "ɯ", "ja ko tr"),
]


def fill_in_phones(
    backend: Backend,
    acoustics: Acoustics,
    passages: Sequence[Passage],
    sounds: Sequence[Ints],
    paths: Sequence[Path],
) -> None:
    """Give the timed words of the passages that ask for it their phones."""
    phones = [NEAREST_PHONE[own] for own in sounds]
    borders = [
        Edges(path.entries, np.append(PAUSE, own[:-1]), own, np.arange(len(own)))
        for own, path in zip(phones, paths, strict=True)
    ]
    starts = refined_frames(backend, shipped_ops(backend), acoustics.features, borders)
    for passage, own, frames in zip(passages, phones, starts, strict=True):
        if passage.options.phones:
            pauses, times = np.flatnonzero(own == PAUSE).tolist(), (frames / FRAME_RATE).tolist()
            labels = list(map(_labels(passage.language).__getitem__, own.tolist()))
            for word, (before, after) in zip(passage.words, pairwise(pauses), strict=True):
                word["phones"] = _phones_of(word, labels[before + 1 : after], times[before + 1 : after])


@cache
def _labels(language: str) -> list[str]:
    signs = {phone: sign for phone, sign, languages in _OWN_SIGNS if language in languages.split()}
    return [*(signs.get(phone, phone) for phone in PHONES), SPOKEN_NOISE]


def _phones_of(word: Word, labels: list[str], starts: list[float]) -> list[Phone]:
    """Return phones that fill the word. Unknown sounds in a row are one, since nothing parts them."""
    kept = [at for at, label in enumerate(labels) if not at or not label == labels[at - 1] == SPOKEN_NOISE]
    edges = [word["start"], *(min(starts[at], word["end"]) for at in kept[1:]), word["end"]]
    phones = [
        Phone(phone=labels[at], start=start, end=end)
        for at, (start, end) in zip(kept, pairwise(edges), strict=True)
    ]
    settle_times(phones, word["start"], word["end"])
    phones[0]["start"] = word["start"]  # against rounding
    return phones
