"""A checkpoint's weights as the kernels read them, made once and then mapped from the cache."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Weights
from wordclock.backends.cpu.int8_pairs import HAS_PAIRS
from wordclock.backends.cpu.int8_tile import HAS_INT8, instructions
from wordclock.backends.cpu.ops import packed_layer
from wordclock.backends.cpu.tile import LANES
from wordclock.backends.cpu.vectors import CPU_FEATURES
from wordclock.backends.tensor_files import kept_tensors

REVISION = 6  # of the layouts and the arithmetic; what was cached under another one is made again
ARITHMETIC = f"{REVISION} {sorted(CPU_FEATURES)}"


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


def kernel_weights(
    weights: Weights, dtype: Any, folder: Path | None, pack_encoder: Callable[[], Weights]
) -> Weights:
    """`pack_encoder` packs the encoder's layers. Decoding waits for memory, so it keeps the finer int16."""

    packed = cache(pack_encoder)  # it is needed a second time if the disk fills up

    def tensors() -> Iterator[tuple[str, NDArray[Any]]]:
        return kernel_tensors(weights, dtype, packed() if HAS_INT8 and dtype == np.int8 else {})

    name = f"panels-{LANES}-{instructions.NAME or 'int16'}{'-pairs' * HAS_PAIRS}.v{REVISION}"
    return kept_tensors(folder / name if folder and dtype == np.int8 else None, tensors)
