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
from wordclock.storage import SEAL, is_intact, replacing, seal

log = logging.getLogger("wordclock")
INDEX_SIZE = np.dtype("<i8")


@cache
def announce() -> None:
    log.info("preparing the model for this CPU; this happens once")


def made_once(path: Path, make: Callable[[Path], None]) -> NDArray[np.uint8] | None:
    """Map a cached file, after making it if it is missing or damaged. Return None if it cannot be kept.

    Of several jobs that want it at once, one makes it and the others wait.
    """
    try:
        if not is_intact(path):
            from filelock import FileLock

            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.parent / "lock"):
                if not is_intact(path):
                    _make(path, make)
        # Copy-on-write, because Numba would compile every kernel again for read-only arrays.
        return np.memmap(path, mode="c")[: -SEAL.size]
    except OSError as error:
        log.warning("the model is prepared anew on every run, as it cannot be kept: %s", error)
        return None


def _make(path: Path, make: Callable[[Path], None]) -> None:
    if path.exists():
        log.info("%s is damaged, so it is prepared again", path)
    else:
        announce()
    for useless in path, *path.parent.glob(".*.part"):
        useless.unlink(missing_ok=True)
    with replacing(path) as scratch:
        make(scratch)
        seal(scratch)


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


def map_tensors(data: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    size = int(data[-8:].view(INDEX_SIZE)[0])
    index = json.loads(data[-8 - size : -8].tobytes())
    return {name: np.ndarray(shape, dtype, data, offset) for name, (shape, dtype, offset) in index.items()}


def kernel_weights(
    weights: Weights, dtype: Any, folder: Path | None, pack_encoder: Callable[[], Weights]
) -> Weights:
    """`pack_encoder` packs the encoder's layers. Decoding waits for memory, so it keeps the finer int16."""

    packed = cache(pack_encoder)  # it is needed a second time if the disk fills up

    def tensors() -> Iterator[tuple[str, NDArray[Any]]]:
        return kernel_tensors(weights, dtype, packed() if HAS_INT8 and dtype == np.int8 else {})

    if folder is None or dtype != np.int8:
        return dict(tensors())
    path = folder / f"panels-{LANES}{'-bytes' * HAS_INT8}{'-vnni' * VNNI}.v3"
    data = made_once(path, lambda scratch: write_tensors(tensors(), scratch))
    return dict(tensors()) if data is None else map_tensors(data)
