"""The float8 encoder and its attention against the same in float32."""

from functools import partial

import numpy as np
import pytest
import torch
import triton.language as tl
from triton.runtime import interpreter

from wordclock.asr.whisper import network
from wordclock.asr.whisper.dims import Dims
from wordclock.backends.encoder_decoder import Network
from wordclock.backends.gpu.caches import GpuEncoding, TorchCrossAttentionCache
from wordclock.backends.gpu.dead_neurons import without_dead_neurons
from wordclock.backends.gpu.float8 import Float8Encoder
from wordclock.backends.gpu.kernels import self_attention
from wordclock.backends.gpu.ops import TorchOps
from wordclock.backends.gpu.packing import Packing
from wordclock.backends.gpu.triton_ops import Int8CrossAttentionCache
from wordclock.backends.thinning import Thinning

WIDTH, FRAMES = 128, 170
DIMS = Dims(8, 100, FRAMES, WIDTH, 2, 1, 448, WIDTH, 2, 1)
SINKS = np.array([100, 101, 169])
# Rows that are not in use hold anything, and the interpreter says so when it computes with them.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
TYPES = {tl.float8e4nv: (torch.float8_e4m3fn, torch.uint8), tl.bfloat16: (torch.bfloat16, torch.uint16)}


@pytest.fixture(autouse=True)
def true_arithmetic(device, monkeypatch):
    """The interpreter loses the carry when it rounds up to a power of two, and multiplies bfloat16's bits
    as integers. PyTorch does both for it."""
    if device != "cpu" and torch.cuda.get_device_capability(device)[0] != 9:
        pytest.skip("float8 is used on Hopper cards only")
    convert, dot = interpreter._convert_float, interpreter.InterpreterBuilder.create_dot

    def rounded(values, source, target, mode):
        if target not in TYPES:
            return convert(values, source, target, mode)
        return torch.tensor(values).to(TYPES[target][0]).view(TYPES[target][1]).numpy()

    def widened(x):
        if x.dtype.scalar != tl.bfloat16:
            return x
        return interpreter.TensorHandle((x.data.astype(np.uint32) << 16).view(np.float32), tl.float32)

    def product(builder, a, b, *others):
        return dot(builder, widened(a), widened(b), *others)

    monkeypatch.setattr(interpreter, "_convert_float", rounded)
    monkeypatch.setattr(interpreter.InterpreterBuilder, "create_dot", product)


@pytest.fixture(autouse=True)
def poisoned(monkeypatch):
    """A kernel's new output starts as NaN, which shows if a row that is not in use gets into one that is."""
    new = torch.Tensor.new_empty

    def filled(*arguments, **kind):
        out = new(*arguments, **kind)
        return out.fill_(torch.nan) if out.is_floating_point() else out

    monkeypatch.setattr(torch.Tensor, "new_empty", filled)


def random_weights(outlier, dims=DIMS):
    width, frames = dims.n_audio_state, dims.n_audio_ctx
    rng, block = np.random.default_rng(0), "encoder.layers.0"
    shapes = {
        "encoder.conv1": (width, 8, 3),
        "encoder.conv2": (width, width, 3),
        "encoder.embed_positions": (frames, width),
        f"{block}.self_attn.qkv": (3 * width, width),
        f"{block}.self_attn.out_proj": (width, width),
        f"{block}.fc1": (4 * width, width),
        f"{block}.fc2": (width, 4 * width),
        "decoder.layers.0.encoder_attn.kv": (2 * width, width),
    }
    weights = {f"{name}.weight": rng.normal(0, np.prod(s[1:]) ** -0.5, s) for name, s in shapes.items()}
    for name in f"{block}.self_attn_layer_norm", f"{block}.final_layer_norm", "encoder.layer_norm":
        weights[f"{name}.weight"] = rng.uniform(0.5, 2, width)
    weights |= {name.replace("weight", "bias"): rng.normal(0, 0.3, len(w)) for name, w in weights.items()}
    weights[f"{block}.fc1.weight"][0] *= outlier
    weights[f"{block}.fc2.weight"][:, 0] /= outlier**0.5
    return {name: values.astype(np.float32) for name, values in weights.items()}


def padded_mel(device, *lengths, frames=FRAMES):
    mel = torch.randn(len(lengths), 2 * frames, 8, generator=torch.Generator().manual_seed(0))
    for window, length in zip(mel, lengths, strict=True):
        window[2 * length :] = window.min()
    return mel.to(device)


def in_float8(weights, mel, dims=DIMS):
    source, device = Network(partial(network.encoder, dims), weights, dims.shape, None, None), str(mel.device)
    found = Float8Encoder(source, TorchOps(weights, device, torch.float16), {})
    layers, groups = found.encode(mel, torch.tensor(SINKS, device=device))
    return GpuEncoding(list(layers), groups)


def in_float32(weights, mel, dims=DIMS):
    """With every frame of a group replaced by its middle one, which is what thinning amounts to."""
    thinnings = [Thinning.of(window, SINKS) for window in mel.cpu().numpy()]
    middles = [each.middles(np.arange(dims.n_audio_ctx)[None])[0, each.stand_ins] for each in thinnings]
    ops = TorchOps(weights, str(mel.device), torch.float32)
    return GpuEncoding(
        list(network.encoder(dims, ops, mel, lambda x: x[np.arange(len(x))[:, None], np.array(middles)]))
    )


