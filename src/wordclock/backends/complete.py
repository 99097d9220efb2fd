"""All that the CPU and the GPU offer. A model asks only for the part that it needs."""

from typing import Protocol

from wordclock.backends.encoder_decoder import EncoderDecoderBackend
from wordclock.backends.packed import PackedBackend


class CompleteBackend(EncoderDecoderBackend, PackedBackend, Protocol):
    pass
