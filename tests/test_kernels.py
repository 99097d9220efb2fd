"""The CPU kernels against the same arithmetic in plain NumPy and SciPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy import special

import wordclock
from wordclock.asr.parakeet.network import conformer
from wordclock.asr.sample import sample_speech
from wordclock.backends.cpu import attention, lstm
from wordclock.backends.cpu import caches as context
from wordclock.backends.cpu.attention import self_attention
from wordclock.backends.cpu.backend import CpuBackend
from wordclock.backends.cpu.buffers import recycled
from wordclock.backends.cpu.calibration import Calibration
from wordclock.backends.cpu.compiling import use_every_kernel
from wordclock.backends.cpu.fast_math import fast_gelu
from wordclock.backends.cpu.fusing import FusingOps, fused_where_possible
from wordclock.backends.cpu.int8_matrix import multiply_int8, pack_int8
from wordclock.backends.cpu.int8_tile import HAS_INT8, WIDE_SUMS
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.packed import Sequences
from wordclock.backends.thinning import Thinning

quick = settings(derandomize=True, deadline=None, max_examples=25)
pack_encoder = pytest.mark.skipif(not HAS_INT8, reason="needs AVX2, or Arm's sdot")
precisions = pytest.mark.parametrize(("dtype", "tolerance"), [(np.int8, 0.02), (np.float32, 1e-5)])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def error(found, true):
    return np.linalg.norm(found - np.asarray(true)) / np.linalg.norm(true)


def gelu(x):
    return x * special.ndtr(x)


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def plain_attention(qkv, heads, added=0):
    queries, keys, values = qkv.reshape(*qkv.shape[:2], 3, heads, -1).transpose(2, 0, 3, 1, 4).astype(float)
    weights = special.softmax(queries @ keys.mT / np.sqrt(keys.shape[-1]) + added, -1)
    return (weights @ values).swapaxes(1, 2).reshape(*qkv.shape[:2], -1)


@precisions
@quick
@given(rows=st.integers(1, 40), inputs=st.integers(4, 130), outputs=st.integers(4, 70))
def test_linear_of_any_shape(dtype, tolerance, rows, inputs, outputs):
    weight, bias, x = normal(outputs, inputs), normal(outputs), normal(1, rows, inputs)
    ops = CpuOps({"a.weight": weight, "a.bias": bias}, dtype)
    assert error(ops.linear(x, "a"), x @ weight.T + bias) < tolerance


def test_sums_do_not_overflow_when_every_product_is_the_largest():
    ops = CpuOps({"a.weight": np.ones((16, 5120), np.float32)}, np.int8)
    assert ops.linear(np.ones((1, 3, 5120), np.float32), "a") == pytest.approx(5120, rel=1e-3)


def test_an_outlying_channel_does_not_drown_the_others():
    weight, x = normal(32, 256), normal(1, 4, 256)
    weight[:, 0], x[:, :, 0] = 0, 300
    assert error(CpuOps({"a.weight": weight}, np.int8).linear(x, "a"), x @ weight.T) < 0.02


@pack_encoder
@quick
@given(rows=st.integers(1, 40), blocks=st.integers(1, 5), outputs=st.integers(4, 70))
def test_an_encoder_layer_of_any_shape(rows, blocks, outputs):
    weight, bias, x = normal(outputs, 128 * blocks), normal(outputs), normal(1, rows, 128 * blocks)
    found = multiply_int8(x[0], pack_int8(weight, bias, 0, 1), outputs)
    assert error(found, x[0] @ weight.T + bias) < 0.04


@pack_encoder
@pytest.mark.parametrize("rows", [1, 8, 500])
def test_a_wide_layer_is_exact_on_whole_numbers_of_any_sign_and_size(rows):
    """Zen 5 multiplies these in pairs, whose sums must not wrap."""
    rng, limits = np.random.default_rng(rows), np.tile(np.repeat([127, 63], 128), 4)
    weight, x = (
        np.trunc(rng.integers(-2, 3, (count, 1024)) * limits / 2).astype("f") for count in (1056, rows)
    )
    found = multiply_int8(x, matrix := pack_int8(weight, None, 0, 1), 1056)
    assert error(found, x @ weight.T) < (1e-6 if WIDE_SUMS else 0.04)
    x = normal(rows, 1024) * limits.astype("f")
    assert error(multiply_int8(x, matrix, 1056), x @ weight.T) < 0.04


@pack_encoder
def test_balancing_keeps_large_channels_from_drowning_the_others():
    sizes, centre = np.where(np.arange(256) % 100, 1, np.float32(30)), 100 * normal(256, seed=1)
    weight, ops = normal(32, 256) / sizes, Calibration({"a.weight": normal(32, 256) / sizes})
    ops.linear(normal(1, 200, 256) * sizes + centre, "a")
    x = normal(1, 50, 256) * sizes
    balanced = CpuOps(ops.packed, np.int8).linear(x + centre, "a")
    plain = multiply_int8(x[0] + centre, pack_int8(weight, None, 0, 1), 32)
    errors = [error(found - centre @ weight.T, x @ weight.T) for found in (balanced, plain)]
    assert errors[0] < 0.05 and errors[1] > 50 * errors[0]


@pack_encoder
@pytest.mark.parametrize(
    "pattern",
    [[1], [1, -1], [1, 1, 0, 0], [0, 0, -1, -1], [1, 1] + [0] * 126, [1] + [0] * 127, normal(128).tolist()],
    ids=range(7),
)
def test_sums_of_bytes_do_not_overflow_when_both_sides_are_alike(pattern):
    both = np.resize(np.float32(pattern), 256) * np.float32([[1], [-1], [0]])
    found = multiply_int8(both, pack_int8(both, None, 0, 1), 3)
    assert found == pytest.approx(both @ both.T, rel=0.03)


@quick
@given(steps=st.integers(2, 600))
def test_the_encoders_attention(steps):
    qkv, offsets = normal(1, steps, 3 * 128) + normal(3 * 128), normal(steps)
    found = CpuOps({}, np.int8).counting(offsets).attention(qkv, 2)
    assert error(found, self_attention(qkv, 2, np.float32, offsets=offsets)) < 0.02


@pack_encoder
@pytest.mark.parametrize("sharpness", [0, 1, 6])
def test_the_encoders_attention_with_even_and_sharp_weights_and_values_that_are_alike(sharpness):
    signs = np.sign(normal(1, 300, 1))  # each query finds the steps of its own sign, which have one value
    qkv = np.float32([sharpness, 1, 5]).repeat(64) * signs + np.float32([0, 0, 9]).repeat(64)
    assert error(CpuOps({}, np.int8).attention(qkv, 1), plain_attention(qkv, 1)) < 0.02


@pytest.mark.parametrize("calibrated", [False, pytest.param(True, marks=pack_encoder)])
@quick
@given(steps=st.integers(2, 192), size=st.sampled_from([64, 128]))
def test_attention_with_a_term_for_distance(calibrated, steps, size):
    weight, bias, qkv = normal(2, 384, size) / 8, normal(2, 384), normal(steps, 6 * size)
    weights = {"a.weight": weight.reshape(-1, size), "a.bias": bias.ravel()}
    terms = qkv[:, : 2 * size].reshape(steps, 2, size).swapaxes(0, 1) @ weight.mT + bias[:, None]
    queries, keys = np.indices((steps, steps))
    true = plain_attention(qkv[None], 2, terms[:, queries, 192 + keys - queries])[0]
    ops = Calibration(weights) if calibrated else CpuOps(weights)
    found = ops.relative_attention(qkv, "a", 2, Sequences([steps], np.array([0, steps])))
    assert error(found, true) < (0.04 if calibrated else 1e-5)


@pack_encoder
@quick
@given(rows=st.integers(2, 40) | st.just(700), width=st.sampled_from([128, 384, 512]))
def test_a_fused_feed_forward_block(rows, width):
    first, second = (normal(*shape) / shape[1] ** 0.5 for shape in [(3 * width, width), (width, 3 * width)])
    x, gain, bias = normal(1, rows, width), normal(width), normal(width, seed=1)
    plain = Calibration({"a.weight": first, "b.weight": second, "norm.weight": gain, "norm.bias": bias})
    plain.linear(plain.gelu(plain.linear(plain.norm(normal(1, 50, width), "norm"), "a")), "b")
    ops = FusingOps(CpuOps(plain.weights | plain.packed, np.int8))
    found = x.copy() + ops.linear(ops.gelu(ops.linear(ops.norm(x, "norm"), "a")), "b")
    assert error(found - x, gelu((layer_norm(x) * gain + bias) @ first.T) @ second.T) < 0.06


@pack_encoder
@pytest.mark.parametrize(("width", "heads", "fuses"), [(128, 1, True), (256, 4, True), (128, 4, False)])
def test_a_fused_conformer_gives_the_same_bytes(width, heads, fuses):
    block, config = "encoder.layers.0", SimpleNamespace(layers=1, heads=heads)
    shapes = {"self_attn.qkv": (3 * width, width), "self_attn.distances": (heads * 128, width // heads)}
    shapes |= {"self_attn.out_proj": (width, width), "conv.pointwise_conv2": (width, width)}
    shapes |= {"conv.pointwise_conv1": (2 * width, width), "conv.depthwise": (9, width)}
    for name in "feed_forward1", "feed_forward2":
        shapes |= {f"{name}.linear1": (384, width), f"{name}.linear2": (width, 384)}
    shapes |= {
        f"norm_{name}": (width,) for name in ("feed_forward1", "feed_forward2", "self_att", "conv", "out")
    }
    weights = {"last.weight": normal(40, width)}
    for name, shape in shapes.items():
        weights[f"{block}.{name}.weight"] = normal(*shape) / shape[-1] ** (0.5 * (len(shape) > 1))
        weights[f"{block}.{name}.bias"] = normal(width if name == "conv.depthwise" else shape[0]) / 10
    sequences, x = Sequences([50, 1, 23], np.array([0, 50, 51, 74])), normal(74, width)
    conformer(config, seen := Calibration(weights), x.copy(), sequences)
    plain = CpuOps(weights | seen.packed, np.int8)
    assert ((fused := fused_where_possible(plain)) is not plain) == fuses
    found, expected = (
        ops.linear(conformer(config, ops, conformer(config, ops, x.copy(), sequences), sequences), "last")
        for ops in (fused, plain)
    )
    assert np.array_equal(found, expected)


@pack_encoder
@pytest.mark.parametrize("dead", [0, 100, 600, 1024])
def test_a_feed_forward_block_loses_its_dead_neurons_and_keeps_those_that_seldom_fire(dead):
    first, second, bias = normal(1024, 128) / 128**0.5, normal(128, 1024) / 32, np.zeros(1024, np.float32)
    first[:dead], bias[:dead] = first[:dead] / 10, -3.2
    first[dead : dead + 1], bias[dead : dead + 1] = first[dead : dead + 1] * 3, -30  # silent on the sample
    weights = {"a.weight": first, "a.bias": bias, "b.weight": second, "b.bias": normal(128)}
    seen = Calibration(weights)
    seen.linear(seen.gelu(seen.linear(normal(1, 200, 128), "a")), "b")
    ops, x = CpuOps(seen.packed, np.int8), normal(1, 20, 128, seed=1)
    x[0, 0] = 5 * first[dead % 1024]
    hidden = ops.gelu(ops.linear(x, "a"))
    assert max(1024 - dead, 1) <= hidden.shape[2] <= min(1024 - dead + 256, 1024)
    true = gelu(x @ first.T + bias) @ second.T + weights["b.bias"]
    assert error(ops.linear(hidden, "b"), true) < 0.04
    assert dead == 1024 or hidden[0, 0].max() > 10


@pack_encoder
def test_a_block_with_silu_loses_its_dead_neurons_and_keeps_those_that_fire_on_rare_frames():
    first, second, bias = normal(1024, 128) / 128**0.5, normal(128, 1024) / 32, np.zeros(1024, np.float32)
    first[:256], second[:, :256], bias[:256] = 0.6 * first[:256], 0.6 * second[:, :256], -12
    first[256], second[:, 256], bias[256] = 1.5 * first[256], 1.5 * second[:, 256], -30  # the furthest out
    seen = Calibration({"a.weight": first, "a.bias": bias, "b.weight": second})
    seen.linear(seen.silu(seen.linear(normal(200, 128), "a")), "b")
    ops, x = CpuOps(seen.packed, np.int8), normal(20, 128, seed=1)
    x[0] = 25 * first[256]
    hidden, true = ops.silu(ops.linear(x, "a")), x @ first.T + bias
    assert hidden.shape[1] == 768 and hidden[0].max() > 20
    assert error(ops.linear(hidden, "b"), (true * special.expit(true)) @ second.T) < 0.04


def test_the_fast_gelu_is_within_its_bound():
    x = np.linspace(-12, 12, 4096, dtype=np.float32)
    x[:2] = -1e6, 1e6
    found = x.copy()
    njit(lambda values: fast_gelu(values))(found)
    assert abs(found - gelu(x)).max() < 0.001


def test_a_product_keeps_each_matrix_apart():
    backend, x = CpuBackend(), normal(5, 40)
    for seed in [*range(20), 0]:
        assert error(backend.product(x, matrix := normal(40, 33, seed=seed)), x @ matrix) < 1e-5


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 4)])
def test_convolution(stride, dilation):
    weight, x = normal(20, 6, 3), normal(2, 50, 6)
    padded = np.pad(x, [(0, 0), (dilation, dilation), (0, 0)])
    true = sum(padded[:, tap * dilation :][:, :50:stride] @ weight[:, :, tap].T for tap in range(3))
    assert error(CpuOps({"a.weight": weight}).conv(x, "a", stride, dilation), true) < 1e-5


@precisions
@quick
@given(steps=st.integers(2, 420), causal=st.booleans())
def test_attention(dtype, tolerance, steps, causal):
    qkv = normal(2, steps, 3 * 128)
    true = plain_attention(qkv, 2, np.triu(np.full((steps, steps), -np.inf), 1) if causal else 0)
    assert error(self_attention(qkv, 2, dtype, causal), true) < tolerance


def test_a_step_with_an_offset_counts_as_its_copies():
    qkv, copies = normal(1, 5, 3 * 64), np.array([1, 1, 7, 3, 1])
    weighted = self_attention(qkv, 1, np.float32, offsets=np.log(copies, dtype=np.float32))
    assert (
        error(weighted.repeat(copies, axis=1), self_attention(qkv.repeat(copies, axis=1), 1, np.float32))
        < 1e-5
    )


def test_pointwise_layers():
    x, gain, bias = 6 * normal(1, 9, 100), normal(100), normal(100, seed=1)
    ops = CpuOps({"a.weight": gain, "a.bias": bias})
    assert abs(ops.gelu(x.copy()) - gelu(x)).max() < 1e-5
    assert error(ops.norm(x, "a"), layer_norm(x) * gain + bias) < 1e-5


def test_compiling_ahead_gives_a_kernel_the_types_that_a_job_does():
    tiny = wordclock.load_model("tiny", "cpu")
    tiny.scheduler.models.vad.speech_probability([sample_speech()])
    tiny.transcribe(sample_speech())
    entries = [attention.store_heads, attention.attend_heads, context.attend_cached, lstm.sweeps]
    before = [len(entry.signatures) for entry in entries]
    use_every_kernel()
    assert [len(entry.signatures) for entry in entries] == before


@quick
@given(width=st.integers(5, 2000), count=st.integers(1, 5), masked=st.integers(0, 2000))
def test_the_largest_values_come_in_order_and_ties_go_to_the_first(width, count, masked):
    x = normal(3, width).round(1)
    x[:, :masked] = -np.inf
    values, places = CpuBackend().top(x, count)
    assert (places == np.argsort(-x, kind="stable")[:, :count]).all()
    assert (values == np.take_along_axis(x, places, 1)).all()


def test_softmax_gives_a_masked_token_no_chance():
    x = 6 * normal(3, 1000)
    x[:, ::2] = -np.inf
    found = CpuBackend().softmax(x, 0.5)
    assert not found[:, ::2].any()
    assert error(found, special.softmax(0.5 * x, -1)) < 1e-5


@quick
@given(sounding=st.integers(0, 3000))
def test_thinning_keeps_every_frame_with_sound_and_accounts_for_the_rest(sounding):
    mel = np.full((3000, 80), -1.5, np.float32)
    mel[:sounding] = np.abs(normal(sounding, 80))
    thinning = Thinning.of(mel, np.array([700, 701, 1499]))
    assert (thinning.sizes[thinning.stand_ins[[700, 701, 1499]]] == 1).all()
    assert thinning.sizes.sum() == 1500
    x, whole = normal(1, 1500, 4), (sounding + 1) // 2
    thinned = thinning.means(x)
    assert (thinned[:, :whole] == x[:, :whole]).all()
    assert (thinning.middles(x)[:, :whole] == x[:, :whole]).all()
    assert thinned[:, thinning.stand_ins].sum(axis=1) == pytest.approx(x.sum(axis=1), abs=1e-3)
    assert len(thinning.sizes) <= whole + 35 + (1500 - whole) / 10


@pytest.mark.parametrize(
    ("voice_db", "faint_db", "thinned"), [(40, 0, True), (40, 15, False), (15, 0, False)]
)
def test_only_the_middle_of_a_long_clear_pause_is_thinned(voice_db, faint_db, thinned):
    decibels = normal(3000, 80)
    for first, stop in (0, 600), (690, 1000), (2000, 3000):
        decibels[first:stop] += voice_db
    decibels[1000:2000:80, 20:40] += 2 * faint_db  # a faint sound now and then, in some bands
    thinning = Thinning.of(decibels / 40, np.array([700]), pauses=True)
    grouped = np.flatnonzero(thinning.sizes[thinning.stand_ins] > 1)
    assert thinning.sizes.sum() == 1500 and 700 not in grouped
    assert len(grouped) > 400 if thinned else not len(grouped)
    assert ((grouped >= 525) & (grouped < 975)).all()


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    first = recycled((1000, 1000), np.float32)
    address, corner = first.ctypes.data, first[:2, :2].T.view(np.int32)
    del first
    other = recycled((1000, 1000), np.float32)
    assert not np.shares_memory(other, corner)
    del corner
    assert recycled((900, 1000), np.float32).ctypes.data == address
