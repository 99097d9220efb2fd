"""The members of openai-whisper's model object, as a base of `wordclock.Model`."""

import base64
import gzip
import zlib
from typing import Any

import numpy as np

from wordclock.asr.base import Recognizer
from wordclock.asr.whisper.dims import Dims
from wordclock.asr.whisper.recognizer import WhisperRecognizer
from wordclock.compat import decoding
from wordclock.errors import UsageError

ModelDimensions = Dims
TOKENS_BESIDE_LANGUAGES = 51765  # in an English-only vocabulary; a multilingual one has one more


class Device(str):
    """Such as "cpu" or "cuda:0". PyTorch takes it wherever it takes a device."""

    @property
    def type(self) -> str:
        return self.partition(":")[0]


class WhisperMembers:
    recognizer: Recognizer

    @property
    def whisper(self) -> WhisperRecognizer:
        if not isinstance(self.recognizer, WhisperRecognizer):
            raise UsageError(f"this needs a Whisper model such as turbo or base, not {self.recognizer.name}")
        return self.recognizer

    @property
    def dims(self) -> Dims:
        return self.whisper.dims

    @property
    def device(self) -> Device:
        return Device(self.recognizer.backend.device)

    @property
    def is_multilingual(self) -> bool:
        return len(self.recognizer.languages) > 1

    @property
    def num_languages(self) -> int:
        """Count the vocabulary's language tokens, which an English-only model has too."""
        return self.dims.n_vocab - TOKENS_BESIDE_LANGUAGES - self.is_multilingual

    def set_alignment_heads(self, dump: Any) -> None:
        """Set the classic aligner's heads: (layer, head) pairs, or openai-whisper's packed mask."""
        layers, per_layer = self.dims.n_text_layer, self.dims.n_text_head
        try:
            if isinstance(dump, bytes | str):
                mask = np.frombuffer(gzip.decompress(base64.b85decode(dump)), bool)
                dump = np.argwhere(mask.reshape(layers, per_layer)).tolist()
            heads = [(int(layer), int(head)) for layer, head in dump]
        except (ValueError, TypeError, OSError, EOFError, zlib.error):
            heads = []
        if not self.whisper.has_heads(heads):
            raise UsageError(f"these are not heads of a model with {layers} layers of {per_layer} heads")
        self.whisper.alignment_heads = heads

    detect_language = decoding.detect_language
    decode = decoding.decode
