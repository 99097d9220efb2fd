"""Trains the acoustic network and its edge refiner together."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.examples import Batch, Examples
from wordclock.backends.base import Floats, Weights
from wordclock.timing.forced.acoustic_model import BANDS, DILATIONS, acoustic_model, edge_logits
from wordclock.timing.forced.phones import HALVES, UNKNOWN

FINE, MIDDLE, COARSE, EDGE = 80, 128, 192, 48  # channels
DROPOUT = 0.12  # in the coarsest layers
LEARNING_RATE = 3e-3


class Layers(nn.Module):
    """The backend operations that the network uses, over weights that learn."""

    def __init__(self) -> None:
        super().__init__()
        widths = {"fine": FINE, "middle_down": MIDDLE, "coarse": COARSE, "middle_up": MIDDLE}
        self.acoustic = nn.ModuleDict(
            {
                "first": nn.Conv1d(BANDS, FINE, 3),
                "to_middle": nn.Conv1d(FINE, MIDDLE, 3),
                "to_coarse": nn.Conv1d(MIDDLE, COARSE, 3),
                "from_coarse": nn.Linear(COARSE, 2 * MIDDLE),
                "from_middle": nn.Linear(MIDDLE, 2 * FINE),
                "halves": nn.Linear(FINE, HALVES),
                "borders": nn.Linear(FINE, 3),
            }
            | {name: nn.ModuleList(nn.Conv1d(n, n, 3) for _ in DILATIONS[name]) for name, n in widths.items()}
        )
        self.edge = nn.ModuleDict(
            {
                "before": nn.Embedding(UNKNOWN + 1, EDGE),
                "after": nn.Embedding(UNKNOWN + 1, EDGE),
                "first": nn.Linear(FINE, EDGE),
                "second": nn.Conv1d(EDGE, EDGE, 3),
                "last": nn.Linear(EDGE, 1),
            }
        )
        for name in ("before", "after"):
            nn.init.normal_(self.edge[name].weight, std=0.1)

    def linear(self, x: Tensor, name: str) -> Tensor:
        return self.get_submodule(name)(x)

    def lookup(self, ids: Tensor, name: str) -> Tensor:
        """Look up by a product, since an embedding's gradient waits for the device."""
        return (ids[:, None] == torch.arange(UNKNOWN + 1)).float() @ self.get_submodule(name).weight

    def conv(self, x: Tensor, name: str, stride: int = 1, dilation: int = 1) -> Tensor:
        layer = self.get_submodule(name)
        if ".coarse." in name:
            x = functional.dropout(x, DROPOUT, self.training)
        # As a picture one row high, the channels stay last in memory.
        picture, weight = x[:, None].permute(0, 3, 1, 2), layer.weight[:, :, None]
        out = functional.conv2d(picture, weight, layer.bias, (1, stride), (0, dilation), (1, dilation))
        return out[:, :, 0].mT


def fit_acoustic_model(layers: Layers, examples: Examples, steps: int) -> None:
    rate, losses, on_gpu = torch.tensor(0.0), torch.zeros(4), torch.cuda.is_available()
    optimizer = torch.optim.AdamW(
        layers.train().parameters(), rate, (0.9, 0.98), weight_decay=0.05, fused=True, capturable=on_gpu
    )

    def step() -> None:
        optimizer.zero_grad()
        own = _losses(layers, examples.draw())
        own.sum().backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimizer.step()
        losses.lerp_(own.detach(), 0.02)

    repeated = _captured(step) if on_gpu else step
    for index in range(steps):
        rate.fill_(LEARNING_RATE * min((index + 1) / 200, 1 - index / steps))
        repeated()
        if index % 1000 == 999 or index == steps - 1:
            print(
                f"step {index + 1}: phones, speech, borders, edges", losses.cpu().numpy().round(3), flush=True
            )


def class_shares(examples: Examples) -> Floats:
    """Return how often each class occurs, as a share of the speech."""
    counts = sum(torch.bincount(examples.draw().halves.flatten(), minlength=HALVES) for _ in range(50)) + 1
    return (counts / counts[1:].sum()).clamp(min=1e-3).cpu().numpy()


def stored_weights(layers: Layers, shares: Floats) -> Weights:
    weights = {name: values.cpu().numpy() for name, values in layers.state_dict().items()}
    return {
        name: values.astype(np.float16) for name, values in {**weights, "acoustic.shares": shares}.items()
    }


def _captured(step: Callable[[], None]) -> Callable[[], None]:
    """Return the step as a CUDA graph. Launching its small kernels one by one would take most of the time."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def _losses(layers: Layers, batch: Batch) -> Tensor:
    with torch.autocast(batch.mel.device.type, torch.bfloat16, cache_enabled=False):
        outputs = acoustic_model(layers, torch, batch.mel)
        frames = batch.edge_frames.flatten(1)[..., None].expand(-1, -1, FINE)
        features = outputs.features.gather(1, frames).view(-1, batch.edge_frames.shape[-1], FINE)
        edges = edge_logits(layers, torch, features, batch.before.flatten(), batch.after.flatten()).float()
    halves = outputs.halves.float()
    speech = halves[..., 1:].logsumexp(-1) - halves[..., 0]
    return torch.stack(
        [
            -halves.log_softmax(-1).gather(2, batch.halves[..., None]).mean(),
            functional.binary_cross_entropy_with_logits(speech, (batch.halves > 0).float()),
            functional.binary_cross_entropy_with_logits(outputs.borders.float(), batch.borders) * 5,
            functional.cross_entropy(edges, batch.edge_shares.flatten(0, 1)),
        ]
    )
