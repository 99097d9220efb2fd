"""A checkpoint on a device: it encodes windows, and runs the decoder over given tokens."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from wordclock.asr.sample import sample_speech
from wordclock.asr.whisper import network
from wordclock.asr.whisper.checkpoint import Checkpoint
from wordclock.asr.whisper.dims import Head
from wordclock.asr.whisper.dither import DITHERED_SAMPLES, with_dither
from wordclock.backends.base import Array, Floats, joined_passes, passes, rectangle
from wordclock.backends.encoder_decoder import CrossAttentionCache, EncoderDecoderBackend, KVCache, Network
from wordclock.media.mel import WINDOW_SAMPLES, log_mel, power_spectrum
from wordclock.transcript import SAMPLE_RATE

SCORED_AT_ONCE = 8  # texts; the probabilities of every token at each of a text's places take 200 MB


@dataclass(eq=False)
class WhisperBatch:
    """Whisper's `Encoded`."""

    cross_attention: CrossAttentionCache
    seconds: list[float]  # of audio in each window; the rest is padding
    power: Array  # (slots, 3000, 201), or None if the windows came as a mel


@dataclass
class ForcedPass:
    attention: Array  # logits, (texts, heads, tokens, 1500), each row up to a constant
    logprobs: Array | None  # (texts, tokens - 1): of each next token, among the text tokens


class Whisper:
    def __init__(self, checkpoint: Checkpoint, backend: EncoderDecoderBackend) -> None:
        self.checkpoint, self.backend = checkpoint, backend
        self.dims, self.tokenizer = checkpoint.dims, checkpoint.tokenizer
        encoder = partial(network.encoder, self.dims)
        self.engine = backend.load(
            Network(encoder, checkpoint.weights, self.dims.shape, checkpoint.prepared, self.sample_mel)
        )
        self.prompt_room = self.dims.n_text_ctx // 2 - 1
        heads = checkpoint.alignment_heads
        self.alignment_heads = heads if self.has_heads(heads) else None
        if backend.device != "cpu":
            self.warm_up()

    def warm_up(self) -> None:
        """Move the weights to the GPU now, so that a lack of memory is reported before any audio is read."""
        with self.backend.working():
            cache = self.encode([np.zeros(SAMPLE_RATE, np.float32)]).cross_attention.kv_cache([0])
            self.backend.host(self.logits(self.states(cache, *self.placed([[self.tokenizer.sot]]))))
            self.backend.save_weights()

    def has_heads(self, heads: Sequence[Head]) -> bool:
        layers, per_layer = range(self.dims.n_text_layer), range(self.dims.n_text_head)
        return bool(heads) and all(layer in layers and head in per_layer for layer, head in heads)

    def encode(self, windows: Sequence[Floats], dithered: Collection[int] = ()) -> WhisperBatch:
        flags = [slot in dithered and len(each) < DITHERED_SAMPLES for slot, each in enumerate(windows)]
        groups = zip(*(passes(each, self.backend.pass_size) for each in (windows, flags)), strict=True)
        parts = self.backend.each(lambda group: self.spectra(*group), list(groups))
        power, mel = joined_passes(self.backend.xp, parts)
        return WhisperBatch(self.engine.encode(mel), [len(window) / SAMPLE_RATE for window in windows], power)

    def sample_mel(self) -> Array:
        return self.spectra([sample_speech()])[1][0]

    def spectra(self, windows: Sequence[Floats], dithered: Sequence[bool] = ()) -> tuple[Array, Array]:
        """Return the power spectrum and the log-mel."""
        backend = self.backend
        power = power_spectrum(backend, backend.stacked(windows, WINDOW_SAMPLES))
        lengths = [len(window) * flag for window, flag in zip(windows, dithered, strict=False)]
        return power, log_mel(
            backend, with_dither(backend, power, lengths) if any(lengths) else power, self.dims.n_mels
        )

    def encode_mel(self, mel: Array, seconds: Sequence[float]) -> WhisperBatch:
        """Encode (windows, 3000, bands), which is on the device."""
        return WhisperBatch(self.engine.encode(mel), list(seconds), None)

    def states(self, cache: KVCache, tokens: Array, positions: Array) -> Array:
        return network.decoder(self.dims, self.engine.ops, cache, tokens, positions)

    def logits(self, states: Array) -> Array:
        xp = self.backend.xp
        return xp.asarray(network.logits(self.engine.ops, states), dtype=xp.float32)

    def placed(self, texts: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        """Return tokens and their positions from 0, on the device."""
        tokens = rectangle(texts)
        return self.backend.array(tokens), self.backend.array(np.indices(tokens.shape)[1])

    def force(
        self,
        batch: WhisperBatch,
        slots: Sequence[int],
        texts: Sequence[Sequence[int]],
        heads: Sequence[Head],
        scored: bool = False,
    ) -> ForcedPass:
        """Run the decoder once over given tokens. Unless they are scored, stop at the last of the heads."""
        xp, cache = self.backend.xp, batch.cross_attention.kv_cache(slots)
        tokens, positions = self.placed(texts)
        maps = xp.empty(
            (len(texts), len(heads), tokens.shape[1], self.dims.n_audio_ctx),
            dtype=xp.float32,
            device=self.backend.device,
        )

        def watch(layer: int, queries: Array) -> bool:
            for place, (its_layer, head) in enumerate(heads):
                if its_layer == layer:
                    cache.audio_logits(layer, queries, head, maps[:, place])
            return not scored and layer >= max(heads)[0]

        states = network.decoder(self.dims, self.engine.ops, cache, tokens, positions, watch)
        return ForcedPass(maps, self.text_logprobs(states[:, :-1], tokens[:, 1:]) if scored else None)

    def text_logprobs(self, states: Array, tokens: Array) -> Array:
        xp, eot = self.backend.xp, self.tokenizer.eot
        if len(states) > SCORED_AT_ONCE:
            some = (slice(first, first + SCORED_AT_ONCE) for first in range(0, len(states), SCORED_AT_ONCE))
            return xp.concatenate([self.text_logprobs(states[rows], tokens[rows]) for rows in some])
        probabilities = self.backend.softmax(self.logits(states)[:, :, :eot]).reshape(-1, eot)
        rows = xp.arange(len(probabilities), device=self.backend.device)
        chosen = probabilities[rows, xp.clip(tokens, 0, eot - 1).reshape(-1)].reshape(tokens.shape)
        return xp.log(xp.clip(chosen, 1e-30, None))
