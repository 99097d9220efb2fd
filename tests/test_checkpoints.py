"""Models from folders in every layout, the cache, and the CPU's two encoders."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from oracle import model_folder
from recordings import SENTENCES, passage
from safetensors.torch import load_file, save_file
from speech import say, write_wav

import wordclock
from wordclock.asr.checkpoints import model_files
from wordclock.asr.whisper import network, vocabulary
from wordclock.backends.cpu import engine, vectors
from wordclock.backends.cpu import openvino_encoder as graph
from wordclock.options import Options

TEXT = "Please open the window and close the door."


@pytest.fixture
def folder(tmp_path):
    """tiny without its weights."""
    for name in "config.json", "generation_config.json", "tokenizer.json":
        shutil.copy(model_folder("tiny") / name, tmp_path / name)
    return tmp_path


def weights():
    return load_file(model_folder("tiny") / "model.safetensors")


def heard(folder, **options):
    model = wordclock.load_model(folder, model_dir=str(folder / "cache"))
    return model.transcribe(say(TEXT, "en-gb", 150), **options)


def python(code, *arguments, **variables):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def printed(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return output.strip()


def test_shards_in_bfloat16(folder):
    tensors = [(name, tensor.bfloat16()) for name, tensor in weights().items()]
    for index in 0, 1:
        save_file(dict(tensors[index::2]), folder / f"model-0000{index + 1}-of-00002.safetensors")
    assert heard(folder)["text"].strip() == TEXT


def test_a_pytorch_file_with_heads_out_of_range(folder):
    torch.save(weights(), folder / "pytorch_model.bin")
    (folder / "generation_config.json").write_text(json.dumps({"alignment_heads": [[20, 3]]}))
    result = heard(folder, aligner="classic")
    assert result["text"].strip() == TEXT
    assert result["segments"][-1]["end"] == pytest.approx(result["duration"], abs=0.3)


def test_a_pytorch_file_cannot_run_code(folder):
    with zipfile.ZipFile(folder / "pytorch_model.bin", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(os.getcwd))
    with pytest.raises(wordclock.ModelError, match="getcwd, which is not a weight"):
        heard(folder)


def test_a_damaged_file_is_named(folder):
    (folder / "model.safetensors").write_bytes(
        (model_folder("tiny") / "model.safetensors").read_bytes()[:100_000]
    )
    with pytest.raises(wordclock.ModelError, match="cannot load the model"):
        heard(folder)


def test_a_missing_shard_is_named():
    with pytest.raises(wordclock.ModelError, match="model-00002-of-00002.safetensors"):
        model_files("x", ["config.json", "tokenizer.json", "model-00001-of-00002.safetensors"])


def test_only_one_copy_of_the_weights_is_downloaded():
    files = ["config.json", "tokenizer.json", "model.safetensors", "pytorch_model.bin", "flax_model.msgpack"]
    assert model_files("x", [*files, "model.fp32-00001-of-00002.safetensors"]) == files[:3]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(wordclock.ModelError, match="large-v3"):
        wordclock.load_model("huge")


def test_turbo_refuses_to_translate_but_a_fine_tune_of_its_shape_may(tiny, caplog):
    model = copy(tiny.whisper)
    model.name, model.dims = "someone/tuned", replace(model.dims, n_audio_layer=32, n_text_layer=4)
    model.check_options(Options(task="translate"))
    assert "unless it was fine-tuned to translate" in caplog.text
    model.name = "openai/whisper-large-v3-turbo"
    with pytest.raises(wordclock.UsageError, match="not trained to translate; use a model such as large-v3"):
        model.check_options(Options(task="translate"))


TRANSCRIBE = """
import sys
def no_network(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo")), (event, arguments)
sys.addaudithook(no_network)
import wordclock
print(wordclock.load_model(sys.argv[1], "cpu").transcribe(sys.argv[2], language="en")["text"])
unwanted = "torch", "huggingface_hub", "openvino_telemetry"
assert not [name for name in sys.modules if name.startswith(unwanted)]
"""


@pytest.mark.parametrize("encoder", ["", "openvino"])
def test_correct_text_on_avx2_with_no_network_torch_or_telemetry(base, tmp_path, encoder):
    audio = write_wav(tmp_path / "a.wav", passage())
    process = python(TRANSCRIBE, "base", audio, ONEDNN_MAX_CPU_ISA="AVX2", WORDCLOCK_ENCODER=encoder)
    assert printed(process) == " ".join(SENTENCES)


AVX2 = "+avx,+avx2,+fma,+bmi2"


@pytest.mark.parametrize("features", [AVX2, f"{AVX2},+avxvnni"])
def test_correct_text_from_the_kernels_of_a_lesser_cpu(base, tmp_path, features):
    if not set(features.replace("+", "").split(",")) <= vectors.CPU_FEATURES:
        pytest.skip("this CPU cannot run them")
    audio = write_wav(tmp_path / "a.wav", passage())
    process = python(TRANSCRIBE, "base", audio, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=features)
    assert printed(process) == " ".join(SENTENCES)


@pytest.mark.parametrize(
    ("features", "limit", "used", "precision"),
    [
        ({"amx-int8", "avx512bf16"}, "", True, "bf16"),
        ({"amx-int8", "avx512bf16"}, "avx512_core_bf16", False, "bf16"),
        ({"amx-int8", "avx512bf16"}, "AVX2", False, "f32"),
        ({"avx512vnni", "avx512bf16"}, "", False, "bf16"),
        ({"avxvnni", "avxneconvert"}, "", False, "f32"),  # Arrow Lake
    ],
)
def test_the_graph_counts_only_on_instructions_it_may_use(monkeypatch, features, limit, used, precision):
    monkeypatch.setattr(vectors, "CPU_FEATURES", features)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    monkeypatch.delenv("WORDCLOCK_ENCODER", raising=False)
    assert engine.graph_is_faster() == used
    assert graph.precision(["BF16", "FP32"], vectors.graph_features()) == precision


def test_the_graph_multiplies_bytes_and_is_the_same_however_it_was_made(tiny, tmp_path):
    checkpoint = tiny.whisper.checkpoint
    dims = replace(checkpoint.dims, n_audio_layer=1, n_text_layer=1)
    mel = np.random.default_rng(0).uniform(-0.7, 1.3, (1, 3000, dims.n_mels)).astype(np.float32)
    encoders = [
        graph.OpenVinoEncoder(partial(network.encoder, dims), checkpoint.weights, dims.shape, folder, threads)
        for folder, threads in [(None, 2), (tmp_path, 1), (tmp_path, 2)]
    ]
    (fresh,), *imported = [encoder(mel) for encoder in encoders]
    assert fresh.dtype == np.float32 and all(np.array_equal(fresh, other) for (other,) in imported)
    compiled = [encoder.request.get_compiled_model() for encoder in encoders]
    assert compiled[1].get_property("INFERENCE_NUM_THREADS") == 1
    for model in compiled:
        nodes = [node.get_rt_info() for node in model.get_runtime_model().get_ops()]
        products = [node for node in nodes if node["layerType"].astype(str) == "FullyConnected"]
        assert [node["runtimePrecision"].astype(str) for node in products] == ["i8"] * 5


def test_two_jobs_prepare_one_model_at_once(tmp_path):
    code = """
import sys, hashlib, pathlib
from copy import copy
from dataclasses import replace
from wordclock.backends.cpu.backend import CpuBackend
from wordclock.asr.checkpoints import find_model
from wordclock.asr.loading import MODELS
from wordclock.asr.whisper.checkpoint import read_folder
from wordclock.asr.whisper.model import Whisper
checkpoint = replace(read_folder(find_model("tiny", None, MODELS)), prepared=pathlib.Path(sys.argv[1]))
tensors = Whisper(checkpoint, CpuBackend()).engine.ops.weights
print(hashlib.sha256(b"".join(values.tobytes() for values in tensors.values())).hexdigest())
"""
    first, second = map(printed, [python(code, tmp_path), python(code, tmp_path)])
    assert first == second
    assert len([path for path in tmp_path.iterdir() if path.name != "lock" and path.suffix != ".used"]) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(tiny, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path / "file" / "cache"))
    model = wordclock.load_model("tiny", "cpu")
    assert model.transcribe(say(TEXT, "en-gb", 150))["text"].strip() == TEXT
    assert "prepared anew" in caplog.text and model.scheduler.models.vad.ops


def test_english_samples_need_none_of_the_packages_that_a_bare_gpu_image_lacks(tiny, tmp_path):
    code = """
import sys
sys.modules.update(dict.fromkeys("av openvino rapidfuzz budoux pysubs2 anyascii".split()))
import numpy, wordclock
print(wordclock.load_model("tiny", "cpu").transcribe(numpy.load(sys.argv[1]))["text"])
"""
    np.save(tmp_path / "samples.npy", say(TEXT, "en-gb", 150))
    assert printed(python(code, tmp_path / "samples.npy", NUMBA_NUM_THREADS="1")) == TEXT


def test_a_vocabulary_in_three_files_gives_the_same_tokens(tiny, tmp_path):
    path, own = model_folder("tiny") / "tokenizer.json", tiny.whisper.tokenizer
    whole = json.loads(path.read_bytes())
    merges = [each if isinstance(each, str) else " ".join(each) for each in whole["model"]["merges"]]
    added = {token["content"]: token["id"] for token in whole["added_tokens"]}
    (tmp_path / "merges.txt").write_text("\n".join(["#version: 0.2", *merges]), "utf-8")
    (tmp_path / "vocab.json").write_text(json.dumps(whole["model"]["vocab"]))
    (tmp_path / "added_tokens.json").write_text(json.dumps(added))
    pieces, special, _ = vocabulary.read_vocabulary("parts", tmp_path)
    text = " Hello  wörld's\n香ばしく ## <|endoftext|> 3.14"
    assert pieces().encode(text).ids == own.encode(text) and special["<|startoftranscript|>"] == own.sot


def test_a_tokenizer_that_cannot_be_built_gives_a_model_error(tmp_path):
    model = {"type": "BPE", "vocab": {"a": 0}, "merges": ["b c"]}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model, "added_tokens": []}))
    with pytest.raises(wordclock.ModelError, match="mine: cannot load the model: its tokenizer is damaged"):
        vocabulary.read_vocabulary("mine", tmp_path).pieces()
