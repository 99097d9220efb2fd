"""A checkpoint's weights as the kernels read them, made once and then mapped from the cache."""

import json
import logging
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Weights
from wordclock.backends.cpu.buffers import CACHE_LINE
from wordclock.backends.cpu.int8_tile import HAS_INT8, VNNI
from wordclock.backends.cpu.ops import packed_layer
from wordclock.backends.cpu.tile import LANES
from wordclock.storage import replacing

log = logging.getLogger("wordclock")
INDEX_SIZE = np.dtype("<i8")


@cache
def announce() -> None:
    log.info("preparing the model for this CPU; this happens once")


def made_once(path: Path, make: Callable[[Path], None]) -> Path:
    """Of several jobs that want a file at once, one makes it and the others wait."""
    if not path.exists():
        from filelock import FileLock

        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / "lock"):
            if not path.exists():
                announce()
                for abandoned in path.parent.glob(".*.part"):
                    abandoned.unlink()
                with replacing(path) as scratch:
                    make(scratch)
    return path


def kernel_tensors(weights: Weights, dtype: Any, ready: Weights) -> Iterator[tuple[str, NDArray[Any]]]:
    """`ready` holds the layers that are packed already."""
    yield from ready.items()
    for name in [key.removesuffix(".weight") for key in weights if key.endswith(".weight")]:
        if "embed_tokens" in name and dtype == np.int8:  # each row that is used stays in memory
            yield f"{name}.weight", weights[f"{name}.weight"].astype(np.float16)
        elif "embed" in name:
            yield f"{name}.weight", weights[f"{name}.weight"]
        elif "norm" in name or "depthwise" in name:
            yield from ((key, weights[key].astype(np.float32)) for key in (f"{name}.weight", f"{name}.bias"))
        elif f"{name}.shape" not in ready:
            yield from packed_layer(weights, name, dtype).items()


def write_tensors(tensors: Iterator[tuple[str, NDArray[Any]]], path: Path) -> None:
    """The values, then their index, then its size. Unlike safetensors, this is written a tensor at a time."""
    index = {}
    with path.open("wb") as file:
        for name, values in tensors:
            file.write(bytes(-file.tell() % CACHE_LINE))
            index[name] = values.shape, values.dtype.str, file.tell()
            file.write(np.ascontiguousarray(values).data)
        file.write(np.array(file.write(json.dumps(index).encode()), INDEX_SIZE).tobytes())


def map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
    data = np.memmap(path, mode="c")
    size = int(data[-8:].view(INDEX_SIZE)[0])
    index = json.loads(data[-8 - size : -8].tobytes())
    return {name: np.ndarray(shape, dtype, data, offset) for name, (shape, dtype, offset) in index.items()}


def kernel_weights(
    weights: Weights, dtype: Any, folder: Path | None, pack_encoder: Callable[[], Weights]
) -> Weights:
    """`pack_encoder` packs the encoder's layers. Decoding waits for memory, so it keeps the finer int16."""

    def tensors() -> Iterator[tuple[str, NDArray[Any]]]:
        return kernel_tensors(weights, dtype, pack_encoder() if HAS_INT8 and dtype == np.int8 else {})

    if folder is None or dtype != np.int8:
        return dict(tensors())
    path = folder / f"panels-{LANES}{'-bytes' * HAS_INT8}{'-vnni' * VNNI}.v2"
    return map_tensors(made_once(path, lambda scratch: write_tensors(tensors(), scratch)))
