"""Trains the acoustic network and its edge refiner together."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.examples import Batch, Examples
from wordclock.backends.base import Weights
from wordclock.timing.forced.acoustic_model import (
    BANDS,
    DILATIONS,
    FINE_DILATIONS,
    acoustic_model,
    edge_logits,
)
from wordclock.timing.forced.phones import HALVES, UNKNOWN

FINE, COARSE, EDGE = 72, 112, 48  # channels
DROPOUT = 0.05


class Layers(nn.Module):
    """The backend operations that the network uses, over weights that learn."""

    def __init__(self) -> None:
        super().__init__()
        self.hear = nn.ModuleDict(
            {
                "first": nn.Conv1d(BANDS, FINE, 3),
                "down": nn.Conv1d(FINE, COARSE, 3),
                "coarse": nn.ModuleList(nn.Conv1d(COARSE, COARSE, 3) for _ in DILATIONS),
                "up": nn.Linear(COARSE, 2 * FINE),
                "fine": nn.ModuleList(nn.Conv1d(FINE, FINE, 3) for _ in FINE_DILATIONS),
                "halves": nn.Linear(FINE, HALVES),
                "borders": nn.Linear(FINE, 3),
            }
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

    lookup = linear

    def conv(self, x: Tensor, name: str, stride: int = 1, dilation: int = 1) -> Tensor:
        layer = self.get_submodule(name)
        if ".coarse." in name:
            x = functional.dropout(x, DROPOUT)
        return functional.conv1d(x.mT, layer.weight, layer.bias, stride, dilation, dilation).mT


def fit_acoustic_model(examples: Examples, steps: int) -> Weights:
    layers = Layers()
    optimizer = torch.optim.AdamW(layers.parameters(), weight_decay=0.05, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 4e-3, total_steps=steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    for step in range(steps):
        losses = _losses(layers, examples.draw())
        optimizer.zero_grad()
        losses.sum().backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if step % 500 == 0 or step == steps - 1:
            print(
                f"step {step}: phones, speech, borders, edges",
                losses.detach().cpu().numpy().round(3),
                flush=True,
            )
    counts = sum(torch.bincount(examples.draw().halves.flatten(), minlength=HALVES) for _ in range(50)) + 1
    weights = {**layers.state_dict(), "acoustic.shares": counts / counts[1:].sum()}
    return {name: values.cpu().numpy().astype(np.float16) for name, values in weights.items()}


def _losses(layers: Layers, batch: Batch) -> Tensor:
    outputs = acoustic_model(layers, torch, batch.mel)
    features = outputs.features[torch.arange(len(batch.mel))[:, None, None], batch.edge_frames]
    edges = edge_logits(layers, torch, features.flatten(0, 1), batch.before.flatten(), batch.after.flatten())
    speech = outputs.halves[..., 1:].logsumexp(-1) - outputs.halves[..., 0]
    return torch.stack(
        [
            functional.cross_entropy(outputs.halves.flatten(0, 1), batch.halves.flatten()),
            functional.binary_cross_entropy_with_logits(speech, (batch.halves > 0).float()),
            functional.binary_cross_entropy_with_logits(outputs.borders, batch.borders) * 4,
            functional.cross_entropy(edges, batch.edge_shares.flatten(0, 1)) * 0.5,
        ]
    )
