"""The fused layers of convolutional networks, as PyTorch runs them."""

import torch
from torch import Tensor
from torch.nn import functional

from wordclock.backends.gpu.ops import TorchOps, settled


class TorchConvNetOps(TorchOps):
    def rectified_conv2d(
        self, x: Tensor, name: str, stride: int = 1, residual: Tensor | None = None
    ) -> Tensor:
        if (key := f"{name}.filters") not in self.tensors:
            filters = self.read(f"{name}.weight").mT.contiguous(memory_format=torch.channels_last)
            self.tensors[key] = settled(filters)
        image = x.to(self.dtype)[None].permute(0, 3, 1, 2)  # channels stay last in memory
        out = functional.conv2d(image, self.tensors[key], self.tensor(f"{name}.bias"), (1, stride), 1)
        out = out[0].permute(1, 2, 0)
        return (out if residual is None else out.add_(residual)).relu_()

    def preactivated_linear(self, x: Tensor, name: str) -> Tensor:
        gain, shift = self.tensor(f"{name}.gain"), self.tensor(f"{name}.shift")
        return self.linear(torch.addcmul(shift, x[:, : len(gain)], gain).relu_(), name)
