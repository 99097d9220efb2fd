"""On a machine's first run, a second process compiles the kernels while the model is fetched and prepared.

It leaves them in Numba's cache. Whatever it has not reached when a kernel is needed is compiled as usual.
"""

import atexit
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from wordclock.backends.cpu import pointwise
from wordclock.backends.cpu.caches import CpuCrossAttentionCache
from wordclock.backends.cpu.calibration import Calibration
from wordclock.backends.cpu.convnet import CpuConvNetOps
from wordclock.backends.cpu.int8_matrix import activated_product, quantized
from wordclock.backends.cpu.int8_tile import HAS_INT8
from wordclock.backends.cpu.ops import CpuOps, by_rows
from wordclock.backends.encoder_decoder import Shape
from wordclock.backends.numba_internals import cache_folders
from wordclock.backends.thinning import Thinning

WIDTH, STEPS = 128, 4


@cache
def compile_ahead() -> None:
    folders = cache_folders(pointwise.gelu)
    with suppress(OSError):
        if any(any(folder.glob("pointwise.*.nbi")) for folder in folders) or hasattr(sys, "frozen"):
            return
        if not any(map(can_be_written, folders)):
            return
        quiet = subprocess.DEVNULL
        child = subprocess.Popen([sys.executable, "-Pm", __name__], stdin=quiet, stdout=quiet, stderr=quiet)
        atexit.register(child.wait)
        atexit.register(child.kill)


def can_be_written(folder: Path) -> bool:
    return os.access(next(filter(os.path.exists, (folder, *folder.absolute().parents))), os.W_OK)


def use_every_kernel() -> None:
    """The encoder's come last, since the first process begins on those if it has nothing to download."""
    x, qkv = (np.ones((1, STEPS, parts * WIDTH), np.float32) for parts in (1, 3))
    cross = CpuCrossAttentionCache(1, Shape(80, STEPS, 1, 1, STEPS, WIDTH, 2, 1), np.int8)
    cross.fill(0, Thinning.none(STEPS), [qkv])
    kv_cache = cross.kv_cache([0], capacity=STEPS)
    kv_cache.attend_audio(0, x)
    kv_cache.attend_text(0, qkv[:, :1], np.zeros((1, 1), np.int64))
    by_rows(pointwise.softmax, x, np.float32(1))
    shapes = {"plain": 1, "lstm.input": 8, "lstm.forward": 4, "lstm.backward": 4}
    weights = {f"{name}.weight": np.ones((rows * WIDTH, WIDTH), np.float32) for name, rows in shapes.items()}
    ops = CpuOps(weights | {"norm.weight": x[0, 0], "norm.bias": x[0, 0]}, np.int8)
    ops.lstm(x, "lstm")
    CpuOps(weights).linear(x, "plain")
    for dtype in np.float32, np.int8:  # the VAD's first layers, and its others
        CpuConvNetOps({"a.weight": np.ones((WIDTH, WIDTH, 1), np.float32)}, dtype).conv(x, "a")
    pointwise.top(x[0], np.full((STEPS, 1), -np.inf, np.float32), np.empty((STEPS, 1), np.int64))
    ops.gelu(ops.norm(ops.attention(qkv, 2), "norm"))
    if HAS_INT8:
        calibration = Calibration(weights)
        calibration.linear(x, "plain")
        matrix = calibration.layer("plain")[0]
        activated_product(quantized(x[0], matrix), matrix, False, matrix)


if __name__ == "__main__":
    use_every_kernel()
