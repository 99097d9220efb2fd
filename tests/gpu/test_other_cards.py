"""Cards that are older or smaller than the tested ones, or that refuse a kernel."""

import numpy as np
import pytest
import torch
from triton.runtime.errors import OutOfResources

import wordclock
from wordclock.asr.sample import sample_speech
from wordclock.asr.whisper.dims import Dims
from wordclock.backends import open_backend
from wordclock.backends.gpu import cards, triton_ops
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.backends.gpu.caches import TorchCrossAttentionCache
from wordclock.backends.gpu.kernels import attention, lstm, rows
from wordclock.backends.gpu.ops import TorchOps
from wordclock.pipeline import scheduler

SHAPE = Dims(8, 100, 40, 128, 2, 1, 64, 128, 2, 1).shape
SHAPES = {
    "input.weight": (256, 24),
    "input.bias": (256,),
    "forward.weight": (128, 32),
    "backward.weight": (128, 32),
    "weight": (24,),
    "bias": (24,),
}
WEIGHTS = {
    f"a.{name}": np.random.default_rng(seed).normal(0, 0.2, shape).astype(np.float32)
    for seed, (name, shape) in enumerate(SHAPES.items())
}


def refuse(*_):
    raise OutOfResources(98304, 65536, "shared memory")


@pytest.fixture
def x(device):
    return torch.randn((3, 20, 24), generator=torch.Generator().manual_seed(0)).to(device)


@pytest.mark.parametrize("exact", [True, False])
def test_a_t4_leaves_attention_and_the_lstm_to_pytorch(device, x, exact, monkeypatch, caplog):
    expected, backend = TorchOps(WEIGHTS, device, torch.float32).lstm(x, "a"), TorchBackend(device)
    monkeypatch.setattr(cards, "generation", lambda _: 7)
    monkeypatch.setattr(lstm, "sweeps", refuse)
    assert (backend.ops(WEIGHTS, exact).lstm(x, "a") - expected).abs().max() < 0.005
    new_cache, stored_size = backend.cache_maker(SHAPE)
    assert (type(new_cache(1)), stored_size, caplog.messages) == (TorchCrossAttentionCache, 2, [])


def test_a_layer_whose_kernel_is_refused_runs_in_pytorch_with_one_warning(device, x, monkeypatch, caplog):
    monkeypatch.setattr(rows, "norm", refuse)
    ops, expected = TorchBackend(device).ops(WEIGHTS), TorchOps(WEIGHTS, device, torch.float32).norm(x, "a")
    assert torch.equal(ops.norm(x, "a"), expected) and torch.equal(ops.norm(x, "a"), expected)
    [message] = caplog.messages
    assert "shared memory" in message


def test_an_untested_card_keeps_the_int8_cache_only_if_its_kernels_run(device, monkeypatch, caplog):
    backend = TorchBackend(device)
    monkeypatch.setattr(cards, "generation", lambda _: 8)
    if device == "cpu":
        backend.on_gpu, backend.array = True, torch.tensor
    assert type(backend.cache_maker(SHAPE)[0](1)) is triton_ops.Int8CrossAttentionCache
    monkeypatch.setattr(attention, "audio_logits", refuse)
    assert type(backend.cache_maker(SHAPE)[0](1)) is TorchCrossAttentionCache
    assert "shared memory" in caplog.text


def test_auto_moves_to_the_cpu_from_a_card_that_is_too_small(monkeypatch, caplog):
    class SmallCard:
        device = "cuda:0"

        def load(self, network):
            raise MemoryError

        def free_memory(self):
            pass

    monkeypatch.setattr(
        scheduler,
        "open_backend",
        lambda options: open_backend(options) if options.device == "cpu" else SmallCard(),
    )
    model = wordclock.load_model("tiny", "auto")
    assert model.device == "cpu" and model.transcribe(sample_speech())["text"]
    assert "too little free memory" in caplog.text
    with pytest.raises(wordclock.ModelError, match="too little memory"):
        wordclock.load_model("tiny", "cuda")
