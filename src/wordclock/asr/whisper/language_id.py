"""What one decoder step tells of a window: its language, and whether anyone speaks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordclock.asr.whisper.model import Batch, Whisper
from wordclock.asr.whisper.tokenizer import TIMESTAMP_SECONDS
from wordclock.backends.base import Floats


@dataclass
class Glance:
    languages: Floats  # probabilities, in the order of the tokenizer's languages
    no_speech_prob: float
    stretches: Floats  # (stretches, languages): the same for each of some equal stretches of the window


def glance(whisper: Whisper, batch: Batch, slots: Sequence[int], stretches: int = 0) -> list[Glance]:
    """A stretch needs no encoding of its own: the decoder is shown only that stretch's frames."""
    backend, tokenizer, rows = whisper.backend, whisper.tokenizer, 1 + stretches
    context = batch.memory.kv_cache(slots, rows)
    if stretches:
        context.narrow(np.concatenate([spans(whisper, batch.seconds[slot], stretches) for slot in slots]))
    states = whisper.states(context, *whisper.placed([[tokenizer.sot]] * (rows * len(slots))))
    logits = whisper.logits(states)[:, 0]
    languages = backend.softmax(logits[:, backend.array(np.array(list(tokenizer.languages.values())))])
    no_speech = backend.host(backend.softmax(logits[::rows])[:, tokenizer.no_speech]).tolist()
    by_window = backend.host(languages).reshape(len(slots), rows, -1)
    return [Glance(seen[0], chance, seen[1:]) for seen, chance in zip(by_window, no_speech, strict=True)]


def spans(whisper: Whisper, seconds: float, stretches: int) -> list[tuple[int, int]]:
    edges = np.linspace(0, seconds / TIMESTAMP_SECONDS, stretches + 1).astype(int).tolist()
    return [
        (0, whisper.dims.n_audio_ctx),
        *((a, max(b, a + 1)) for a, b in zip(edges, edges[1:], strict=False)),
    ]
