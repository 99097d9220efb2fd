"""The weights of the VAD's network, out of its published ONNX file."""

import numpy as np
from safetensors.numpy import load, save

from wordclock.asr.hub import fetch, models_folder
from wordclock.asr.pins import PINS
from wordclock.backends.base import Floats
from wordclock.errors import ModelError
from wordclock.storage import read_cached, write_cached

REPOSITORY, FILE = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"
PREPARED = f"vad-{PINS[REPOSITORY][:8]}.v2"

# Our name for each layer, and the names of its tensors in the pinned file.
LAYERS = {"wave_norm": "sincnet.wav_norm1d", "conv1": "sincnet.conv1d.1", "conv2": "sincnet.conv1d.2"} | {
    f"norm{stage}": f"sincnet.norm1d.{stage}" for stage in range(3)
}
FILTERS = "/sincnet/conv1d.0/Concat_2_output_0"
LINEARS = {"linear.0": "onnx::MatMul_915", "linear.1": "onnx::MatMul_916", "classifier": "onnx::MatMul_917"}
LSTMS = 783, 826, 869, 912  # the number of each layer's biases; its input and recurrent weights come next


def vad_weights(model_dir: str | None) -> dict[str, Floats]:
    """Return the weights from the cache, downloading and converting them if need be."""
    try:
        path = models_folder(model_dir) / PREPARED
    except OSError:
        return load(_converted(model_dir))
    if not (content := read_cached(path)):
        write_cached(path, content := _converted(model_dir))
    return load(content)


def onnx_file(files: list[str]) -> list[str]:
    if FILE not in files:
        raise ModelError(f"{REPOSITORY}: it has no {FILE}")
    return [FILE]


def _converted(model_dir: str | None) -> bytes:
    import onnx
    from google.protobuf.message import DecodeError

    path = fetch(REPOSITORY, onnx_file, model_dir) / FILE
    try:
        stored = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
        return save({name: np.ascontiguousarray(values) for name, values in _renamed(stored).items()})
    except (OSError, ValueError, LookupError, TypeError, DecodeError) as error:
        raise ModelError(f"{path} is not the file that was published; delete it to fetch it again") from error


def _renamed(stored: dict[str, Floats]) -> dict[str, Floats]:
    weights = {"conv0.weight": stored[FILTERS]}
    for ours, theirs in LAYERS.items():
        weights |= {f"{ours}.{kind}": stored[f"{theirs}.{kind}"] for kind in ("weight", "bias")}
    for layer, (name, matrix) in enumerate(LINEARS.items()):
        weights |= {f"linear{layer}.weight": stored[matrix].T, f"linear{layer}.bias": stored[f"{name}.bias"]}
    for layer, first in enumerate(LSTMS):
        biases, given, recurrent = (stored[f"onnx::LSTM_{first + step}"] for step in range(3))
        gates = np.arange(512).reshape(4, -1)[[0, 2, 3, 1]].ravel()  # ONNX puts the output gate second
        weights[f"lstm{layer}.input.weight"] = np.concatenate(given[:, gates])
        weights[f"lstm{layer}.input.bias"] = biases.reshape(2, 2, -1).sum(axis=1)[:, gates].ravel()
        weights[f"lstm{layer}.forward.weight"], weights[f"lstm{layer}.backward.weight"] = recurrent[:, gates]
    return weights
