"""A network's weights as they lie on the GPU, saved once, and from then on uploaded in one piece."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wordclock.backends.tensor_files import made_once, map_tensors, mapped, write_tensors
from wordclock.storage import is_intact

Caches = dict[str, dict[str, Any]]  # each entry is a tensor, or a tuple of tensors and plain values


def restore(path: Path, caches: Caches, device: str) -> bool:
    """Fill the caches from a file. Return False if it is missing or damaged."""
    if not is_intact(path):
        return False
    data = mapped(path)
    # One plain copy: on an H100, staging it in pinned memory on four threads takes twice as long.
    stored, uploaded = map_tensors(data), torch.from_numpy(data).to(device)

    def built(node: Any) -> Any:
        if isinstance(node, dict):
            own = stored[node["name"]]
            values = uploaded[own.ctypes.data - data.ctypes.data :][: len(own)]
            return values.view(getattr(torch, node["dtype"])).view(node["shape"])
        return tuple(map(built, node)) if isinstance(node, list) else node

    for kind, entries in json.loads(stored["layout"].tobytes()).items():
        caches[kind].update((key, built(node)) for key, node in entries.items())
    return True


def save(path: Path, caches: Caches) -> None:
    tensors: list[Tensor] = []

    def described(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors.append(value)
            dtype = str(value.dtype).removeprefix("torch.")
            return {"name": str(len(tensors) - 1), "dtype": dtype, "shape": list(value.shape)}
        return list(map(described, value)) if isinstance(value, tuple) else value

    layout = {kind: {key: described(value) for key, value in own.items()} for kind, own in caches.items()}

    def contents() -> Iterator[tuple[str, NDArray[np.uint8]]]:
        yield "layout", np.frombuffer(json.dumps(layout).encode(), np.uint8)
        for place, tensor in enumerate(tensors):
            yield str(place), tensor.reshape(-1).view(torch.uint8).cpu().numpy()

    made_once(path, lambda scratch: write_tensors(contents(), scratch))
