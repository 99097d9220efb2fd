"""The float8 encoder against the same network in float32."""

import numpy as np
import pytest
import torch
import triton.language as tl
from triton.runtime import interpreter

from wordclock.backends.base import Dims
from wordclock.backends.gpu.float8 import Float8Ops
from wordclock.backends.gpu.ops import TorchOps
from wordclock.whisper import network

WIDTH, FRAMES = 128, 70
DIMS = Dims(8, 100, FRAMES, WIDTH, 2, 1, 448, WIDTH, 2, 1)


@pytest.fixture(autouse=True)
def true_float8(device, monkeypatch):
    """The interpreter loses the carry when it rounds up to a power of two, so PyTorch rounds for it."""
    if device != "cpu" and torch.cuda.get_device_capability(device)[0] != 9:
        pytest.skip("float8 is used on Hopper cards only")
    convert = interpreter._convert_float

    def rounded(values, source, target, mode):
        if target != tl.float8e4nv:
            return convert(values, source, target, mode)
        return torch.tensor(values).to(torch.float8_e4m3fn).view(torch.uint8).numpy()

    monkeypatch.setattr(interpreter, "_convert_float", rounded)


def random_weights(outlier):
    rng, block = np.random.default_rng(0), "encoder.layers.0"
    shapes = {
        "encoder.conv1": (WIDTH, 8, 3),
        "encoder.conv2": (WIDTH, WIDTH, 3),
        "encoder.embed_positions": (FRAMES, WIDTH),
        f"{block}.self_attn.qkv": (3 * WIDTH, WIDTH),
        f"{block}.self_attn.out_proj": (WIDTH, WIDTH),
        f"{block}.fc1": (4 * WIDTH, WIDTH),
        f"{block}.fc2": (WIDTH, 4 * WIDTH),
        "decoder.layers.0.encoder_attn.kv": (2 * WIDTH, WIDTH),
    }
    weights = {f"{name}.weight": rng.normal(0, np.prod(s[1:]) ** -0.5, s) for name, s in shapes.items()}
    for name in f"{block}.self_attn_layer_norm", f"{block}.final_layer_norm", "encoder.layer_norm":
        weights[f"{name}.weight"] = rng.uniform(0.5, 2, WIDTH)
    weights |= {name.replace("weight", "bias"): rng.normal(0, 0.3, len(w)) for name, w in weights.items()}
    weights[f"{block}.fc1.weight"][0] *= outlier
    weights[f"{block}.fc2.weight"][:, 0] /= outlier**0.5
    return {name: values.astype(np.float32) for name, values in weights.items()}


def error(device, weights):
    def encoder(ops, mel):
        return network.encoder(DIMS, ops, mel)

    mel = torch.randn(2, 2 * FRAMES, 8, generator=torch.Generator().manual_seed(0)).to(device)
    [expected] = encoder(TorchOps(weights, device, torch.float32), mel)
    [found] = Float8Ops(TorchOps(weights, device, torch.float16)).encode(encoder, mel)
    return float((found - expected).norm() / expected.norm())


def test_the_encoder_agrees_with_float32(device):
    assert error(device, random_weights(outlier=1)) < 0.06


@pytest.mark.filterwarnings("ignore:overflow encountered in exp")
def test_a_channel_far_beyond_float8_does_not_overflow(device):
    assert error(device, random_weights(outlier=400)) < 0.06
