"""A checkpoint on a GPU. The encoder has a stream of its own, so the host goes on while it works."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from wordclock.backends.base import Dims, Ops
from wordclock.backends.gpu.context import Encoded, TorchMemory
from wordclock.backends.gpu.graphs import Recorder, Repeated

LARGEST_BATCH = 128  # more would speed decoding up little, and keep the first words waiting
LARGEST_CHUNK = 16  # windows that the encoder takes at once
LEADING_CHUNKS = 1  # they fill the gaps while the batch before sets up its decoding; more would slow that
COPYING_THREADS = 8
# Priorities of streams. Short launches, which the host waits for, overtake the encoder's long ones.
BACKGROUND, URGENT = 0, -1

Encoder = Callable[[Tensor], Encoded]


class TorchEngine:
    """On PyTorch's CPU device, which has no streams and no graphs."""

    batch_size = 4
    overlaps = True

    def __init__(self, ops: Ops, encoder: Encoder, new_memory: Callable[[int], TorchMemory]) -> None:
        self.ops, self.encoder, self.new_memory = ops, encoder, new_memory

    def encode(self, mel: Tensor) -> TorchMemory:
        pieces = list(chunks(len(mel), min(max(self.batch_size // 4, 1), LARGEST_CHUNK)))
        memory = self.memory_for(mel)
        self.fill(mel, pieces[:LEADING_CHUNKS], memory)
        memory.fill_rest = partial(self.fill, mel, pieces[LEADING_CHUNKS:])
        return memory

    def proceed(self, memory: TorchMemory) -> None:
        memory.proceed()

    def memory_for(self, mel: Tensor) -> TorchMemory:
        return self.new_memory(len(mel))

    def fill(self, mel: Tensor, pieces: list[slice], memory: TorchMemory) -> None:
        for slots in pieces:
            memory.take(slots, self.encode_chunk(mel[slots]))

    def encode_chunk(self, mel: Tensor) -> Encoded:
        return self.encoder(mel)

    @contextmanager
    def working(self, chores: Iterable[None] = ()) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            raise

    def shrink(self, batch_size: int) -> None:
        self.batch_size = min(batch_size, self.batch_size)


class CudaEngine(TorchEngine):
    def __init__(
        self,
        ops: Ops,
        encoder: Encoder,
        new_memory: Callable[[int], TorchMemory],
        steps: Recorder,
        batch_size: int,
    ) -> None:
        super().__init__(ops, encoder, new_memory)
        self.steps, self.batch_size, device = steps, batch_size, steps.stream.device
        self.stream, self.urgent = torch.cuda.Stream(device, BACKGROUND), torch.cuda.Stream(device, URGENT)
        self.recorder = Recorder(device, BACKGROUND)
        self.passes: dict[int, EncoderPass] = {}
        self.chores: Iterator[None] = iter(())

    def memory_for(self, mel: Tensor) -> TorchMemory:
        # After this wait the mel is ready, and whoever read an earlier memory in the same place is done.
        self.stream.wait_stream(torch.cuda.current_stream(mel.device))
        mel.record_stream(self.stream)
        with torch.cuda.stream(self.stream):
            return super().memory_for(mel)

    def fill(self, mel: Tensor, pieces: list[slice], memory: TorchMemory) -> None:
        with torch.cuda.stream(self.stream):
            super().fill(mel, pieces, memory)
        memory.filled = self.stream.record_event()

    def encode_chunk(self, mel: Tensor) -> Encoded:
        if len(mel) not in self.passes:
            self.passes[len(mel)] = EncoderPass(self.encoder, mel, self.recorder)
        return self.passes[len(mel)](mel)

    @contextmanager
    def working(self, chores: Iterable[None] = ()) -> Iterator[None]:
        self.chores = iter(chores)
        try:
            with super().working(), torch.cuda.stream(self.urgent), spare_cores():
                yield
        finally:
            self.chores = iter(())

    def pass_time(self) -> None:
        """Until the device has caught up with the host, or no chores are left."""
        if not self.urgent.query():
            for _ in self.chores:
                if self.urgent.query():
                    break

    def shrink(self, batch_size: int) -> None:
        super().shrink(batch_size)
        self.stream.synchronize()
        self.passes.clear()
        self.recorder.forget()
        self.steps.forget()
        gc.collect()  # an error's traceback can keep arrays in a cycle
        torch.cuda.empty_cache()


class EncoderPass:
    """For one number of windows. Each call overwrites what the last one returned."""

    def __init__(self, encoder: Encoder, like: Tensor, recorder: Recorder) -> None:
        mel, results = torch.empty_like(like), list[Encoded]()

        def work() -> None:
            results.clear()
            layers, groups = encoder(mel)
            results.append(Encoded(list(layers), groups))

        self.mel, self.results, self.run = mel, results, Repeated(work, recorder)

    def __call__(self, mel: Tensor) -> Encoded:
        self.mel.copy_(mel)
        self.run()
        return self.results[0]


@contextmanager
def spare_cores() -> Iterator[None]:
    """PyTorch copies each window to pinned memory on all its threads, and waits for the last of them.
    If that one shares its core with a thread that reads or hashes, a copy takes milliseconds."""
    threads = torch.get_num_threads()
    torch.set_num_threads(min(max(threads // 2, 1), COPYING_THREADS))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def is_out_of_memory(error: Exception) -> bool:
    """PyTorch has a class for its own allocator's failure, but not for the driver's or a library's."""
    return any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED"))


def chunks(count: int, most: int) -> Iterator[slice]:
    """In powers of two, so that there are few shapes to compile and record."""
    first = 0
    while first < count:
        size = 1 << min(count - first, most).bit_length() - 1
        yield slice(first, first + size)
        first += size


def fitting_batch(dims: Dims, free_bytes: int, stored_size: int, cached_size: int) -> int:
    """The last two are the bytes of one of the audio's keys, and of one of the text's."""
    per_position = dims.n_text_layer * 2 * dims.n_text_state
    # A batch is encoded while the one before it is aligned, and a quarter of one is in the encoder.
    audio = dims.n_audio_ctx * per_position * (2 * stored_size + cached_size / 2)
    text = dims.n_text_ctx * per_position * cached_size
    alignment = 160e6  # attention maps, the aligner's network and its search
    return max(min(int(0.8 * free_bytes / (audio + text + alignment)), LARGEST_BATCH), 1)
