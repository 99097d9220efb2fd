"""Finds the dead neurons of a feed-forward block, and leaves them out.

Weight decay has shrunk the input weights of a third of the neurons in turbo's encoder, so that any sound
leaves them in GELU's flat tail. Their outputs hardly vary, and become part of the next layer's bias. A neuron
that is only seldom active has large weights, and stays. A tenth of Parakeet's lie in SiLU's tail.
"""

from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Ints

# Of a neuron's input to GELU. In turbo's first 20 layers, the dead ones have a mean of -3.5 to -4.1 and a
# spread of about 0.1. On songs, noises and ten languages, none of those that pass gives more than 0.06.
WIDEST_SPREAD = 0.25
SPREADS, HIGHEST = 6, -2.25  # so many spreads above its mean, it still lies below this
# The same for SiLU. Parakeet's dead neurons have a mean of -10 to -20 and a spread of about 1. On songs,
# noises, meetings and a dozen languages, none of those that pass gives more than 0.2.
HIGHEST_FOR_SILU = -5.0


class Linear(NamedTuple):
    weight: Floats  # (outputs, inputs)
    bias: Floats


def live_neurons(first: Linear, inputs: Floats, outputs: Floats, multiple: int) -> Ints:
    """Return the neurons to keep, in order, given the first layer's inputs and outputs on some speech.

    The liveliest of the dead ones fill the count up to a multiple.
    """
    spreads, highest = _reach(first, inputs, outputs)
    return _liveliest(np.where(spreads < WIDEST_SPREAD, highest, np.inf), HIGHEST, multiple)


def live_silu_neurons(first: Linear, second: Linear, inputs: Floats, outputs: Floats, multiple: int) -> Ints:
    """The same for SiLU. A few that look dead fire hard on rare frames, but those have large weights."""
    sizes = np.linalg.norm(first.weight, axis=1), np.linalg.norm(second.weight, axis=0)
    is_small = np.all([own < np.median(own) for own in sizes], axis=0)
    highest = np.where(is_small, _reach(first, inputs, outputs)[1], np.inf)
    return _liveliest(highest, HIGHEST_FOR_SILU, multiple)


def _reach(first: Linear, inputs: Floats, outputs: Floats) -> tuple[Floats, Floats]:
    """Return each neuron's spread, and the highest value that it can be expected to reach."""
    # A sample can miss the direction in which a neuron looks, so the size of its weights counts too.
    by_weights = np.sqrt(np.einsum("ij,ij,j->i", first.weight, first.weight, inputs.var(axis=0)))
    spreads = np.maximum(outputs.std(axis=0), by_weights)
    return spreads, outputs.mean(axis=0) + SPREADS * spreads


def _liveliest(highest: Floats, least: float, multiple: int) -> Ints:
    count = max(int((highest >= least).sum()), 1)
    return np.sort(np.argsort(-highest)[: count + -count % multiple])


def pruned(first: Linear, second: Linear, kept: Ints, activations: Floats) -> tuple[Linear, Linear]:
    """Return both layers with only these neurons. The others count with their mean activation."""
    constants = activations.mean(axis=0)
    constants[kept] = 0
    bias = second.bias + np.einsum("ij,j", second.weight, constants)
    return Linear(first.weight[kept], first.bias[kept]), Linear(second.weight[:, kept], bias)
