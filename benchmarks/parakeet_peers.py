"""Other ways to run Parakeet on a CPU. It needs transformers, onnx, onnxruntime, openvino and nncf.

Each takes windows that are cut already, and gives their text with no word times. ONNX Runtime and OpenVINO
are even given the features.
"""

import argparse
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

RATE = 16_000
CORES = len(os.sched_getaffinity(0))


def load_transformers(model: Path) -> tuple[Any, Any]:
    import torch
    import transformers

    torch.set_grad_enabled(False)
    processor = transformers.AutoProcessor.from_pretrained(model)
    return processor, transformers.ParakeetForTDT.from_pretrained(model).eval()


def run_transformers(model: Path, exported: Path, windows: Any, out: Path) -> list[str]:
    """Transcribe in float32, and keep the first window's features and encoder output beside `out`."""
    (processor, network), texts = load_transformers(model), []
    for samples in windows.values():
        inputs = processor(samples, sampling_rate=RATE, return_tensors="pt")
        if not texts:
            encoded = network.get_audio_features(**inputs)
            np.savez(
                out.with_suffix(".npz"), features=inputs.input_features[0], frames=encoded.pooler_output[0]
            )
        texts += processor.batch_decode(network.generate(**inputs).sequences, skip_special_tokens=True)
    return texts


def write_features(model: Path, exported: Path, windows: Any, out: Path) -> None:
    from transformers import AutoProcessor

    extract = AutoProcessor.from_pretrained(model).feature_extractor
    found = (extract(samples, sampling_rate=RATE, return_tensors="np") for samples in windows.values())
    np.savez(out, *(each.input_features[:, :-1] for each in found))


def export(model: Path, exported: Path, features: Any, out: Path) -> None:
    """Write the encoder and one decoding step as int8 graphs. OpenVINO's is calibrated on two windows."""
    import nncf
    import openvino
    from onnxruntime.quantization import quantize_dynamic

    with TemporaryDirectory(dir=exported.parent) as scratch:
        encoder, step = write_graphs(load_transformers(model)[1], Path(scratch))
        exported.mkdir(exist_ok=True)
        for graph in encoder, step:
            quantize_dynamic(graph, exported / graph.name, ["MatMul", "LSTM"], per_channel=True)
        samples = nncf.Dataset([each[:, :1000] for each in list(features.values())[:2]])
        graph = openvino.Core().read_model(encoder)
        graph = nncf.quantize(graph, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=2)
        openvino.save_model(graph, exported / "encoder.xml", compress_to_fp16=False)


def write_graphs(network: Any, folder: Path) -> tuple[Path, Path]:
    import torch

    class Encoder(torch.nn.Module):
        def forward(self, features: Any) -> Any:
            return network.get_audio_features(features).pooler_output[0]

    class Step(torch.nn.Module):
        def forward(self, frame: Any, token: Any, hidden: Any, cell: Any) -> Any:
            x, state = network.decoder.lstm(network.decoder.embedding(token), (hidden, cell))
            return network.joint(network.decoder.decoder_projector(x), frame).flatten(), *state

    for name, conv in network.named_modules():  # as matrix products, which both runtimes do best in int8
        if ".pointwise_conv" in name:
            conv.matrix = conv.weight[:, :, 0].T.clone()
            conv.forward = lambda x, conv=conv: (x.transpose(1, 2) @ conv.matrix).transpose(1, 2)
    network.requires_grad_(False)
    state, paths = torch.zeros(2, 1, 640), (folder / "encoder.onnx", folder / "step.onnx")
    for module, path, inputs in [
        (Encoder(), paths[0], {"features": torch.zeros(1, 200, 128)}),
        (
            Step(),
            paths[1],
            {"frame": state[0, 0], "token": torch.zeros(1, 1).long(), "hidden": state, "cell": state + 0},
        ),
    ]:
        module.network, axes = network, {name: {1: "time"} for name in inputs.keys() & {"features"}}
        arguments = tuple(inputs.values())
        torch.onnx.export(
            module.eval(), arguments, str(path), input_names=[*inputs], dynamic_axes=axes, dynamo=False
        )
    return paths


def onnx_session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def greedy_texts(model: Path, exported: Path, features: Any, encode: Callable[[Any], Any]) -> list[str]:
    """Give each core a window of its own, which is faster than sharing one among them."""
    step, pieces = onnx_session(exported / "step.onnx"), json.loads((model / "tokenizer.json").read_bytes())
    texts = {token: piece for piece, token in pieces["model"]["vocab"].items() if not piece.startswith("<")}
    blank = len(pieces["model"]["vocab"])

    def transcribe(window: Any) -> str:
        frames, time, tokens = encode(window), 0, [blank]
        state = dict.fromkeys(["hidden", "cell"], np.zeros((2, 1, 640), np.float32))
        while time < len(frames) and len(tokens) < 2 * len(frames):
            logits, *after = step.run(None, {"frame": frames[time], "token": [tokens[-1:]], **state})
            token, skip = int(logits[: blank + 1].argmax()), int(logits[blank + 1 :].argmax())
            if token != blank:
                tokens, state = [*tokens, token], dict(zip(state, after, strict=True))
            time += max(skip, token == blank)
        return "".join(texts.get(token, "") for token in tokens).replace("▁", " ").strip()

    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(transcribe, list(features.values())))


def run_onnxruntime(model: Path, exported: Path, features: Any, out: Path) -> list[str]:
    encoder = onnx_session(exported / "encoder.onnx")
    return greedy_texts(model, exported, features, lambda window: encoder.run(None, {"features": window})[0])


def run_openvino(model: Path, exported: Path, features: Any, out: Path) -> list[str]:
    import openvino

    settings = {"NUM_STREAMS": CORES, "CACHE_DIR": str(exported / "compiled")}
    encoder = openvino.Core().compile_model(exported / "encoder.xml", "CPU", settings)

    def encode(window: Any) -> Any:
        request = encoder.create_infer_request()
        request.start_async(window)
        request.wait()
        return request.get_output_tensor().data.copy()

    return greedy_texts(model, exported, features, encode)


ACTIONS = {
    "features": write_features,
    "export": export,
    "transformers": run_transformers,
    "onnxruntime": run_onnxruntime,
    "openvino": run_openvino,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=ACTIONS)
    for name in "model", "exported", "given", "out":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    texts = ACTIONS[arguments.action](
        arguments.model, arguments.exported, np.load(arguments.given), arguments.out
    )
    if texts is not None:
        arguments.out.write_text(json.dumps(texts))
