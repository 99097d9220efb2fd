"""Parakeet's network and search on PyTorch, with and without the Triton kernels."""

import numpy as np
import pytest
import torch
from small_parakeet import RESULTS, sounds, write_checkpoint

from wordclock.asr.base import Request
from wordclock.asr.checkpoints import find_model
from wordclock.asr.parakeet.recognizer import ParakeetRecognizer
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.backends.gpu.ops import TorchOps
from wordclock.backends.gpu.triton_ops import TritonOps
from wordclock.backends.packed import Sequences
from wordclock.options import Options


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return find_model(str(write_checkpoint(tmp_path_factory.mktemp("small"))), None, {})


def test_full_precision_gives_the_frames_and_tokens_of_transformers(device, folder):
    backend, expected = TorchBackend(device, "full"), np.load(RESULTS)
    recognizer = ParakeetRecognizer(folder, backend)
    with backend.working():
        batches = [recognizer.encode(sounds()) for _ in range(2)]  # the second is queued behind the first
        for batch in batches:
            for n, (found, span) in enumerate(zip(batch.hypotheses, batch.spans, strict=True)):
                frames = backend.host(batch.frames[slice(*span)])
                np.testing.assert_allclose(frames, expected[f"frames{n}"], atol=1e-3)
                np.testing.assert_array_equal([found.tokens, found.frames], expected[f"emitted{n}"])


def test_the_fast_path_stays_near_transformers_and_boosts_hotwords(device, folder):
    backend = TorchBackend(device)
    recognizer = ParakeetRecognizer(folder, backend)
    with backend.working():
        batch = recognizer.encode(sounds()[2:])
        np.testing.assert_allclose(backend.host(batch.frames), np.load(RESULTS)["frames2"], atol=0.05)
        [found] = recognizer.transcribe(batch, [Request(0, "en", Options(), recognizer.tokenize(" azure"))])
    assert isinstance(recognizer.ops, TritonOps)
    assert "azure" in [word["word"].strip()[:5] for line in found.lines for word in line.words]


def both_kinds(device, **shapes):
    rng = np.random.default_rng(0)
    weights = {
        f"layer.{part}": rng.normal(0, 0.2, shape).astype(np.float32) for part, shape in shapes.items()
    }
    return TritonOps(weights, device, torch.float16), TorchOps(weights, device, torch.float32)


def noise(device, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).half().to(device)


@pytest.mark.parametrize("size", [32, 128])
def test_relative_attention_over_sequences_up_to_its_reach(device, size):
    fast, plain = both_kinds(device, weight=(2 * 2 * 160, size), bias=2 * 2 * 160)
    qkv, sequences = noise(device, 226, 6 * size), Sequences.of(TorchBackend(device), [1, 160, 65])
    expected = plain.relative_attention(qkv.float(), "layer", 2, sequences)
    assert (fast.relative_attention(qkv, "layer", 2, sequences) - expected).abs().max() < 0.02


@pytest.mark.parametrize("width", [96, 384])
def test_gated_convolution_stops_at_the_ends_of_sequences(device, width):
    fast, plain = both_kinds(device, weight=(9, width), bias=width)
    x, sequences = noise(device, 53, 2 * width), Sequences.of(TorchBackend(device), [3, 49, 1])
    expected = plain.gated_conv(x.float(), "layer", sequences)
    assert (fast.gated_conv(x, "layer", sequences) - expected).abs().max() < 0.01


@pytest.mark.parametrize(("channels", "rectify"), [(1, False), (24, True)])
def test_halving_convolution_of_odd_sizes(device, channels, rectify):
    fast, plain = both_kinds(device, weight=(3, 3, 24), bias=24)
    x, valid = noise(device, 7, 35, channels), torch.arange(7, device=device) != 3
    expected = plain.halving_conv(x.float(), "layer", valid, rectify)
    assert (fast.halving_conv(x, "layer", valid, rectify) - expected).abs().max() < 0.01
