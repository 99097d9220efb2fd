"""A checkpoint on a device: encode windows, and read a given text over them."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import numpy as np

from wordclock.asr.whisper import network
from wordclock.asr.whisper.checkpoint import Checkpoint, open_checkpoint
from wordclock.asr.whisper.dims import Head
from wordclock.asr.whisper.sample import sample_speech
from wordclock.backends import open_backend
from wordclock.backends.base import Array, Floats, Ints, passes, stacked
from wordclock.backends.encoder_decoder import CrossAttentionCache, EncoderDecoderBackend, KVCache, Network
from wordclock.errors import ModelError
from wordclock.media.mel import WINDOW_SAMPLES, log_mel, power_spectrum
from wordclock.options import ModelOptions
from wordclock.transcript import SAMPLE_RATE
from wordclock.vad.segmentation import Vad, load_vad

log = logging.getLogger("wordclock")

SCORED_AT_ONCE = 8  # texts; the probabilities of every token at each of a text's places take 200 MB


@dataclass
class Batch:
    """Encoded windows, one slot each. Decoding, retries, language detection and alignment all read it."""

    memory: CrossAttentionCache
    seconds: list[float]  # of audio in each window; the rest is padding
    power: Array | None  # (slots, 3000, 201), unless the windows came as a mel


@dataclass
class Reading:
    attention: Array  # logits, (texts, heads, tokens, 1500), each row up to a constant
    logprobs: Array | None  # (texts, tokens - 1): of each next token, among the text tokens


def rectangle(texts: Sequence[Sequence[int] | Ints]) -> Ints:
    """Padded at the end, where no earlier token can see it."""
    tokens = np.zeros((len(texts), max(map(len, texts))), np.int64)
    for row, text in zip(tokens, texts, strict=True):
        row[: len(text)] = text
    return tokens


class Whisper:
    def __init__(
        self,
        checkpoint: Checkpoint,
        backend: EncoderDecoderBackend,
        detector: Vad,
        batch_size: int | None = None,
    ) -> None:
        self.checkpoint, self.backend, self.detector = checkpoint, backend, detector
        self.dims, self.tokenizer = checkpoint.dims, checkpoint.tokenizer
        encoder = partial(network.encoder, self.dims)
        self.engine = backend.load(
            Network(encoder, checkpoint.weights, self.dims.shape, checkpoint.prepared, self.sample_mel)
        )
        self.batch_size = batch_size or self.engine.batch_size
        heads = checkpoint.alignment_heads
        self.alignment_heads = heads if self.has_heads(heads) else None
        if backend.device != "cpu":
            self.warm_up()

    def warm_up(self) -> None:
        """Weights go to a GPU as they are used. If they do not fit, that is said before any audio is read."""
        try:
            with self.working():
                context = self.encode([np.zeros(SAMPLE_RATE, np.float32)]).memory.kv_cache([0])
                self.backend.host(self.logits(self.states(context, *self.placed([[self.tokenizer.sot]]))))
        except MemoryError:
            raise self.too_large() from None

    def working(self, chores: Iterable[None] = ()) -> AbstractContextManager[None]:
        """Around a stretch of work with the model. If the device is full, it raises MemoryError."""
        return self.backend.working()

    @property
    def overlaps(self) -> bool:
        return self.engine.overlaps and self.batch_size > 1

    def halve_batch(self) -> None:
        if self.batch_size == 1:
            raise self.too_large()
        self.batch_size //= 2
        log.info("out of memory; going on with %d windows at a time", self.batch_size)
        self.engine.shrink(self.batch_size)
        self.backend.free_memory()

    def too_large(self) -> ModelError:
        name, device = self.checkpoint.name, self.backend.device
        return ModelError(
            f"{name}: too little memory is free on {device}; use a smaller model or another device"
        )

    def has_heads(self, heads: Sequence[Head]) -> bool:
        layers, per_layer = range(self.dims.n_text_layer), range(self.dims.n_text_head)
        return bool(heads) and all(layer in layers and head in per_layer for layer, head in heads)

    def encode(self, windows: Sequence[Floats]) -> Batch:
        """Each window is up to 30 s of samples."""
        parts = self.backend.each(self.spectra, passes(windows, self.backend.pass_size))
        power, mel = map(self.backend.xp.concatenate, zip(*parts, strict=True)) if parts[1:] else parts[0]
        return Batch(self.engine.encode(mel), [len(window) / SAMPLE_RATE for window in windows], power)

    def sample_mel(self) -> Array:
        return self.spectra([sample_speech()])[1][0]

    def spectra(self, windows: Sequence[Floats]) -> tuple[Array, Array]:
        """The power and the mel."""
        backend = self.backend
        power = power_spectrum(backend, stacked(backend, windows, WINDOW_SAMPLES))
        return power, log_mel(backend, power, self.dims.n_mels)

    def proceed(self, batch: Batch) -> None:
        """A GPU only begins to encode a batch, until it is told to go on or the batch is read."""
        batch.memory.proceed()

    def encode_mel(self, mel: Array, seconds: Sequence[float]) -> Batch:
        """From (windows, 3000, bands) on the device."""
        return Batch(self.engine.encode(mel), list(seconds), None)

    def states(self, context: KVCache, tokens: Array, positions: Array) -> Array:
        return network.decoder(self.dims, self.engine.ops, context, tokens, positions)

    def logits(self, states: Array) -> Array:
        xp = self.backend.xp
        return xp.asarray(network.logits(self.engine.ops, states), dtype=xp.float32)

    def placed(self, texts: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        """Tokens and their positions from 0, on the device."""
        tokens = rectangle(texts)
        return self.backend.array(tokens), self.backend.array(np.indices(tokens.shape)[1])

    def read(
        self,
        batch: Batch,
        slots: Sequence[int],
        texts: Sequence[Sequence[int]],
        heads: Sequence[Head],
        scored: bool = False,
    ) -> Reading:
        """One pass over given tokens. Unless they are to be scored, it ends at the last of the heads."""
        xp, context = self.backend.xp, batch.memory.kv_cache(slots)
        tokens, positions = self.placed(texts)
        maps = xp.empty(
            (len(texts), len(heads), tokens.shape[1], self.dims.n_audio_ctx),
            dtype=xp.float32,
            device=self.backend.device,
        )

        def watch(layer: int, queries: Array) -> bool:
            for place, (its_layer, head) in enumerate(heads):
                if its_layer == layer:
                    context.audio_logits(layer, queries, head, maps[:, place])
            return not scored and layer >= max(heads)[0]

        states = network.decoder(self.dims, self.engine.ops, context, tokens, positions, watch)
        return Reading(maps, self.text_logprobs(states[:, :-1], tokens[:, 1:]) if scored else None)

    def text_logprobs(self, states: Array, tokens: Array) -> Array:
        xp, eot = self.backend.xp, self.tokenizer.eot
        if len(states) > SCORED_AT_ONCE:
            some = (slice(first, first + SCORED_AT_ONCE) for first in range(0, len(states), SCORED_AT_ONCE))
            return xp.concatenate([self.text_logprobs(states[rows], tokens[rows]) for rows in some])
        probabilities = self.backend.softmax(self.logits(states)[:, :, :eot]).reshape(-1, eot)
        rows = xp.arange(len(probabilities), device=self.backend.device)
        chosen = probabilities[rows, xp.clip(tokens, 0, eot - 1).reshape(-1)].reshape(tokens.shape)
        return xp.log(xp.clip(chosen, 1e-30, None))


def load_whisper(options: ModelOptions) -> Whisper:
    backend = open_backend(options)
    checkpoint = open_checkpoint(options.model, options.model_dir)
    return Whisper(checkpoint, backend, load_vad(backend, options.model_dir), options.batch_size)
