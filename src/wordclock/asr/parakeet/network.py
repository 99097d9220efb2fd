"""Parakeet's encoder, prediction network and joint network, for every backend."""

from typing import Any

from wordclock.asr.parakeet.config import ParakeetConfig
from wordclock.backends.base import Array, Ops
from wordclock.backends.packed import PackedOps, Sequences


def subsample(config: ParakeetConfig, ops: PackedOps, mel: Array, valid: Array) -> Array:
    """Shorten (frames, bands) to (frames / subsampling, features). What is not `valid` is padding."""
    x = mel[:, :, None]
    for stage in range(config.halvings):
        x = ops.halving_conv(x, f"subsampling.depthwise.{stage}", valid[:: 2**stage], rectify=stage > 0)
        if stage:
            x = ops.linear(x, f"subsampling.pointwise.{stage}")
    return x.reshape(len(x), -1).clip(0, None)


def feed_forward(ops: PackedOps, x: Array, block: str, name: str) -> Array:
    hidden = ops.silu(ops.linear(ops.norm(x, f"{block}.norm_{name}"), f"{block}.{name}.linear1"))
    return ops.add_linear(x, hidden, f"{block}.{name}.linear2")


def self_attention(ops: PackedOps, x: Array, block: str, heads: int, sequences: Sequences) -> Array:
    qkv = ops.linear(ops.norm(x, f"{block}.norm_self_att"), f"{block}.self_attn.qkv")
    mixed = ops.relative_attention(qkv, f"{block}.self_attn.distances", heads, sequences)
    return ops.add_linear(x, mixed, f"{block}.self_attn.out_proj")


def convolution(ops: PackedOps, x: Array, block: str, sequences: Sequences) -> Array:
    gated = ops.linear(ops.norm(x, f"{block}.norm_conv"), f"{block}.conv.pointwise_conv1")
    mixed = ops.gated_conv(gated, f"{block}.conv.depthwise", sequences)
    return ops.add_linear(x, mixed, f"{block}.conv.pointwise_conv2")


def conformer(config: ParakeetConfig, ops: PackedOps, x: Array, sequences: Sequences) -> Array:
    """Run the encoder's layers over (rows, width), which they may write over."""
    for layer in range(config.layers):
        block = f"encoder.layers.{layer}"
        x = feed_forward(ops, x, block, "feed_forward1")
        x = self_attention(ops, x, block, config.heads, sequences)
        x = convolution(ops, x, block, sequences)
        x = feed_forward(ops, x, block, "feed_forward2")
        x = ops.norm(x, f"{block}.norm_out")
    return x


def predict(ops: Ops, xp: Any, tokens: Array, state: Array) -> Array:
    """Return the prediction network's state after one more token for each row.

    A state is (2 x layers + 1, rows, width): each layer's hidden state and cell, and then the prediction.
    """
    x, parts, width = ops.lookup(tokens, "decoder.embed_tokens"), [], state.shape[2]
    for layer in range(len(state) // 2):
        gates = ops.linear(xp.concatenate([x, state[2 * layer]], axis=1), f"decoder.lstm.{layer}")
        shares = (xp.tanh(gates * 0.5) + 1) * 0.5  # the sigmoid, which NumPy lacks
        admit, keep, show = shares[:, :width], shares[:, width : 2 * width], shares[:, 3 * width :]
        cell = keep * state[2 * layer + 1] + admit * xp.tanh(gates[:, 2 * width : 3 * width])
        parts += [x := show * xp.tanh(cell), cell]
    return xp.stack([*parts, ops.linear(x, "decoder.decoder_projector")])


def joint(ops: Ops, frames: Array, predictions: Array) -> Array:
    """Return the logits of the tokens, and after them those of the durations."""
    return ops.linear((frames + predictions).clip(0, None), "joint.head")
