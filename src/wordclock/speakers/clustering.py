"""Groups a recording's subsegments into speakers.

1. Average linkage over the embeddings gives seeds, more than there are speakers.
2. Seeds that sound alike are merged, and those with too little to set them apart are dropped.
3. Every subsegment goes to the speaker that best fits both its embedding and the subsegments around it.

The last two steps are repeated. The constants were fitted on the tuning half of benchmarks/speakers.py.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from wordclock.backends.base import Floats, Ints
from wordclock.media.mel import FRAME_RATE
from wordclock.options import MOST_SPEAKERS
from wordclock.speakers.evidence import Evidence
from wordclock.vad.loudness import Flags

SEED_COSINE = 0.45  # the mean cosine down to which subsegments are linked into seeds
SEED_SECONDS = 0.8  # of the shortest subsegment that is linked
SEEDED_AT_ONCE = 1000  # subsegments; linkage takes time and memory by their square
MOST_SEEDS = 3 * MOST_SPEAKERS
HALF_RELIABLE = 1.5  # seconds of speech at which an embedding is half voice and half noise
# Similarities. A speaker's parts nearly always lay above 0.57, and one pair of speakers in 1,800 above 0.53.
SAME_VOICE, SURELY_SAME = 0.6, 0.75
PRECISE_BONUS, PRECISE_SECONDS = 0.05, 60.0  # clusters well over this size need less margin for noise
NARROWBAND_EXCESS = 0.05  # by which a telephone line makes different voices more similar
LEAST_DISTINCTION = 0.05  # seconds times shortfall from SAME_VOICE, for each unit of log(seconds of speech)
# Sound without words counts half in a recording with this much speech, and less in a longer one. In a
# short one it may be all that someone says, whereas in a long one it is laughter or music.
WORDLESS_SECONDS = 30.0
HOLDS_FLOOR = 0.5  # the share of a cluster's links that stay within it, from which all its seconds count
LONE_SUBSEGMENTS = 1.5  # how many count where that share is zero
LINK_SECONDS = 1.5  # the distance over which a link's weight falls by e
LINK_DOUBT = 0.6  # the weight of links at which half of their agreement is believed
VOICE_WEIGHT, AGREEMENT_WEIGHT, SHARE_WEIGHT = 20.0, 9.0, 0.4  # in a subsegment's log odds
CERTAIN = 1000.0  # log odds that nothing outweighs
ROUNDS, SWEEPS = 2, 3


class Clusters(NamedTuple):
    speakers: Ints  # (subsegments, 2): the speaker, and the second one or -1
    centroids: Floats  # (speakers, size), as unit vectors
    seconds: Floats  # that each speaks alone

    def subsegments(self) -> list[Ints]:
        """Return those of each speaker."""
        return [np.flatnonzero((self.speakers == k).any(axis=1)) for k in range(len(self.seconds))]


def reliability(seconds: Floats) -> Floats:
    """Return the expected cosine between an embedding of that much speech and its speaker's true one."""
    return np.sqrt(seconds / (seconds + HALF_RELIABLE))


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def similarity(sums: Floats, seconds: Floats, other_sums: Floats, other_seconds: Floats) -> Floats:
    """Estimate the cosine between the true voices of each of some clusters and each of some others."""
    return (unit(sums) @ unit(other_sums).T) / np.outer(reliability(seconds), reliability(other_seconds))


