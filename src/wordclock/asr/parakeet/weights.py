"""From the tensors of transformers' ParakeetForTDT to those that network.py uses.

Whatever is constant is folded into a layer: batch norms, scales, the attention's two biases and the
projection of its position embeddings. Each tensor is worked out when it is read.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from wordclock.asr.parakeet.config import ParakeetConfig
from wordclock.asr.tensors import LazyTensor
from wordclock.backends.base import Floats

BATCH_NORM_EPSILON = 1e-5
Tensors = Iterator[tuple[str, LazyTensor]]


class Stored:
    def __init__(self, tensors: dict[str, LazyTensor]) -> None:
        self.tensors = tensors

    def __getitem__(self, key: str) -> Floats:
        return self.tensors[key]().astype(np.float32, copy=False)

    def bias(self, name: str) -> Any:
        return self[f"{name}.bias"] if f"{name}.bias" in self.tensors else np.float32(0)

    def layer(
        self, name: str, source: str = "", scale: float = 1, arrange: Callable[[Floats], Floats] | None = None
    ) -> Tensors:
        """Yield a layer's weight and any bias. Without `arrange`, a 1 x 1 kernel is flattened."""
        source = source or name

        def read(kind: str) -> Floats:
            values = self[f"{source}.{kind}"]
            values = values if scale == 1 else values * np.float32(scale)
            return arrange(values) if arrange and kind == "weight" else values.reshape(values.shape[:2])

        yield f"{name}.weight", partial(read, "weight")
        if f"{source}.bias" in self.tensors:
            yield f"{name}.bias", partial(read, "bias")


def network_tensors(config: ParakeetConfig, tensors: dict[str, LazyTensor]) -> dict[str, LazyTensor]:
    stored = Stored(tensors)
    found = dict(subsampling(config, stored)) | dict(transducer(config, stored))
    for layer in range(config.layers):
        block = f"encoder.layers.{layer}"
        found.update(attention(config, stored, f"{block}.self_attn"))
        found.update(convolution(stored, f"{block}.conv"))
        for part in "feed_forward1", "self_att", "conv", "feed_forward2", "out":
            found.update(stored.layer(f"{block}.norm_{part}"))
        for part in "feed_forward1", "feed_forward2":
            found.update(stored.layer(f"{block}.{part}.linear1"))
            found.update(stored.layer(f"{block}.{part}.linear2", scale=0.5))
    return found


def subsampling(config: ParakeetConfig, stored: Stored) -> Tensors:
    def channels_last(weight: Floats) -> Floats:
        return weight[:, 0].transpose(1, 2, 0)

    def bands_first(weight: Floats) -> Floats:
        by_channel = weight.reshape(len(weight), -1, -(-config.bands // config.subsampling))
        return by_channel.swapaxes(1, 2).reshape(weight.shape)

    source, scale = "encoder.subsampling", config.width**0.5 if config.scale_input else 1
    for stage in range(config.halvings):
        place = max(3 * stage - 1, 0)
        yield from stored.layer(
            f"subsampling.depthwise.{stage}", f"{source}.layers.{place}", 1, channels_last
        )
        if stage:
            yield from stored.layer(f"subsampling.pointwise.{stage}", f"{source}.layers.{place + 1}")
    yield from stored.layer("subsampling.linear", f"{source}.linear", scale, bands_first)


@cache
def position_embeddings(reach: int, width: int) -> Floats:
    """Return the sinusoids of the query's place less the key's, from `reach` down: (2 x reach, width).

    They lose their mean, which a softmax ignores and which would take up most of int8's range.
    """
    angles = np.arange(reach, -reach, -1)[:, None] * 10000 ** (-np.arange(0, width, 2) / width)
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(2 * reach, width)
    return (waves - waves.mean(axis=0)).astype(np.float32)


def attention(config: ParakeetConfig, stored: Stored, name: str) -> Tensors:
    """The queries take on the bias u. The term for distance then needs only v less u."""
    heads, size = config.heads, config.width // config.heads
    projections = [f"{name}.{letter}_proj" for letter in "qkv"]

    def biases() -> Floats:
        joined = np.stack([np.broadcast_to(stored.bias(each), config.width) for each in projections])
        joined[0] += stored[f"{name}.bias_u"].ravel()
        return joined.ravel()

    def by_distance(projection: Floats) -> Floats:
        return position_embeddings(config.reach, config.width) @ projection.swapaxes(1, 2) * size**-0.5

    def projection() -> Floats:
        return stored[f"{name}.relative_k_proj.weight"].reshape(heads, size, -1)

    def offsets() -> Floats:
        rest = stored[f"{name}.bias_v"] - stored[f"{name}.bias_u"]
        return by_distance(rest[:, None] @ projection()).ravel()

    yield f"{name}.qkv.weight", lambda: np.concatenate([stored[f"{each}.weight"] for each in projections])
    yield f"{name}.qkv.bias", biases
    yield f"{name}.distances.weight", lambda: by_distance(projection()).reshape(-1, size)
    yield f"{name}.distances.bias", offsets
    yield from stored.layer(f"{name}.out_proj", f"{name}.o_proj")


def convolution(stored: Stored, name: str) -> Tensors:
    def gains() -> Floats:
        return stored[f"{name}.norm.weight"] / np.sqrt(
            stored[f"{name}.norm.running_var"] + BATCH_NORM_EPSILON
        )

    def bias() -> Floats:
        centred = stored.bias(f"{name}.depthwise_conv") - stored[f"{name}.norm.running_mean"]
        return centred * gains() + stored[f"{name}.norm.bias"]

    yield f"{name}.depthwise.weight", lambda: stored[f"{name}.depthwise_conv.weight"][:, 0].T * gains()
    yield f"{name}.depthwise.bias", bias
    yield from stored.layer(f"{name}.pointwise_conv1")
    yield from stored.layer(f"{name}.pointwise_conv2")


def transducer(config: ParakeetConfig, stored: Stored) -> Tensors:
    """An LSTM layer becomes one linear layer over its input and its hidden state, side by side."""

    def both(kind: str, layer: int) -> list[Floats]:
        return [stored[f"decoder.lstm.{kind}_{source}_l{layer}"] for source in ("ih", "hh")]

    for layer in range(config.decoder_layers):
        yield f"decoder.lstm.{layer}.weight", partial(lambda at: np.hstack(both("weight", at)), layer)
        yield f"decoder.lstm.{layer}.bias", partial(lambda at: np.add(*both("bias", at)), layer)
    yield from stored.layer("decoder.embed_tokens", "decoder.embedding")
    for name in "decoder.decoder_projector", "encoder_projector", "joint.head":
        yield from stored.layer(name)
