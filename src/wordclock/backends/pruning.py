"""Finds the dead neurons of a feed-forward block, and leaves them out.

Weight decay has shrunk the input weights of a third of the neurons in turbo's encoder, so that any sound
leaves them in GELU's flat tail. Their outputs hardly vary, and become part of the next layer's bias. A neuron
that is only seldom active has large weights, and stays.
"""

from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Floats, Ints

# Of a neuron's input to GELU. In turbo's first 20 layers, the dead ones have a mean of -3.5 to -4.1 and a
# spread of about 0.1. On songs, noises and ten languages, none of those that pass gives more than 0.06.
WIDEST_SPREAD = 0.25
SPREADS, HIGHEST = 6, -2.25  # so many spreads above its mean, it still lies below this


class Linear(NamedTuple):
    weight: Floats  # (outputs, inputs)
    bias: Floats


def live_neurons(first: Linear, inputs: Floats, outputs: Floats, multiple: int) -> Ints:
    """Return the neurons to keep, in order, given the first layer's inputs and outputs on some speech.

    The liveliest of the dead ones fill the count up to a multiple.
    """
    # A sample can miss the direction in which a neuron looks, so the size of its weights counts too.
    by_weights = np.sqrt(np.einsum("ij,ij,j->i", first.weight, first.weight, inputs.var(axis=0)))
    spreads = np.maximum(outputs.std(axis=0), by_weights)
    highest = np.where(spreads < WIDEST_SPREAD, outputs.mean(axis=0) + SPREADS * spreads, np.inf)
    count = max(int((highest >= HIGHEST).sum()), 1)
    return np.sort(np.argsort(-highest)[: count + -count % multiple])


def pruned(first: Linear, second: Linear, kept: Ints, activations: Floats) -> tuple[Linear, Linear]:
    """Return both layers with only these neurons. The others count with their mean activation."""
    constants = activations.mean(axis=0)
    constants[kept] = 0
    bias = second.bias + np.einsum("ij,j", second.weight, constants)
    return Linear(first.weight[kept], first.bias[kept]), Linear(second.weight[:, kept], bias)
