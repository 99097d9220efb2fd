"""A small network that finds phones, pauses and borders in the mel, whichever checkpoint is in use."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from wordclock.backends.base import Array, Ops, Weights

BANDS = 80
DILATIONS = (1, 2, 4, 8, 16, 1, 2)  # of the layers that run at half the frame rate
FINE_DILATIONS = (1, 2)
CONTEXT = 2 * sum(DILATIONS) + sum(FINE_DILATIONS) + 6  # frames to each side that a frame's result depends on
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
    """Run the network. `mel` is (batch, an even number of frames, BANDS), and each item peaks at 1."""
    fine = xp.clip(ops.conv(mel, "acoustic.first"), 0, None)
    coarse = ops.conv(fine, "acoustic.down", stride=2)
    for index, dilation in enumerate(DILATIONS):
        coarse = coarse + ops.conv(xp.clip(coarse, 0, None), f"acoustic.coarse.{index}", dilation=dilation)
    fine = fine + ops.linear(xp.clip(coarse, 0, None), "acoustic.up").reshape(fine.shape)
    for index, dilation in enumerate(FINE_DILATIONS):
        fine = fine + ops.conv(xp.clip(fine, 0, None), f"acoustic.fine.{index}", dilation=dilation)
    fine = xp.clip(fine, 0, None)
    return Emissions(ops.linear(fine, "acoustic.halves"), ops.linear(fine, "acoustic.borders"), fine)


def edge_logits(ops: Ops, xp: Any, features: Array, before: Array, after: Array) -> Array:
    """Score where, in (edges, frames, features), the phone `before` gives way to `after`: (edges, frames)."""
    phones = ops.lookup(before, "edge.before") + ops.lookup(after, "edge.after")
    hidden = xp.clip(ops.linear(features, "edge.first") + phones[:, None], 0, None)
    hidden = xp.clip(ops.conv(hidden, "edge.second"), 0, None)
    return ops.linear(hidden, "edge.last")[:, :, 0]