class Graph:
    """The subsegments, with their links. A `membership` is (subsegments, clusters) of shares from 0 to 1."""

    def __init__(self, evidence: Evidence, worded: Floats | float = 1.0) -> None:
        self.embeddings, (firsts, stops) = evidence.embeddings, evidence.spans.T / FRAME_RATE
        self.seconds = (stops - firsts).astype(np.float32)
        # A mixture of two voices defines neither, unless there is nothing else.
        self.weights = self.seconds * (~evidence.overlapped | evidence.overlapped.all())
        wordless = WORDLESS_SECONDS / (WORDLESS_SECONDS + self.weights.sum())
        self.worded_weights = self.weights * (wordless + (1 - wordless) * worded)
        self.excess = NARROWBAND_EXCESS * evidence.narrowband
        one, other = evidence.pairs
        apart = np.maximum(firsts[one] - stops[other], firsts[other] - stops[one])
        strength = (np.exp(-apart / LINK_SECONDS) * self.weights[other]).astype(np.float32)
        shape = len(firsts), len(firsts)
        self.links = csr_array((strength, (one, other)), shape)
        self.support = csr_array((strength * (evidence.agreement - 0.5), (one, other)), shape)

    def totals(self, membership: Floats) -> tuple[Floats, Floats]:
        """Return each cluster's sum of embeddings, weighted by their seconds, and its seconds."""
        weighted = membership * self.weights[:, None]
        return weighted.T @ self.embeddings, weighted.sum(axis=0)

    def likeness(self, sums: Floats, seconds: Floats) -> Floats:
        """Return the clusters' similarities to each other, on the scale of SAME_VOICE."""
        smaller = np.minimum.outer(seconds, seconds)
        table = similarity(sums, seconds, sums, seconds) - self.excess
        table += PRECISE_BONUS * smaller / (smaller + PRECISE_SECONDS)
        np.fill_diagonal(table, -np.inf)
        return table

    def telling_seconds(self, membership: Floats) -> Floats:
        """Return each cluster's seconds, as far as they tell of a person.

        People hold the floor now and then. A cluster of lone subsegments may be one word that is often said,
        or a cough, so however many it has, they count as a few.
        """
        weighted = membership * self.weights[:, None]
        within, around = (weighted * (self.links @ membership)).sum(axis=0), self.links.sum(axis=1) @ weighted
        continuity, lone = within / (around + 1e-3), LONE_SUBSEGMENTS / membership.sum(axis=0)
        return (self.worded_weights @ membership) * np.minimum((continuity / HOLDS_FLOOR) ** 2 + lone, 1)

    def fit(self, membership: Floats) -> Floats:
        """Return how well each embedding fits each cluster without itself, as a log likelihood ratio."""
        sums, seconds = self.totals(membership)
        own, products = membership * self.weights[:, None], self.embeddings @ sums.T
        squares = (sums * sums).sum(axis=1) - 2 * own * products + own * own
        cosines = (products - own) / np.sqrt(np.maximum(squares, 1e-3))
        expected = reliability(self.seconds)[:, None] * reliability(np.maximum(seconds - own, 0))
        return VOICE_WEIGHT * expected * (cosines - expected / 2)

    def odds(self, membership: Floats) -> Floats:
        """Return the log odds that each cluster speaks in each subsegment."""
        agreement = (self.support @ membership) / (self.links @ membership + LINK_DOUBT)
        shares = np.log(self.weights @ membership + 1e-3)
        return self.fit(membership) + AGREEMENT_WEIGHT * agreement + SHARE_WEIGHT * shares

    def reassigned(self, membership: Floats) -> Floats:
        """Let the subsegments settle on their likeliest clusters, by mean-field sweeps. Empty ones go."""
        for _ in range(SWEEPS):
            odds = self.odds(membership)
            likelihood = np.exp(np.maximum(odds - odds.max(axis=1, keepdims=True), -30))
            membership = (membership + likelihood / likelihood.sum(axis=1, keepdims=True)) / 2
        return one_hot(np.where(self.weights > 0, membership.argmax(axis=1), -1))


def one_hot(labels: Ints) -> Floats:
    """Return a membership with a column for each label. Those of -1 belong nowhere."""
    return (labels[:, None] == np.unique(labels[labels >= 0])).astype(np.float32)


