"""Windows whose padding is thinned have different lengths, so the encoder takes them end to end."""

from typing import NamedTuple

import torch
from torch import Tensor

from wordclock.backends.thinning import group_starts


class Groups(NamedTuple):
    """How some windows' frames are thinned. Both are (windows, frames)."""

    stand_ins: Tensor  # for every frame, its group
    offsets: Tensor  # for every group, log2 of its frames


class Packing:
    """One row for each group. Its arrays have room for whole windows, and only the device knows how many
    rows are in use."""

    def __init__(self, mel: Tensor, sinks: Tensor) -> None:
        starts = group_starts(torch, mel, sinks)
        rows = starts.flatten().cumsum(0) - 1  # of every frame
        sizes = torch.zeros_like(rows).index_add_(0, rows, torch.ones_like(rows))
        self.middles = (sizes.cumsum(0) - (sizes + 1) // 2).clip(max=len(rows) - 1)
        self.offsets, self.used = sizes.log2(), (rows[-1:] + 1).int()
        first, last = rows.view_as(starts)[:, :1], rows.view_as(starts)[:, -1:]
        whole = starts.cummin(dim=1).values.sum(dim=1, keepdim=True) - 1
        self.bounds = torch.cat([first, first + whole, last + 1], dim=1).int()
        self.rows = torch.minimum(first + torch.arange(starts.shape[1], device=mel.device), last)
        self.groups = Groups(rows.view_as(starts) - first, self.offsets[self.rows])

    def packed(self, x: Tensor) -> Tensor:
        """Take the middle frame of each group: (windows, frames, channels) -> (rows, channels)."""
        return x.flatten(0, 1)[self.middles]

    def unpacked(self, x: Tensor) -> Tensor:
        """Return (windows, frames, channels): each window's groups, then copies of its last."""
        return x[self.rows]
