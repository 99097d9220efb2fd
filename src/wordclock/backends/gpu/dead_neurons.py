"""An encoder's weights without its dead neurons, which one pass over some speech shows."""

from collections import ChainMap

import numpy as np
import torch
from torch import Tensor

from wordclock.backends.base import Floats, Ints, Weights
from wordclock.backends.encoder_decoder import Network
from wordclock.backends.gpu.ops import TorchOps
from wordclock.backends.pruning import Linear, live_neurons, pruned
from wordclock.backends.thinning import Thinning

MULTIPLE = 256  # of neurons: the columns of the widest tile


class Pruning(TorchOps):
    """Runs the layers as they are, and notes smaller weights for each two that have a GELU between them."""

    def __init__(self, weights: Weights, device: str, frames: Ints) -> None:
        super().__init__(weights, device, torch.float16)
        self.frames, self.smaller = frames, dict[str, Floats]()
        self.last: tuple[str, Tensor, Tensor] | None = None  # a layer, its inputs and its outputs
        self.activations: Tensor | None = None  # of those outputs

    def linear(self, x: Tensor, name: str) -> Tensor:
        if self.last and x is self.activations:
            self.prune(*self.last, x, name)
        self.last = name, x, super().linear(x, name)
        return self.last[2]

    def gelu(self, x: Tensor) -> Tensor:
        self.activations = super().gelu(x)
        return self.activations

    def prune(self, first: str, inputs: Tensor, outputs: Tensor, activations: Tensor, second: str) -> None:
        kept = live_neurons(layer := self.whole(first), self.rows(inputs), self.rows(outputs), MULTIPLE)
        if len(kept) < len(layer.bias):
            layers = pruned(layer, self.whole(second), kept, self.rows(activations))
            for name, (weight, bias) in zip((first, second), layers, strict=True):
                self.smaller |= {f"{name}.weight": weight, f"{name}.bias": bias}

    def rows(self, x: Tensor) -> Floats:
        return x[0].float().cpu().numpy()[self.frames]

    def whole(self, name: str) -> Linear:
        return Linear(*(self.read(f"{name}.{part}").float().cpu().numpy() for part in ("weight", "bias")))


def without_dead_neurons(network: Network, device: str) -> Weights:
    mel = network.speech()
    # With every frame, the padding would outweigh the speech.
    thinning = Thinning.of(mel.cpu().numpy(), np.zeros(0, np.int64))
    ops = Pruning(network.weights, device, np.cumsum(thinning.sizes) - 1)
    for _ in network.encoder(ops, mel[None]):
        pass
    return ChainMap(ops.smaller, network.weights)  # type: ignore[arg-type]
