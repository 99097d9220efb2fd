"""CAM++ (Wang et al., 2023), the network that turns a stretch of speech into a speaker embedding.

The utterances of a pass lie end to end, so none is padded to another's length. The zeros between them are
restored before each convolution, and so each gets the embedding that it would get alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wordclock.backends.base import Array, Backend, Floats, Ints, Weights

BLOCKS = (12, 1), (24, 2), (16, 2)  # the layers of each dense block, and their dilation
GROWTH = 32  # channels that a layer adds
SPAN = 100  # steps over which a layer pools its local context; a step is two frames
GAP = 2  # steps between utterances, which is the furthest that a convolution reaches
SIZE = 192  # of an embedding
GPU_STEPS = 4096  # passes are padded to multiples of it, since cuDNN plans anew for every length


class Layout(NamedTuple):
    """Where the utterances lie. The tables are padded with the index of a row that holds zeros."""

    sources: Array  # (frames,): each frame's row in the filter banks
    frame_gaps: Array  # the frames that belong to no utterance
    gaps: Array  # the steps that belong to none
    span_of_step: Array  # (steps,)
    span_steps: Array  # (spans, SPAN)
    span_sizes: Array  # (spans, 1)
    owners: Array  # (spans,): the utterance of each
    spans: Array  # (utterances, most spans)
    sizes: Array  # (utterances, 1), in steps


def lay_out(utterances: Sequence[Ints], multiple: int) -> Layout:
    """Place the utterances, of an even number of frames each. The last step and span belong to none."""
    sizes = np.array([len(frames) // 2 for frames in utterances])
    starts, counts = np.cumsum(sizes + GAP) - sizes - GAP, -(-sizes // SPAN)
    steps = -(-(sizes + GAP).sum() // multiple) * multiple
    first_spans, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(sizes)), counts)
    within = (np.arange(len(owners)) - first_spans[owners])[:, None] * SPAN + np.arange(SPAN)
    inside = within < sizes[owners, None]
    span_steps = np.where(inside, starts[owners, None] + within, steps - 1)
    span_of_step, sources = np.full(steps, len(owners)), np.zeros((steps, 2), np.int64)
    span_of_step[span_steps[inside]] = np.nonzero(inside)[0]
    sources[span_steps[inside]] = np.concatenate(utterances).reshape(-1, 2)
    places, unused = np.arange(counts.max()), span_of_step == len(owners)
    return Layout(
        sources.ravel(),
        np.flatnonzero(unused.repeat(2)),
        np.flatnonzero(unused),
        span_of_step,
        np.vstack([span_steps, np.full(SPAN, steps - 1)]),
        np.append(inside.sum(axis=1), 1).astype(np.float32)[:, None],
        np.append(owners, 0),
        np.where(places < counts[:, None], first_spans[:, None] + places, len(owners)),
        sizes.astype(np.float32)[:, None],
    )


class CamPlusPlus:
    def __init__(self, backend: Backend, weights: Weights) -> None:
        self.backend, self.xp = backend, backend.xp
        self.ops, self.exact_ops = backend.convnet_ops(weights, exact=False), backend.ops(weights)

    def embed(self, banks: Array, utterances: Sequence[Ints]) -> Floats:
        """Return a unit vector for each utterance, which is a list of four or more rows of `banks`."""
        multiple = 1 if self.backend.device == "cpu" else GPU_STEPS
        even = [frames[: len(frames) // 2 * 2] for frames in utterances]
        layout = Layout(*map(self.backend.array, lay_out(even, multiple)))
        x = self.front_end(self.centred(banks[layout.sources], layout), layout)
        for number, (layers, dilation) in enumerate(BLOCKS, 1):
            x = self.dense_block(x, f"block{number}", layers, dilation, layout)
            x = self.ops.preactivated_linear(x, f"transit{number}")
        embeddings = self.backend.host(self.exact_ops.linear(self.statistics(x, layout), "embedding"))
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)

    def centred(self, banks: Array, layout: Layout) -> Array:
        """Subtract from (frames, bands) each utterance's mean."""
        pairs = self.cleared(banks, layout.frame_gaps).reshape(len(layout.span_of_step), 2, -1)
        means = self.means(pairs.mean(axis=1), layout)[1]
        pairs -= means[layout.owners][layout.span_of_step][:, None]
        return self.cleared(pairs, layout.gaps).reshape(banks.shape)

    def front_end(self, banks: Array, layout: Layout) -> Array:
        """(frames, bands) -> (steps, 128), through a small 2-D residual network."""

        def conv(x: Array, name: str, stride: int = 1, residual: Array | None = None) -> Array:
            return self.cleared(self.ops.rectified_conv2d(x, name, stride, residual), layout.frame_gaps)

        x = conv(banks[:, :, None], "conv1")
        for stage in "layer1", "layer2":
            shortcut = self.ops.linear(x[:, ::2], f"{stage}.0.shortcut")
            x = conv(conv(x, f"{stage}.0.conv1", 2), f"{stage}.0.conv2", 1, shortcut)
            x = conv(conv(x, f"{stage}.1.conv1"), f"{stage}.1.conv2", 1, x)
        x = conv(x, "conv2", 2)
        return self.rectified(self.ops.conv(x.reshape(1, len(x), -1), "tdnn", stride=2)[0], layout)

    def dense_block(self, x: Array, name: str, layers: int, dilation: int, layout: Layout) -> Array:
        """Append each layer's channels to all those before."""
        width = x.shape[1]
        features = self.xp.empty((len(x), width + layers * GROWTH), dtype=x.dtype, device=self.backend.device)
        features[:, :width] = x
        for layer in range(layers):
            own, first = f"{name}.{layer}", width + layer * GROWTH
            hidden = self.rectified(self.ops.preactivated_linear(features, f"{own}.bottleneck"), layout)
            local = self.ops.conv(hidden[None], f"{own}.local", dilation=dilation)[0]
            local *= self.mask(hidden, own, layout)[layout.span_of_step]
            features[:, first : first + GROWTH] = local
        return features

    def mask(self, hidden: Array, name: str, layout: Layout) -> Array:
        """Return the context-aware mask, (spans, GROWTH), from the means of each span and its utterance."""
        of_span, of_utterance = self.means(hidden, layout)
        context = self.ops.linear(of_span + of_utterance[layout.owners], f"{name}.context")
        logits = self.ops.linear(self.xp.clip(context, 0, None), f"{name}.mask")
        return self.xp.tanh(logits / 2) / 2 + 0.5  # the sigmoid

    def statistics(self, x: Array, layout: Layout) -> Array:
        """Return each utterance's means and standard deviations, side by side."""
        xp = self.xp
        x = xp.asarray(self.rectified(x, layout), dtype=xp.float32)
        mean, square = self.means(x, layout)[1], self.means(x * x, layout)[1]
        variance = xp.clip(square - mean * mean, 0, None) * layout.sizes / (layout.sizes - 1)
        return xp.concatenate([mean, xp.sqrt(variance)], axis=1)

    def means(self, x: Array, layout: Layout) -> tuple[Array, Array]:
        """Average (steps, channels), whose gaps are zero, over each span and over each utterance."""
        sums = x[layout.span_steps].sum(axis=1, dtype=self.xp.float32)
        return sums / layout.span_sizes, sums[layout.spans].sum(axis=1) / layout.sizes

    def rectified(self, x: Array, layout: Layout) -> Array:
        """Apply a ReLU and clear the gaps, in place."""
        return self.cleared(self.xp.clip(x, 0, None, out=x), layout.gaps)

    def cleared(self, x: Array, rows: Array) -> Array:
        # A plain 0 would be copied to a GPU, for which the host waits.
        x[rows] = self.xp.zeros((), dtype=x.dtype, device=self.backend.device)
        return x
