"""Reads 3D-Speaker's CAM++ checkpoint, folding each batch norm into the layer beside it."""

from io import BytesIO

import numpy as np

from wordclock.asr.tensors import TorchArchive
from wordclock.backends.base import Floats
from wordclock.speakers.campplus import BLOCKS

EPSILON = 1e-5  # of PyTorch's batch norm


class Folding:
    def __init__(self, content: bytes) -> None:
        self.stored = TorchArchive(BytesIO(content)).load()
        self.weights: dict[str, Floats] = {}

    def norm(self, name: str) -> tuple[Floats, Floats]:
        """Return a batch norm's gain and shift."""
        affine = f"{name}.weight" in self.stored
        weight, bias = (self.stored[f"{name}.{part}"]() for part in ("weight", "bias")) if affine else (1, 0)
        gain = weight / np.sqrt(self.stored[f"{name}.running_var"]() + EPSILON)
        return gain, bias - gain * self.stored[f"{name}.running_mean"]()

    def layer(self, name: str, source: str, after: str | None = None, before: str | None = None) -> None:
        """Take a layer, with the batch norm that comes after it and the one before its input's ReLU."""
        weight = self.stored[f"{source}.weight"]()
        if after:
            gain, self.weights[f"{name}.bias"] = self.norm(after)
            weight = (weight.T * gain).T
        elif f"{source}.bias" in self.stored:
            self.weights[f"{name}.bias"] = self.stored[f"{source}.bias"]()
        if before:
            self.weights[f"{name}.gain"], self.weights[f"{name}.shift"] = self.norm(before)
        self.weights[f"{name}.weight"] = weight


def read_weights(content: bytes) -> dict[str, Floats]:
    folding = Folding(content)
    fold_front_end(folding)
    for number, (layers, _) in enumerate(BLOCKS, 1):
        for layer in range(layers):
            name, source = f"block{number}.{layer}", f"xvector.block{number}.tdnnd{layer + 1}"
            norms = f"{source}.nonlinear2.batchnorm", f"{source}.nonlinear1.batchnorm"
            folding.layer(f"{name}.bottleneck", f"{source}.linear1", *norms)
            for part, theirs in ("local", "linear_local"), ("context", "linear1"), ("mask", "linear2"):
                folding.layer(f"{name}.{part}", f"{source}.cam_layer.{theirs}")
        source = f"xvector.transit{number}"
        after = "xvector.out_nonlinear.batchnorm" if number == len(BLOCKS) else None
        folding.layer(f"transit{number}", f"{source}.linear", after, f"{source}.nonlinear.batchnorm")
    folding.layer("embedding", "xvector.dense.linear", "xvector.dense.nonlinear.batchnorm")
    return {name: np.ascontiguousarray(values, np.float32) for name, values in folding.weights.items()}


def fold_front_end(folding: Folding) -> None:
    for block in "", "layer1.0.", "layer1.1.", "layer2.0.", "layer2.1.":
        for number in 1, 2:
            folding.layer(f"{block}conv{number}", f"head.{block}conv{number}", f"head.{block}bn{number}")
    for name in "layer1.0.shortcut", "layer2.0.shortcut":
        folding.layer(name, f"head.{name}.0", f"head.{name}.1")
    folding.layer("tdnn", "xvector.tdnn.linear", "xvector.tdnn.nonlinear.batchnorm")
    # Its inputs are flattened channel by channel there, and band by band here.
    weight = folding.weights["tdnn.weight"]
    channels = len(folding.weights["conv2.weight"])
    by_band = weight.reshape(len(weight), channels, -1, weight.shape[2]).swapaxes(1, 2)
    folding.weights["tdnn.weight"] = by_band.reshape(weight.shape)
