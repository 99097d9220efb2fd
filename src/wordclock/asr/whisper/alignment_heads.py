"""Chooses a checkpoint's alignment heads without labels.

The score is from Yeh, Meng and Tang, "Whisper Has an Internal Word Aligner" (ASRU 2025).
"""

from itertools import product
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from wordclock.asr.sample import SAMPLE_TEXT, sample_speech
from wordclock.asr.whisper.dims import Head
from wordclock.asr.whisper.model import Whisper
from wordclock.backends.base import Array
from wordclock.storage import remembered

KEPT = 8
AT_ONCE = 160  # heads, which bounds the memory

_chosen: WeakKeyDictionary[Whisper, list[Head]] = WeakKeyDictionary()
_choosing = Lock()


def chosen_heads(whisper: Whisper) -> list[Head]:
    """Return the heads that align best on a fixed sample, so that no result depends on the job."""
    with _choosing:  # two threads can align at once
        if whisper not in _chosen:
            folder, arithmetic = whisper.checkpoint.prepared, whisper.backend.arithmetic
            heads = remembered(folder, "heads", arithmetic, lambda: best_heads(whisper))
            _chosen[whisper] = [(layer, head) for layer, head in heads]
    return _chosen[whisper]


def best_heads(whisper: Whisper) -> list[Head]:
    tokenizer, backend = whisper.tokenizer, whisper.backend
    language = "en" if "en" in tokenizer.languages else next(iter(tokenizer.languages), "en")
    prefix = [*tokenizer.start_sequence(language, "transcribe"), tokenizer.no_timestamps]
    tokens = [*prefix, *(token for letter in SAMPLE_TEXT for token in tokenizer.encode(letter))]
    batch = whisper.encode([sample_speech()])
    heads = list(product(range(whisper.dims.n_text_layer), range(whisper.dims.n_text_head)))
    scores: list[float] = []
    for first in range(0, len(heads), AT_ONCE):
        logits = whisper.force(batch, [0], [tokens], heads[first : first + AT_ONCE]).attention
        attention = backend.host(backend.softmax(logits[0, :, len(prefix) : -1]))
        scores += head_scores(attention[:, :, : round(batch.seconds[0] * 50)]).tolist()
    return sorted(heads[index] for index in np.argsort(scores)[-KEPT:])


def head_scores(attention: Array) -> Array:
    """Return how much each head looks like an alignment: (heads, tokens, frames) -> (heads,)."""
    # A clean path is sharp along both axes; a head that stares at one frame is sharp along only one.
    return np.linalg.norm(attention, axis=1).sum(axis=1) + np.linalg.norm(attention, axis=2).sum(axis=1)
