"""Whisper's encoder and decoder, for every backend."""

from collections.abc import Callable, Iterator

import numpy as np

from wordclock.asr.whisper.dims import Dims
from wordclock.backends.base import Array, Ops, ResidualOps
from wordclock.backends.encoder_decoder import KVCache

Thin = Callable[[Array], Array]


def hidden_layer(ops: Ops, x: Array, block: str) -> Array:
    """The first half of a feed-forward block."""
    return ops.gelu(ops.linear(ops.norm(x, f"{block}.final_layer_norm"), f"{block}.fc1"))


def queries_keys_values(ops: Ops, x: Array, block: str) -> Array:
    return ops.linear(ops.norm(x, f"{block}.self_attn_layer_norm"), f"{block}.self_attn.qkv")


def audio_states(dims: Dims, ops: Ops, mel: Array, thin: Thin | None = None) -> Array:
    """(batch, 3000, bands) -> (batch, 1500, channels), or fewer frames if `thin` joins some."""
    x = ops.gelu(ops.conv(mel, "encoder.conv1"))
    x = ops.gelu(ops.conv(x, "encoder.conv2", stride=2))
    x = x + ops.lookup(np.arange(dims.n_audio_ctx), "encoder.embed_positions")
    x = thin(x) if thin else x
    for layer in range(dims.n_audio_layer):
        block = f"encoder.layers.{layer}"
        attended = ops.attention(queries_keys_values(ops, x, block), dims.n_audio_head)
        x = x + ops.linear(attended, f"{block}.self_attn.out_proj")
        x = x + ops.linear(hidden_layer(ops, x, block), f"{block}.fc2")
    return ops.norm(x, "encoder.layer_norm")


def encoder(dims: Dims, ops: Ops, mel: Array, thin: Thin | None = None) -> Iterator[Array]:
    """All that the decoder needs of the audio: each of its layers' keys and values."""
    states = audio_states(dims, ops, mel, thin)
    for layer in range(dims.n_text_layer):
        yield ops.linear(states, f"decoder.layers.{layer}.encoder_attn.kv")


def decoder(
    dims: Dims,
    ops: ResidualOps,
    cache: KVCache,
    tokens: Array,
    positions: Array,
    watch: Callable[[int, Array], bool] | None = None,
) -> Array:
    """Tokens and positions (rows, count) -> (rows, count, channels).

    `watch` is shown each layer's cross-attention queries, and ends the pass by returning True.
    """
    x = ops.lookup(tokens, "decoder.embed_tokens") + ops.lookup(positions, "decoder.embed_positions")
    for layer in range(dims.n_text_layer):
        block = f"decoder.layers.{layer}"
        read = cache.attend_text(layer, queries_keys_values(ops, x, block), positions)
        x = ops.add_linear(x, read, f"{block}.self_attn.out_proj")
        queries = ops.linear(ops.norm(x, f"{block}.encoder_attn_layer_norm"), f"{block}.encoder_attn.q_proj")
        if watch and watch(layer, queries):
            break
        x = ops.add_linear(x, cache.attend_audio(layer, queries), f"{block}.encoder_attn.out_proj")
        x = ops.add_linear(x, hidden_layer(ops, x, block), f"{block}.fc2")
    return x


def logits(ops: Ops, x: Array) -> Array:
    return ops.linear(ops.norm(x, "decoder.layer_norm"), "proj_out")