def distance(found, expected):
    return float((found.float() - expected).norm() / expected.norm())


def errors(weights, mel, dims=DIMS):
    ([found], groups), ([expected], _) = in_float8(weights, mel, dims), in_float32(weights, mel, dims)
    return np.array(list(map(distance, map(torch.Tensor.__getitem__, found, groups.stand_ins), expected)))


@pytest.mark.parametrize("outlier", [1, 400], ids=["plain", "a channel far beyond float8"])
def test_the_encoder_agrees_with_float32(device, outlier):
    assert errors(random_weights(outlier), padded_mel(device, 20, FRAMES, 125)).max() < 0.06


@pytest.mark.gpu
@pytest.mark.parametrize("width", [1024, 1280])
def test_the_encoder_agrees_at_full_size(device, width):
    dims = Dims(8, 100, 1500, width, width // 64, 1, 448, width, width // 64, 1)
    mel = padded_mel(device, 1500, 3, 1340, 700, 1474, frames=1500)
    assert errors(random_weights(1, dims), mel, dims).max() < 0.06


def test_a_window_does_not_depend_on_its_neighbours(device):
    weights, mel = random_weights(1), padded_mel(device, 20, 60)
    together, alone = in_float8(weights, mel).layers[0], in_float8(weights, mel[1:]).layers[0]
    assert distance(together[1], alone[0].float()) < 0.002


def test_packing_thins_as_the_cpu_does(device):
    mel = padded_mel(device, 0, 33, FRAMES - 26, FRAMES)
    groups = Packing(mel, torch.tensor(SINKS, device=device)).groups
    for window, stand_ins, offsets in zip(*(each.cpu().numpy() for each in (mel, *groups)), strict=True):
        thinning = Thinning.of(window, SINKS)
        np.testing.assert_array_equal(stand_ins, thinning.stand_ins)
        np.testing.assert_allclose(2 ** offsets[: len(thinning.sizes)], thinning.sizes, rtol=1e-5)


def test_the_decoder_hears_a_group_as_all_its_frames(device):
    thinned = in_float8(random_weights(1), padded_mel(device, 20, 125))
    whole = thinned.layers[0][torch.arange(2)[:, None], thinned.groups.stand_ins]
    queries, heard = 0.3 * torch.randn(2, 3, WIDTH, generator=torch.Generator().manual_seed(0)).to(device), []
    for kind, dtype, encoded in (
        (Int8CrossAttentionCache, torch.half, thinned),
        (TorchCrossAttentionCache, torch.float, GpuEncoding([whole])),
    ):
        memory = kind(2, DIMS.shape, dtype, device, lambda values: torch.tensor(values, device=device))
        memory.take(slice(0, 2), encoded)
        context, logits = memory.kv_cache([1, 0]), torch.empty(2, 3, FRAMES, device=device)
        context.audio_logits(0, queries.to(dtype), 1, logits)
        heard.append((context.attend_audio(0, queries.to(dtype)), logits.softmax(-1)))
    for found, expected in zip(*heard, strict=True):
        assert distance(found, expected) < 0.01


@pytest.mark.parametrize("shift", [0, 200, -200], ids=["usual", "overflowing", "vanishing"])
def test_attention_over_windows_end_to_end(device, shift):
    torch.manual_seed(0)
    bounds, qkv = [(0, 30, 50), (50, 310, 330), (330, 458, 458)], 0.5 * torch.randn(900, 3 * 64)
    qkv[:, 0], qkv[:, 64], qkv[458:] = shift, 1, torch.nan
    qkv, offsets = qkv.bfloat16(), torch.zeros(900)
    offsets[30:50], offsets[310:330] = 3.3, 1.0
    given = qkv, torch.tensor(bounds, dtype=torch.int32), offsets
    found = self_attention.attend(*(each.to(device) for each in given), 1, 20.0).float().cpu() / 20
    for first, _, stop in bounds:
        queries, keys, values = qkv[first:stop].double().chunk(3, dim=1)
        expected = ((queries @ keys.T + offsets[first:stop]) * np.log(2)).softmax(-1) @ values
        assert distance(found[first:stop], expected) < 0.03


def test_dead_neurons_are_left_out_and_the_result_stays(device):
    weights, first, mel = random_weights(1), "encoder.layers.0.fc1", padded_mel(device, 150, 90)
    weights[f"{first}.weight"][::2] *= 0.02
    weights[f"{first}.bias"][::2] = -3.5
    source = Network(partial(network.encoder, DIMS), weights, DIMS.shape, None, lambda: mel[0])
    smaller = without_dead_neurons(source, device)
    assert np.allclose(smaller[f"{first}.bias"], weights[f"{first}.bias"][1::2], atol=1e-3)
    assert distance(*(in_float32(each, mel[1:]).layers[0] for each in (smaller, weights))) < 1e-3
    assert errors(smaller, mel[1:]).max() < 0.06
