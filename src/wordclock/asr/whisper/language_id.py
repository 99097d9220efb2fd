"""Language ID and the no-speech probability, from one step of the decoder."""

from collections.abc import Sequence

import numpy as np

from wordclock.asr.base import LanguageId
from wordclock.asr.whisper.dither import wants_dither
from wordclock.asr.whisper.model import Whisper, WhisperBatch
from wordclock.asr.whisper.tokenizer import TIMESTAMP_SECONDS


def identify_languages(
    whisper: Whisper, batch: WhisperBatch, slots: Sequence[int], stretches: int = 0
) -> list[LanguageId]:
    """Identify each slot's language. For a stretch, the decoder is shown only that stretch's frames."""
    backend, tokenizer, rows = whisper.backend, whisper.tokenizer, 1 + stretches
    cache = batch.cross_attention.kv_cache(slots, rows)
    if stretches:
        cache.narrow(np.concatenate([spans(whisper, batch.seconds[slot], stretches) for slot in slots]))
    states = whisper.states(cache, *whisper.placed([[tokenizer.sot]] * (rows * len(slots))))
    logits = whisper.logits(states)[:, 0]
    languages = backend.softmax(logits[:, backend.array(np.array(list(tokenizer.languages.values())))])
    no_speech = backend.host(backend.softmax(logits[::rows])[:, tokenizer.no_speech]).tolist()
    by_window = backend.host(languages).reshape(len(slots), rows, -1)
    suspects = wants_dither(list(tokenizer.languages), by_window[:, 0], [batch.seconds[s] for s in slots])
    return [
        LanguageId(own[0], silent, own[1:], is_suspect)
        for own, silent, is_suspect in zip(by_window, no_speech, suspects, strict=True)
    ]


def spans(whisper: Whisper, seconds: float, stretches: int) -> list[tuple[int, int]]:
    edges = np.linspace(0, seconds / TIMESTAMP_SECONDS, stretches + 1).astype(int).tolist()
    return [
        (0, whisper.dims.n_audio_ctx),
        *((a, max(b, a + 1)) for a, b in zip(edges, edges[1:], strict=False)),
    ]