def seeds(graph: Graph, shortest: float, least: int = 1) -> Floats:
    """Link the subsegments of at least these seconds, a block at a time, and keep the largest clusters."""
    usable = np.flatnonzero((graph.weights > 0) & (graph.weights >= min(shortest, graph.weights.max())))
    labels = np.full(len(graph.weights), -1)
    for block in np.array_split(usable, -(-len(usable) // SEEDED_AT_ONCE)):
        labels[block] = labels.max() + linked(graph.embeddings[block], least)
    largest = np.argsort(-np.bincount(labels[usable], graph.weights[usable]), kind="stable")[:MOST_SEEDS]
    return one_hot(np.where(np.isin(labels, largest), labels, -1))


def linked(embeddings: Floats, least: int) -> Ints:
    """Return a label from 1 up for each embedding, with at least that many labels if there are enough."""
    if len(embeddings) <= least:
        return np.arange(1, len(embeddings) + 1)
    distances = 1 - (embeddings @ embeddings.T)[~np.tri(len(embeddings), dtype=bool)]
    tree = linkage(distances.clip(min=0), "average")
    count = max(np.count_nonzero(tree[:, 2] > 1 - SEED_COSINE) + 1, least)
    return fcluster(tree, count, "maxclust")


def merged(graph: Graph, membership: Floats, threshold: float, least: int = 1) -> Floats:
    """Merge the two most similar clusters for as long as they pass the threshold."""
    (sums, seconds), groups = graph.totals(membership), np.arange(membership.shape[1])
    while len(alive := np.unique(groups)) > least:
        table = graph.likeness(sums[alive], seconds[alive])
        if table.max() < threshold:
            break
        kept, gone = alive[list(divmod(table.argmax(), len(alive)))]
        sums[kept], seconds[kept] = sums[kept] + sums[gone], seconds[kept] + seconds[gone]
        groups[groups == gone] = kept
    return membership @ one_hot(groups)


def pruned(graph: Graph, membership: Floats, needed: float, most: int, same_voice: float) -> Floats:
    """Drop the clusters that too little speech sets apart, and all but the `most` distinct."""
    table, telling = graph.likeness(*graph.totals(membership)), graph.telling_seconds(membership)
    kept = list(range(len(table)))
    while len(kept) > 1:
        distinction = (same_voice - table[kept][:, kept].max(axis=1)) * telling[kept]
        if len(kept) <= most and distinction.min() >= needed:
            break
        del kept[distinction.argmin()]
    return membership[:, kept]


def with_count(graph: Graph, count: int) -> Floats:
    """Drop the least distinct of many clusters until that many are left, if there are enough."""
    membership = merged(graph, seeds(graph, 0.0, 3 * count), SURELY_SAME, count)
    while True:
        settled = graph.reassigned(membership)
        membership = settled if settled.shape[1] >= count else membership
        if membership.shape[1] <= count:
            return membership
        membership = pruned(graph, membership, -np.inf, (membership.shape[1] + count) // 2, SURELY_SAME)


def cluster(
    evidence: Evidence, least: int = 1, most: int = MOST_SPEAKERS, worded: Floats | float = 1.0
) -> Clusters:
    """Find the speakers. Their number stays within the bounds, unless there are fewer subsegments.

    `worded` is the share of each subsegment that words cover.
    """
    if not len(evidence.spans):
        return Clusters(evidence.spans, evidence.embeddings, np.zeros(0, np.float32))
    graph = Graph(evidence, worded)
    membership = graph.reassigned(merged(graph, seeds(graph, SEED_SECONDS), SURELY_SAME))
    needed = LEAST_DISTINCTION * np.log1p(graph.weights.sum())
    for _ in range(ROUNDS):
        membership = pruned(graph, merged(graph, membership, SAME_VOICE), needed, most, SAME_VOICE)
        membership = graph.reassigned(membership)
    if membership.shape[1] < least:
        membership = with_count(graph, least)
    sums, seconds = graph.totals(membership)
    return Clusters(speakers_of(graph, membership, evidence.overlapped), unit(sums), seconds)


def speakers_of(graph: Graph, membership: Floats, overlapped: Flags) -> Ints:
    """Give each subsegment its cluster or else its likeliest one, and each overlap its two likeliest."""
    ranks = np.argsort(-(graph.odds(membership) + CERTAIN * membership), axis=1, kind="stable")
    second = ranks[:, 1] if membership.shape[1] > 1 else -1
    return np.column_stack([ranks[:, 0], np.where(overlapped, second, -1)])
