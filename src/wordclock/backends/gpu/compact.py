"""The decoder's view through the Triton kernels. The audio's keys and values take one byte each, which
halves what a decoding step has to read."""

import torch
from torch import Tensor

from wordclock.backends.base import Ints
from wordclock.backends.gpu.context import TorchContext, TorchMemory
from wordclock.backends.gpu.kernels import attention


class CompactMemory(TorchMemory):
    def allocate(self, slots: int) -> None:
        dims = self.dims
        heads = dims.n_text_layer, slots, 2, dims.n_text_head
        padded = dims.n_audio_ctx + -dims.n_audio_ctx % attention.FRAME_BLOCK
        self.store = torch.empty((*heads, padded, self.head_size), dtype=torch.uint8, device=self.device)
        self.ranges = torch.empty((*heads, 2, self.head_size), dtype=torch.float32, device=self.device)

    def fill(self, layer: int, slots: slice, keys_and_values: Tensor) -> None:
        attention.fill_store(keys_and_values, self.store[layer, slots], self.ranges[layer, slots])

    def keys(self, layer: int, slots: Tensor, head: int) -> Tensor:
        codes = self.store[layer, slots, 0, head, : self.dims.n_audio_ctx]
        return (codes.float() - 128) * self.ranges[layer, slots, 0, head, 1:]

    def new_context(self, slots: Ints, group: int, capacity: int) -> "CompactContext":
        return CompactContext(self, slots, group, capacity)


class CompactContext(TorchContext):
    memory: CompactMemory

    def attend_cached(self, layer: int, qkv: Tensor, positions: Tensor) -> Tensor:
        return attention.attend_cached(
            qkv, self.cache[layer], self.owners, self.places, positions, self.heads
        )

    def attend_audio(self, layer: int, queries: Tensor) -> Tensor:
        store, ranges = self.memory.store[layer], self.memory.ranges[layer]
        return attention.attend_audio(queries, store, ranges, self.slots, self.spans)
