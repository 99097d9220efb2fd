"""What one decoder step tells of a window: its language, and whether anyone speaks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wordclock.backends.base import Floats
from wordclock.whisper.model import Batch, Whisper


@dataclass
class Glance:
    languages: Floats  # probabilities, in the order of the tokenizer's languages
    no_speech_prob: float


def glance(whisper: Whisper, batch: Batch, slots: Sequence[int]) -> list[Glance]:
    backend, tokenizer = whisper.backend, whisper.tokenizer
    states = whisper.states(batch.memory.context(slots), *whisper.placed([[tokenizer.sot]] * len(slots)))
    logits = whisper.logits(states)[:, 0]
    languages = backend.softmax(logits[:, backend.array(np.array(list(tokenizer.languages.values())))])
    no_speech = backend.softmax(logits)[:, tokenizer.no_speech]
    return list(map(Glance, backend.host(languages), backend.host(no_speech).tolist()))
