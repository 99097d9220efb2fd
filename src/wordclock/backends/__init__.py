"""The devices that the networks run on, and the choice among them."""

import ctypes
import logging
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from threading import Thread
from typing import TYPE_CHECKING

from wordclock.errors import ModelError, UsageError
from wordclock.options import ModelOptions
from wordclock.overrides import no_garbage, quick_thread_switches

if TYPE_CHECKING:
    from wordclock.backends.complete import CompleteBackend

log = logging.getLogger("wordclock")

INSTALL = 'install the cuda extra: pip install "wordclock[cuda]"'


def open_backend(options: ModelOptions) -> "CompleteBackend":
    device = chosen_device(options.device)
    if device == "cpu":
        from wordclock.backends.cpu.backend import CpuBackend

        return CpuBackend(options.precision, options.threads)
    from wordclock.backends.gpu.backend import TorchBackend

    return TorchBackend(device, options.precision)


def wake_gpu(wanted: str) -> None:
    """Let the driver start, which takes a tenth of a second, while the caller goes on importing."""
    if wanted != "cpu":
        Thread(target=nvidia_cards, name="wordclock-start", daemon=True).start()


def chosen_device(wanted: str) -> str:
    """Resolve the user's choice to "cpu" or "cuda:N"."""
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::([0-9]+))?", wanted)):
        raise UsageError(f"device must be auto, cpu, cuda or cuda:N, not {wanted!r}")
    if wanted == "cpu" or (wanted == "auto" and not nvidia_cards()):
        return "cpu"
    index = int(match[1] or 0)
    if not (obstacle := gpu_obstacle(index)):
        return f"cuda:{index}"
    if wanted != "auto":
        raise ModelError(f"cannot use {wanted}: {obstacle}")
    log.warning("using the CPU although there is an NVIDIA GPU: %s", obstacle)
    return "cpu"


def nvidia_cards() -> int | None:
    """Count the driver's GPUs, or return None without a driver. Asking PyTorch would take seconds."""
    try:
        driver = _driver()
    except OSError:
        return None
    count = ctypes.c_int(0)
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if failed else count.value


def _open_card(index: int) -> None:
    """Create the CUDA context that PyTorch will use."""
    driver, card = _driver(), ctypes.c_int()
    if not driver.cuDeviceGet(ctypes.byref(card), index):
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), card)


def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _import_torch(card: int) -> None:
    """Meanwhile, do other work that takes half a second and hardly needs the GIL."""
    with no_garbage(), quick_thread_switches(), ThreadPoolExecutor(2, "wordclock-start") as threads:
        threads.submit(_open_card, card)
        if find_spec("triton"):
            with suppress(Exception):  # the backend says why Triton cannot run
                threads.submit(import_module("triton.runtime.cache").triton_key)  # a hash of its own files
        import_module("torch")


def gpu_obstacle(index: int) -> str | None:
    """Return why that GPU cannot be used, or None if it can."""
    cards = nvidia_cards()
    if cards is None:
        return "no NVIDIA driver is installed"
    if not cards:
        return "the NVIDIA driver shows no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    if index >= cards:
        return f"the last GPU here is cuda:{cards - 1}"
    if not find_spec("torch"):
        return f"PyTorch is missing; {INSTALL}"
    if "torch" not in sys.modules:
        _import_torch(index)
    import torch

    if not torch.version.cuda:
        return f"PyTorch {torch.__version__} was built without CUDA; install a CUDA build from pytorch.org"
    try:
        with warnings.catch_warnings(action="ignore"):  # the error says the same
            torch.ones(1, device=f"cuda:{index}").item()
    except RuntimeError as error:  # an old driver, a card that this build has no code for, a full one
        return f"PyTorch cannot run on it: {str(error).strip().splitlines()[0]}"
    return None
