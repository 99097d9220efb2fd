"""Layers as PyTorch runs them, on any device."""

from typing import Any, Self
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from wordclock.backends.base import Weights
from wordclock.backends.gpu.cards import is_before_ampere
from wordclock.backends.gpu.uploading import as_tensor
from wordclock.backends.packed import Sequences

ALIGNMENT = 8  # matrix units need rows of a multiple of 16 bytes, and a vocabulary may be odd


def split_heads(x: Tensor, heads: int) -> Tensor:
    """Reshape (batch, time, channels) to (batch, heads, time, size)."""
    return x.unflatten(2, (heads, -1)).transpose(1, 2)


def attend(queries: Tensor, keys: Tensor, values: Tensor, **masking: Any) -> Tensor:
    """Attend, from heads apart to heads side by side."""
    return (
        functional.scaled_dot_product_attention(queries, keys, values, **masking).transpose(1, 2).flatten(2)
    )


def attend_any_shape(queries: Tensor, keys: Tensor, values: Tensor, **masking: Any) -> Tensor:
    """Attend without cuDNN, which compiles a kernel for each new shape."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return attend(queries, keys, values, **masking)


def plain_sweeps(inputs: Tensor, recurrent: Tensor) -> Tensor:
    """Do the same as `kernels.lstm.sweeps`, a step at a time."""
    forward, backward = inputs.chunk(2, dim=2)
    cell = hidden = inputs.new_zeros((2, len(inputs), recurrent.shape[2]))
    states = []
    for given in torch.stack([forward, backward.flip(1)]).unbind(2):
        gates = torch.baddbmm(given, hidden, recurrent.mT).unflatten(2, (4, -1))
        admit, keep, _, show = gates.sigmoid().unbind(2)
        cell = keep * cell + admit * gates[:, :, 2].tanh()
        hidden = show * cell.tanh()
        states.append(hidden)
    forward, backward = torch.stack(states, dim=2)
    return torch.cat([forward, backward.flip(1)], dim=2)


def library_lstm(weight: Tensor, bias: Tensor, recurrent: Tensor) -> torch.nn.LSTM:
    """Return the layer as PyTorch's own, which cuDNN runs in one call."""
    sizes = weight.shape[1], recurrent.shape[2]
    layer = torch.nn.LSTM(
        *sizes, batch_first=True, bidirectional=True, device=weight.device, dtype=weight.dtype
    )
    for own, *given in zip(
        layer.requires_grad_(False).eval().all_weights, weight.chunk(2), recurrent, bias.chunk(2), strict=True
    ):
        for target, source in zip(own, [*given, torch.zeros_like(given[2])], strict=True):
            settled(target.copy_(source))
    return layer


def settled(tensor: Tensor) -> Tensor:
    """Wait until a tensor is computed, so that any stream may read it."""
    if tensor.is_cuda:
        torch.cuda.current_stream(tensor.device).synchronize()
    return tensor


