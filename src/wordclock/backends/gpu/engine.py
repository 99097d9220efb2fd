"""A checkpoint on a GPU. The encoder has a stream of its own, so the host goes on while it works."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from wordclock.backends.base import Ops
from wordclock.backends.encoder_decoder import Shape
from wordclock.backends.gpu.caches import GpuEncoding, TorchCrossAttentionCache
from wordclock.backends.gpu.cuda_graphs import GraphRecorder, Repeated

LARGEST_BATCH = 128  # more would speed decoding up little, and keep the first words waiting
LARGEST_CHUNK = 16  # windows that the encoder takes at once
LEADING_CHUNKS = 1  # they fill the gaps while the batch before sets up its decoding; more would slow that
# Priorities of streams. Short launches, which the host waits for, overtake the encoder's long ones.
BACKGROUND, URGENT = 0, -1

Encoder = Callable[[Tensor], GpuEncoding]


class TorchEngine:
    """On PyTorch's CPU device, which has no streams and no graphs."""

    batch_size = 4
    overlaps = True

    def __init__(
        self, ops: Ops, encoder: Encoder, new_cache: Callable[[int], TorchCrossAttentionCache]
    ) -> None:
        self.ops, self.encoder, self.new_cache = ops, encoder, new_cache

    def encode(self, mel: Tensor) -> TorchCrossAttentionCache:
        pieces = list(chunks(len(mel), min(max(self.batch_size // 4, 1), LARGEST_CHUNK)))
        cross = self.cache_for(mel)
        self.fill(mel, pieces[:LEADING_CHUNKS], cross)
        cross.fill_rest = partial(self.fill, mel, pieces[LEADING_CHUNKS:])
        return cross

    def cache_for(self, mel: Tensor) -> TorchCrossAttentionCache:
        return self.new_cache(len(mel))

    def fill(self, mel: Tensor, pieces: list[slice], cross: TorchCrossAttentionCache) -> None:
        for slots in pieces:
            cross.take(slots, self.encode_chunk(mel[slots]))

    def encode_chunk(self, mel: Tensor) -> GpuEncoding:
        return self.encoder(mel)

    def shrink(self, batch_size: int) -> None:
        self.batch_size = min(batch_size, self.batch_size)


class CudaEngine(TorchEngine):
    def __init__(
        self,
        ops: Ops,
        encoder: Encoder,
        new_cache: Callable[[int], TorchCrossAttentionCache],
        device: str,
        batch_size: int,
    ) -> None:
        super().__init__(ops, encoder, new_cache)
        self.batch_size, self.stream = batch_size, torch.cuda.Stream(device, BACKGROUND)
        self.recorder = GraphRecorder(device, BACKGROUND)
        self.passes: dict[int, EncoderPass] = {}

    def cache_for(self, mel: Tensor) -> TorchCrossAttentionCache:
        # After this wait the mel is ready, and whoever read an earlier cache in the same place is done.
        self.stream.wait_stream(torch.cuda.current_stream(mel.device))
        mel.record_stream(self.stream)
        with torch.cuda.stream(self.stream):
            return super().cache_for(mel)

    def fill(self, mel: Tensor, pieces: list[slice], cross: TorchCrossAttentionCache) -> None:
        with torch.cuda.stream(self.stream):
            super().fill(mel, pieces, cross)
        cross.filled = self.stream.record_event()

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
    # A batch is encoded while the one before it is aligned, and a quarter of one is in the encoder.
    audio = shape.frames * per_position * (2 * stored_size + cached_size / 2)
    text = shape.positions * per_position * cached_size
    alignment = 160e6  # attention maps, the aligner's network and its search
    return max(min(int(0.8 * free_bytes / (audio + text + alignment)), LARGEST_BATCH), 1)
