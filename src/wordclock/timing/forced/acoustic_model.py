"""A small network that finds phones, pauses and borders in the mel, whichever checkpoint is in use."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from wordclock.backends.base import Array, Ops, Weights

BANDS = 80
# Each level runs at half the frame rate of the one before, so the wide layers with most weights are cheap.
DILATIONS = {"fine": (1, 2), "middle_down": (1, 2), "coarse": (1, 2, 4, 8, 1, 2, 4), "middle_up": (1, 2)}
STRIDE = 4  # frames to a step of the coarsest level
CONTEXT = 112  # frames to each side that a frame's result depends on, rounded up
EDGE_REACH = 12  # frames to each side of an edge that the refiner weighs


class Emissions(NamedTuple):
    """Logits and features for every frame: (batch, frames, ...)."""

    halves: Array  # which half of which phone sounds; class 0 is no speech
    borders: Array  # whether a phone changes, a word starts, a word ends, just before this frame
    features: Array  # for `edge_logits`


@cache
def shipped_weights() -> Weights:
    stored = load(files("wordclock.timing.forced").joinpath("precise.safetensors").read_bytes())
    return {name: values.astype(np.float32) for name, values in stored.items()}


def acoustic_model(ops: Ops, xp: Any, mel: Array) -> Emissions:
    """Run the network. `mel` is (batch, a multiple of STRIDE frames, BANDS), and each item peaks at 1."""

    def relu(x: Array) -> Array:
        return xp.clip(x, 0, None)

    def residual(x: Array, level: str) -> Array:
        for index, dilation in enumerate(DILATIONS[level]):
            x = x + ops.conv(relu(x), f"acoustic.{level}.{index}", dilation=dilation)
        return x

    fine = relu(ops.conv(mel, "acoustic.first"))
    middle = residual(ops.conv(fine, "acoustic.to_middle", stride=2), "middle_down")
    coarse = residual(ops.conv(relu(middle), "acoustic.to_coarse", stride=2), "coarse")
    middle = residual(
        middle + ops.linear(relu(coarse), "acoustic.from_coarse").reshape(middle.shape), "middle_up"
    )
    fine = relu(residual(fine + ops.linear(relu(middle), "acoustic.from_middle").reshape(fine.shape), "fine"))
    return Emissions(ops.linear(fine, "acoustic.halves"), ops.linear(fine, "acoustic.borders"), fine)


def edge_logits(ops: Ops, xp: Any, features: Array, before: Array, after: Array) -> Array:
    """Score where, in (edges, frames, features), the phone `before` gives way to `after`: (edges, frames)."""
    phones = ops.lookup(before, "edge.before") + ops.lookup(after, "edge.after")
    hidden = xp.clip(ops.linear(features, "edge.first") + phones[:, None], 0, None)
    hidden = xp.clip(ops.conv(hidden, "edge.second"), 0, None)
    return ops.linear(hidden, "edge.last")[:, :, 0]
