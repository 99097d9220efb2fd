"""The CPU kernels against the same arithmetic in plain NumPy and PyTorch."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from wordclock.asr.sample import sample_speech
from wordclock.backends.cpu import attention, lstm
from wordclock.backends.cpu import caches as context
from wordclock.backends.cpu.attention import self_attention
from wordclock.backends.cpu.backend import CpuBackend
from wordclock.backends.cpu.balancing import Balancing
from wordclock.backends.cpu.buffers import recycled
from wordclock.backends.cpu.compiling import use_every_kernel
from wordclock.backends.cpu.int8_matrix import multiply_int8, pack_int8
from wordclock.backends.cpu.int8_tile import HAS_INT8
from wordclock.backends.cpu.ops import CpuOps
from wordclock.backends.thinning import Thinning

quick = settings(derandomize=True, deadline=None, max_examples=25)
pack_encoder = pytest.mark.skipif(not HAS_INT8, reason="needs AVX2")
precisions = pytest.mark.parametrize(("dtype", "tolerance"), [(np.int8, 0.02), (np.float32, 1e-5)])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def error(found, true):
    return np.linalg.norm(found - np.asarray(true)) / np.linalg.norm(true)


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
def test_balancing_keeps_large_channels_from_drowning_the_others():
    sizes, centre = np.where(np.arange(256) % 100, 1, np.float32(30)), 100 * normal(256, seed=1)
    weight, ops = normal(32, 256) / sizes, Balancing({"a.weight": normal(32, 256) / sizes})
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


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 4)])
def test_convolution(stride, dilation):
    weight, x = normal(20, 6, 3), normal(2, 50, 6)
    true = torch.conv1d(torch.tensor(x).mT, torch.tensor(weight), None, stride, dilation, dilation).mT
    assert error(CpuOps({"a.weight": weight}).conv(x, "a", stride, dilation), true) < 1e-5


@precisions
@quick
@given(steps=st.integers(2, 420), causal=st.booleans())
def test_attention(dtype, tolerance, steps, causal):
    qkv = normal(2, steps, 3 * 128)
    parts = torch.tensor(qkv).unflatten(2, (3, 2, 64)).permute(2, 0, 3, 1, 4)
    true = (
        torch.nn.functional.scaled_dot_product_attention(*parts, is_causal=causal).transpose(1, 2).flatten(2)
    )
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
    ops, tensor = CpuOps({"a.weight": gain, "a.bias": bias}), torch.tensor(x)
    assert abs(ops.gelu(x.copy()) - torch.nn.functional.gelu(tensor).numpy()).max() < 1e-5
    assert (
        error(ops.norm(x, "a"), torch.layer_norm(tensor, [100], torch.tensor(gain), torch.tensor(bias)))
        < 1e-5
    )


def test_compiling_ahead_gives_a_kernel_the_types_that_a_job_does(tiny):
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
    assert error(found, torch.softmax(0.5 * torch.tensor(x), -1)) < 1e-5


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


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    first = recycled((1000, 1000), np.float32)
    address, corner = first.ctypes.data, first[:2, :2].T.view(np.int32)
    del first
    other = recycled((1000, 1000), np.float32)
    assert not np.shares_memory(other, corner)
    del corner
    assert recycled((900, 1000), np.float32).ctypes.data == address
