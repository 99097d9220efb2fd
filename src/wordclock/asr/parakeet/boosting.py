"""Hotwords as a trie of tokens. A token that leads further into it gains on the others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Array

# Logits. On hard voices and Common Voice, these mend half of the misspelt hotwords and seldom add one.
# A larger first gain breaks up other words that begin alike.
FIRST_GAIN, LATER_GAIN = 2.0, 7.0
ROOT, NEVER = 0, 1  # nodes; the second is where the blank leads


class Boosts(NamedTuple):
    columns: Array  # (vocabulary,): each token's column of `following`; those in no hotword share the first
    following: Array  # (nodes, columns): the node that a token leads to
    gains: Array  # (nodes,): added to the logit of a token that leads there


def spellings(hotwords: str) -> list[str]:
    """Return each word of the list as it is written within a sentence, and at the start of one."""
    words = [word.strip(".!?:") for word in hotwords.replace(",", " ").split()]
    return [
        f" {each}" for word in words if word for each in dict.fromkeys([word, word[0].upper() + word[1:]])
    ]


def boosts_of(hotwords: Iterable[Sequence[int]], vocabulary: int, blank: int) -> Boosts:
    edges, gains = dict[tuple[int, int], int](), [0.0, -np.inf]
    for tokens in hotwords:
        node = ROOT
        for token in tokens:
            if (node, token) not in edges:
                edges[node, token] = len(gains)
                gains.append(FIRST_GAIN if node == ROOT else LATER_GAIN)
            node = edges[node, token]
    edges[ROOT, blank] = NEVER
    used = sorted({token for _, token in edges})
    columns, following = np.zeros(vocabulary, np.int64), np.zeros((len(gains), len(used) + 1), np.int32)
    columns[used] = np.arange(1, len(used) + 1)
    for (node, token), target in sorted(edges.items()):
        following[slice(None) if node == ROOT else node, columns[token]] = target  # one may begin anywhere
    return Boosts(columns, following, np.array(gains, np.float32))
