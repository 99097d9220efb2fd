"""A checkpoint on a GPU. The encoder has a stream of its own, so the host goes on while it works."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from wordclock.backends.base import ResidualOps
from wordclock.backends.encoder_decoder import Shape
from wordclock.backends.gpu.caches import GpuEncoding, TorchCrossAttentionCache
from wordclock.backends.gpu.cuda_graphs import GraphRecorder, Repeated
from wordclock.backends.gpu.lanes import BACKGROUND, CONCURRENT_BATCHES

LARGEST_BATCH = 128  # more would speed decoding up little, and keep the first words waiting
ALIGNMENT_BYTES = 110e6  # of a window: attention maps, the VAD, the aligner's network and its search
LARGEST_CHUNK = 16  # windows that the encoder takes at once

Encoder = Callable[[Tensor], GpuEncoding]


class TorchEngine:
    """On PyTorch's CPU device, which has no streams and no graphs."""

    batch_size = 4
    overlaps = True

    def __init__(
        self, ops: ResidualOps, encoder: Encoder, new_cache: Callable[[int], TorchCrossAttentionCache]
    ) -> None:
        self.ops, self.encoder, self.new_cache = ops, encoder, new_cache

    def encode(self, mel: Tensor) -> TorchCrossAttentionCache:
        cross = self.new_cache(len(mel))
        for slots in chunks(len(mel), min(max(self.batch_size // 4, 1), LARGEST_CHUNK)):
            cross.take(slots, self.encode_chunk(mel[slots]))
        return cross

    def encode_chunk(self, mel: Tensor) -> GpuEncoding:
        return self.encoder(mel)

    def shrink(self, batch_size: int) -> None:
        self.batch_size = min(batch_size, self.batch_size)


class CudaEngine(TorchEngine):
    def __init__(
        self,
        ops: ResidualOps,
        encoder: Encoder,
        new_cache: Callable[[int], TorchCrossAttentionCache],
        device: str,
        batch_size: int,
    ) -> None:
        super().__init__(ops, encoder, new_cache)
        self.batch_size, self.stream = batch_size, torch.cuda.Stream(device, BACKGROUND)
        self.recorder = GraphRecorder(torch.cuda.Stream(device, BACKGROUND))
        self.passes: dict[int, EncoderPass] = {}

    def encode(self, mel: Tensor) -> TorchCrossAttentionCache:
        # After this wait the mel is ready, and whoever read an earlier cache in the same place is done.
        self.stream.wait_stream(torch.cuda.current_stream(mel.device))
        mel.record_stream(self.stream)
        with torch.cuda.stream(self.stream):
            cross = super().encode(mel)
        cross.filled = self.stream.record_event()
        return cross

    def encode_chunk(self, mel: Tensor) -> GpuEncoding:
        if len(mel) not in self.passes:
            self.passes[len(mel)] = EncoderPass(self.encoder, mel, self.recorder)
        return self.passes[len(mel)](mel)

    def shrink(self, batch_size: int) -> None:
        super().shrink(batch_size)
        self.stream.synchronize()
        self.passes.clear()
        self.recorder.forget()


class EncoderPass:
    """For one number of windows. Each call overwrites what the last one returned."""

    def __init__(self, encoder: Encoder, like: Tensor, recorder: GraphRecorder) -> None:
        mel, results = torch.empty_like(like), list[GpuEncoding]()

        def work() -> None:
            results.clear()
            layers, groups = encoder(mel)
            results.append(GpuEncoding(list(layers), groups))

        self.mel, self.results, self.run = mel, results, Repeated(work, recorder)

    def __call__(self, mel: Tensor) -> GpuEncoding:
        self.mel.copy_(mel)
        self.run()
        return self.results[0]


def chunks(count: int, most: int) -> Iterator[slice]:
    """Split a count into powers of two, so that there are few shapes to compile and record."""
    first = 0
    while first < count:
        size = 1 << min(count - first, most).bit_length() - 1
        yield slice(first, first + size)
        first += size


def fitting_batch(shape: Shape, free_bytes: int, stored_size: int, cached_size: int) -> int:
    """Return the batch size that fits, given the bytes of a number in the cross-attention and KV caches."""
    per_position = shape.layers * 2 * shape.width
    # One more batch is encoded while the others are finished, and a quarter of one is in the encoder.
    audio = shape.frames * per_position * ((CONCURRENT_BATCHES + 1) * stored_size + cached_size / 2)
    text = shape.positions * per_position * cached_size
    each = audio + CONCURRENT_BATCHES * (text + ALIGNMENT_BYTES)
    return max(min(int(0.8 * free_bytes / each), LARGEST_BATCH), 1)