class TorchOps:
    """Each weight goes to the device when it is first used."""

    def __init__(self, weights: Weights, device: str, dtype: torch.dtype) -> None:
        self.weights, self.device, self.dtype = weights, device, dtype
        self.tensors: dict[str, Tensor] = {}
        self.lstms: dict[str, torch.nn.LSTM] = {}
        self.layers: dict[str, tuple[Tensor, Tensor | None, tuple[int, ...]]] = {}

    def read(self, key: str) -> Tensor:
        return as_tensor(self.weights[key]).to(self.device).to(self.dtype)

    def tensor(self, key: str) -> Tensor:
        if key not in self.tensors:
            self.tensors[key] = settled(self.read(key))
        return self.tensors[key]

    def unpacked(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def layer(self, name: str) -> tuple[Tensor, Tensor | None, tuple[int, ...]]:
        """Return a linear layer or a convolution as a padded matrix, its bias, and its weight's own shape."""
        if name not in self.layers:
            weight = self.read(f"{name}.weight")
            flat = weight.movedim(1, -1).flatten(1)
            rows, columns = (-size % ALIGNMENT if self.dtype.itemsize < 4 else 0 for size in flat.shape)
            has_bias = f"{name}.bias" in self.weights
            bias = functional.pad(self.read(f"{name}.bias"), (0, rows)) if has_bias else None
            self.layers[name] = settled(functional.pad(flat, (0, columns, 0, rows))), bias, weight.shape
        return self.layers[name]

    def linear(self, x: Tensor, name: str) -> Tensor:
        matrix, bias, shape = self.layer(name)
        x = x if x.dtype == self.dtype else x.to(self.dtype)  # each call of PyTorch gives up the GIL
        if spare := matrix.shape[1] - x.shape[-1]:
            x = functional.pad(x, (0, spare))
        out = self.multiply(x, matrix, bias)
        return out if matrix.shape[0] == shape[0] else out[..., : shape[0]]

    def multiply(self, x: Tensor, matrix: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(x, matrix, bias)

    def for_large_products(self) -> Self:
        """Return the same layers for an encoder, whose time goes into matrix products."""
        return self

    def conv(self, x: Tensor, name: str, stride: int = 1, dilation: int = 1) -> Tensor:
        # As a matrix product: cuDNN would plan anew for every length, and round float32 to ten bits.
        reach = (self.layer(name)[2][2] - 1) * dilation
        padded = functional.pad(x.to(self.dtype), (0, 0, reach // 2, reach - reach // 2))
        taps = padded.unfold(1, reach + 1, stride)[..., ::dilation].transpose(2, 3)
        return self.linear(taps.flatten(2).contiguous(), name)

    def norm(self, x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self.unpacked(name))

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def lookup(self, ids: Any, name: str) -> Tensor:
        if isinstance(ids, np.ndarray):  # constants of the network; a captured graph could not upload them
            key = f"{name}.rows.{crc32(ids.tobytes())}"
            if key not in self.tensors:
                rows = self.read(f"{name}.weight")[torch.tensor(ids, device=self.device)]
                self.tensors[key] = settled(rows)
            return self.tensors[key]
        return functional.embedding(ids, self.tensor(f"{name}.weight"))

    def lstm(self, x: Tensor, name: str) -> Tensor:
        if not is_before_ampere(self.device):  # on later cards, cuDNN would round float32 to ten bits
            return plain_sweeps(self.linear(x, f"{name}.input"), self.recurrent(name))
        if name not in self.lstms:
            self.lstms[name] = library_lstm(*self.unpacked(f"{name}.input"), self.recurrent(name))
        return self.lstms[name](x.to(self.dtype))[0]

    def recurrent(self, name: str) -> Tensor:
        if (key := f"{name}.recurrent") not in self.tensors:
            ways = [self.read(f"{name}.{way}.weight") for way in ("forward", "backward")]
            self.tensors[key] = settled(torch.stack(ways))
        return self.tensors[key]

    def attention(self, qkv: Tensor, heads: int) -> Tensor:
        return attend(*split_heads(qkv, 3 * heads).chunk(3, dim=1))

    def silu(self, x: Tensor) -> Tensor:
        return functional.silu(x, inplace=True)

    def add_linear(self, residual: Tensor, x: Tensor, name: str) -> Tensor:
        matrix, bias, shape = self.layer(name)
        if bias is None and matrix.shape == shape and x.ndim == 2:
            return residual.addmm_(x, matrix.T)
        return residual.add_(self.linear(x, name))

    def relative_attention(self, qkv: Tensor, name: str, heads: int, sequences: Sequences) -> Tensor:
        distances, offsets = (part.unflatten(0, (heads, -1)) for part in self.unpacked(name))
        reach, mixed = distances.shape[1] // 2, []
        for own in qkv.split(sequences.lengths):
            queries, keys, values = split_heads(own[None], 3 * heads).chunk(3, dim=1)
            terms = torch.baddbmm(offsets[:, None], queries[0], distances.mT)
            # Each row begins one column earlier than the row above.
            skewed = terms.as_strided((heads, len(own), len(own)), (terms.stride(0), 2 * reach - 1, 1), reach)
            mixed.append(attend_any_shape(queries, keys, values, attn_mask=skewed[None].clone())[0])
        return torch.cat(mixed)

    def gated_conv(self, x: Tensor, name: str, sequences: Sequences) -> Tensor:
        weight, bias = self.unpacked(name)
        margins, gated = (0, 0, len(weight) // 2, len(weight) // 2), functional.glu(x)
        taps = (
            functional.pad(own, margins).unfold(0, len(weight), 1) for own in gated.split(sequences.lengths)
        )
        return self.silu(torch.cat([(own * weight.T).sum(dim=2) for own in taps]) + bias)

    def halving_conv(self, x: Tensor, name: str, valid: Tensor, rectify: bool) -> Tensor:
        weight, bias = self.unpacked(name)
        x = functional.pad(
            (x.relu() if rectify else x.to(self.dtype)) * valid[:, None, None], (0, 0, 1, 1, 1, 1)
        )
        taps = x.unfold(0, 3, 2).unfold(1, 3, 2)
        for time, band in np.ndindex(3, 3):
            bias = bias.addcmul(taps[..., time, band], weight[time, band])
        return bias
