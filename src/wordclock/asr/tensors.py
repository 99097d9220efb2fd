"""Read weight files without PyTorch: safetensors, and the zip archives that `torch.save` writes."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

# Called for a tensor's values, so that a large model is never in memory at once.
LazyTensor = Callable[[], NDArray[Any]]

STORAGES = {
    "LongStorage": "int64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
}


def open_tensors(path: Path) -> dict[str, Any]:
    import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
    from safetensors import safe_open

    if path.suffix != ".safetensors":
        return TorchArchive(path).load()

    def read(name: str) -> NDArray[Any]:
        # Opened for each tensor, or the pages of the whole file would stay resident.
        with safe_open(path, "numpy") as file:
            return file.get_tensor(name)

    with safe_open(path, "numpy") as file:
        return {name: partial(read, name) for name in file.keys()}  # noqa: SIM118


class TorchArchive(pickle.Unpickler):
    """Builds dictionaries and tensors, and nothing else: a checkpoint cannot run code."""

    def __init__(self, path: Path | IO[bytes]) -> None:
        self.archive = zipfile.ZipFile(path)
        self.root = self.archive.namelist()[0].split("/")[0]
        super().__init__(self.archive.open(f"{self.root}/data.pkl"))

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: partial(
                self.read, storage, offset, shape, strides
            )
        if module == "torch" and name in STORAGES:
            return STORAGES[name]
        raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is not a weight")

    def persistent_load(self, storage: Any) -> tuple[str, str]:
        return storage[1], storage[2]

    def read(self, storage: tuple[str, str], offset: int, shape: Any, strides: Any) -> NDArray[Any]:
        dtype = np.dtype(storage[0])
        data = self.archive.read(f"{self.root}/data/{storage[1]}")
        return np.ndarray(shape, dtype, data, offset * dtype.itemsize, [s * dtype.itemsize for s in strides])
