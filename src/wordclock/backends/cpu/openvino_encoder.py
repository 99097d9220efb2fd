"""The encoder as an OpenVINO graph, for CPUs with a matrix unit (AMX)."""

import hashlib
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from wordclock.backends.base import Array, Floats, Ints, Weights
from wordclock.backends.cpu.matrix import quantize_rows
from wordclock.backends.cpu.vectors import CPU_FEATURES, graph_features
from wordclock.backends.encoder_decoder import EncoderNetwork, Shape
from wordclock.backends.tensor_files import made_once

# Importing OpenVINO's model converter sends a usage event. With it blocked, no telemetry code loads.
CONVERTER = "openvino.tools.ovc"
sys.modules.setdefault(CONVERTER, None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402
import openvino.opset13 as op  # noqa: E402

if sys.modules[CONVERTER] is None:
    del sys.modules[CONVERTER]


def constant(values: Any) -> Array:
    return op.constant(np.asarray(values, np.float32))


class GraphOps:
    """Each call adds nodes to a graph for one window."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def with_bias(self, x: Array, name: str) -> Array:
        return x + constant(self.weights[f"{name}.bias"])

    def linear(self, x: Array, name: str) -> Array:
        weight = np.array(self.weights[f"{name}.weight"], np.float32)
        numbers, scales = np.empty(weight.shape, np.int8), np.empty(len(weight), np.float32)
        quantize_rows(weight, numbers, scales)
        matrix = op.convert(op.constant(numbers), np.float32) * constant(scales[:, None])
        # Each token is scaled to int8 inside the graph, so nothing needs calibrating.
        peak = op.maximum(op.reduce_max(op.absolute(x), np.array([-1]), True), constant(1e-6))
        tokens = op.fake_quantize(x * (constant(127) / peak), *map(constant, (-128, 127, -128 / 127, 1)), 256)
        return self.with_bias(op.matmul(tokens, matrix, False, True) * peak, name)

    def conv(self, x: Array, name: str, stride: int = 1, dilation: int = 1) -> Array:
        weight, turn = self.weights[f"{name}.weight"], np.array([0, 2, 1])
        pad = [weight.shape[2] // 2 * dilation]
        x = op.convolution(op.transpose(x, turn), constant(weight), [stride], pad, pad, [dilation])
        return self.with_bias(op.transpose(x, turn), name)

    def norm(self, x: Array, name: str) -> Array:
        x = op.mvn(x, np.array([-1]), True, 1e-5, "inside_sqrt")
        return self.with_bias(x * constant(self.weights[f"{name}.weight"]), name)

    def gelu(self, x: Array) -> Array:
        return op.gelu(x, "erf")

    def lookup(self, ids: Ints, name: str) -> Array:
        return constant(self.weights[f"{name}.weight"][ids])

    def attention(self, qkv: Array, heads: int) -> Array:
        turn, parts = np.array([0, 2, 1, 3]), op.split(qkv, 2, 3).outputs()
        by_head = [op.transpose(op.reshape(part, np.array([0, 0, heads, -1]), True), turn) for part in parts]
        return op.reshape(
            op.transpose(op.scaled_dot_product_attention(*by_head), turn), np.array([0, 0, -1]), True
        )


def precision(abilities: Collection[str], features: Collection[str]) -> str:
    """Choose bf16 or f32. OpenVINO also lists BF16 for CPUs that only convert it, where it is slow."""
    return "bf16" if "BF16" in abilities and "avx512bf16" in features else "f32"


class OpenVinoEncoder:
    def __init__(
        self, network: EncoderNetwork, weights: Weights, shape: Shape, folder: Path | None, threads: int
    ) -> None:
        core = ov.Core()
        abilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_PRECISION_HINT": precision(abilities, graph_features()),
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # the Numba kernels run on the same cores
        }

        def compiled() -> Any:
            mel = op.parameter([1, 2 * shape.frames, shape.bands], np.float32)
            outputs = list(network(GraphOps(weights), mel))
            return core.compile_model(ov.Model(outputs, [mel]), "CPU", settings)

        def save(path: Path) -> None:
            path.write_bytes(compiled().export_model().getbuffer())

        machine = ov.__version__, abilities, sorted(CPU_FEATURES), os.environ.get("ONEDNN_MAX_CPU_ISA")
        name = f"encoder-{hashlib.sha256(repr(machine).encode()).hexdigest()[:16]}.v3"
        self.blob = made_once(folder / name, save) if folder else None
        if self.blob is None:
            self.request = compiled().create_infer_request()
            return
        self.request = core.import_model(
            ov.Tensor(self.blob, shared_memory=True), "CPU", settings
        ).create_infer_request()

    def __call__(self, mel: Floats) -> list[Floats]:
        """Encode one window. The next call writes over the arrays."""
        return list(
            self.request.infer([np.ascontiguousarray(mel)], share_inputs=True, share_outputs=True).values()
        )
