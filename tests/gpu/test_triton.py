"""Each Triton kernel against its twin on the CPU or in plain PyTorch."""

import logging

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from wordclock.asr.whisper.dims import Dims
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.backends.gpu.caches import TorchCrossAttentionCache
from wordclock.backends.gpu.kernels import dtw as warping
from wordclock.backends.gpu.kernels import lstm
from wordclock.backends.gpu.ops import TorchOps, plain_sweeps
from wordclock.backends.gpu.triton_ops import Int8CrossAttentionCache, TritonOps
from wordclock.errors import UsageError
from wordclock.timing.classic.dtw import dtw_batch
from wordclock.timing.classic.median import median_filter_batch
from wordclock.timing.forced.viterbi import JUMP, MAP, best_paths

examples = settings(derandomize=True, deadline=None, max_examples=6, phases=[Phase.generate])
seeds = st.integers(0, 2**31)


@pytest.fixture(scope="module")
def backend(device):
    return TorchBackend(device)


def assert_twins(backend, on_cpu, *arguments):
    moved = [backend.array(each) if isinstance(each, np.ndarray) else each for each in arguments]
    found = backend.host(backend.kernel(on_cpu)(*moved))
    assert backend.triton, "it fell back to the CPU kernel"
    np.testing.assert_array_equal(found, on_cpu(*arguments))


def values(rng, shape, ties):
    return (rng.integers(-2, 2, shape) if ties else rng.normal(size=shape)).astype(np.float32)


def path_problem(rng, counts, frames, ties):
    windows, width, length = len(counts), max(counts), max(frames)
    states = rng.integers(0, 9, (windows, 4, width), np.int32)
    states[:, MAP] = rng.integers(0, 5, (windows, width))
    states[:, JUMP] = rng.random((windows, width)) < 0.3
    table, maps = (
        values(rng, (windows, length + 3, 9), ties),
        values(rng, (windows, length // 2 + 1, 5), ties),
    )
    return table, maps, states, np.array(counts), np.array(frames)


def distance(found, expected):
    return float((found.float() - expected.float()).norm() / expected.float().norm())


@pytest.mark.parametrize("width", [1, 3, 7, 15])
def test_median_filter(backend, width):
    x = values(np.random.default_rng(width), (4, 2, 530), ties=False)
    assert_twins(
        backend, median_filter_batch, x, np.array([530, 9, width // 2 + 1, max(width // 2, 1)]), width
    )


def test_an_even_median_is_refused(backend):
    with pytest.raises(UsageError, match="odd"):
        backend.kernel(median_filter_batch)(torch.zeros(1, 1, 9), torch.tensor([9]), 4)
    assert backend.triton


@examples
@given(
    seeds, st.lists(st.tuples(st.integers(1, 12), st.integers(1, 20)), min_size=1, max_size=3), st.booleans()
)
def test_warping(backend, seed, sizes, ties):
    rows, frames = np.array(sizes).T.copy()
    costs = values(np.random.default_rng(seed), (len(sizes), 12, 21), ties)
    assert_twins(backend, dtw_batch, costs, rows, frames)


@examples
@given(
    seeds, st.lists(st.tuples(st.integers(3, 12), st.integers(1, 20)), min_size=1, max_size=3), st.booleans()
)
def test_best_paths(backend, seed, sizes, ties):
    assert_twins(
        backend, best_paths, *path_problem(np.random.default_rng(seed), *zip(*sizes, strict=True), ties)
    )


@pytest.mark.gpu
@pytest.mark.parametrize("ties", [False, True])
def test_path_searches_at_full_size(backend, ties):
    rng = np.random.default_rng(0)
    for height in 100, 444:
        rows, frames = rng.integers(1, height + 1, 40), rng.integers(1, 1501, 40)
        assert_twins(backend, dtw_batch, values(rng, (40, height, 1500), ties), rows, frames)
    for counts in [700, 1024, 3], [1500, 900, 3], [2900, 4500, 50]:
        assert_twins(backend, best_paths, *path_problem(rng, counts, [3000, 2999, 1234], ties))


def test_a_kernel_that_cannot_launch_gives_way_to_the_cpu(device, monkeypatch, caplog):
    def refuse(*_):
        raise RuntimeError("Failed to find C compiler.\nMore lines")

    monkeypatch.setattr(warping, "dtw_batch", refuse)
    backend = TorchBackend(device)
    problem = values(np.random.default_rng(0), (1, 5, 9), ties=False), np.array([5]), np.array([9])
    with caplog.at_level(logging.WARNING, "wordclock"):
        for _ in range(2):
            found = backend.kernel(dtw_batch)(*map(backend.array, problem))
            np.testing.assert_array_equal(backend.host(found), dtw_batch(*problem))
    assert [message.endswith("(Failed to find C compiler.)") for message in caplog.messages] == [True]


def test_lstm(device):
    torch.manual_seed(0)
    reference = torch.nn.LSTM(8, 128, batch_first=True, bidirectional=True, bias=False).requires_grad_(False)
    x = 4 * torch.randn(17, 5, 8)
    inputs = (x @ torch.cat([reference.weight_ih_l0, reference.weight_ih_l0_reverse]).T).to(device)
    recurrent = torch.stack([reference.weight_hh_l0, reference.weight_hh_l0_reverse]).to(device)
    assert distance(plain_sweeps(inputs, recurrent).cpu(), reference(x)[0]) < 1e-5
    assert distance(lstm.sweeps(inputs.half(), recurrent.half()).cpu(), reference(x)[0]) < 3e-3


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.float16, 1e-3)])
@pytest.mark.parametrize(
    ("shape", "stride", "dilation"),
    [
        ((80, 1, 251), 10, 1),
        ((60, 60, 5), 1, 1),
        ((136, 48, 3), 2, 1),
        ((20, 48, 3), 1, 16),
        ((8, 16, 4), 2, 1),
    ],
)
def test_convolution(device, dtype, error, shape, stride, dilation):
    rng = np.random.default_rng(0)
    weights = {"conv.weight": values(rng, shape, False)} | (
        {"conv.bias": values(rng, shape[0], False)} if stride == 1 else {}
    )
    x = torch.tensor(values(rng, (2, 141, shape[1]), False), device=device)
    found = TritonOps(weights, device, dtype).conv(x, "conv", stride, dilation)
    assert distance(found, TorchOps(weights, device, torch.float32).conv(x, "conv", stride, dilation)) < error


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 384, 40), (35, 60, 7), (900, 24, 1900)])
def test_linear_layer_in_small_and_wide_tiles(device, rows, inputs, outputs):
    rng = np.random.default_rng(0)
    weights = {"x.weight": values(rng, (outputs, inputs), False), "x.bias": values(rng, outputs, False)}
    x, ops = (
        torch.tensor(values(rng, (2, rows, inputs), False), device=device),
        TritonOps(weights, device, torch.float16),
    )
    assert distance(ops.linear(x, "x"), TorchOps(weights, device, torch.float32).linear(x, "x")) < 2e-3
    assert not ops.left_to_pytorch


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 384, 40), (35, 60, 7), (900, 24, 1904)])
def test_a_linear_layer_that_adds_to_a_residual_rounds_as_the_two_steps_do(device, rows, inputs, outputs):
    rng = np.random.default_rng(0)
    weights = {"x.weight": values(rng, (outputs, inputs), False), "x.bias": values(rng, outputs, False)}
    x, residual = (
        torch.tensor(values(rng, (2, rows, n), False), device=device).half() for n in (inputs, outputs)
    )
    ops = TritonOps(weights, device, torch.float16)
    assert torch.equal(residual + ops.linear(x, "x"), ops.add_linear(residual, x, "x"))
    assert not ops.left_to_pytorch


def test_layer_norm(device):
    rng = np.random.default_rng(0)
    weights = {f"norm.{part}": values(rng, 384, False) for part in ("weight", "bias")}
    x = (torch.tensor(values(rng, (3, 5, 384), False), device=device) * 40 + 90)[:, :-1].half()
    expected = TorchOps(weights, device, torch.float32).norm(x.float(), "norm")
    assert distance(TritonOps(weights, device, torch.float16).norm(x, "norm"), expected) < 1e-3


@pytest.mark.parametrize("length", [1500, 51866])
def test_softmax(backend, length):
    x = backend.array(30 * values(np.random.default_rng(0), (2, 2, length), False))
    x[0, :, : length - 99] = -torch.inf
    for scale in 1, 0.2:
        torch.testing.assert_close(backend.softmax(x, scale), (scale * x).softmax(-1), rtol=1e-4, atol=1e-30)


@pytest.mark.parametrize(("length", "count"), [(25, 5), (9000, 1), (51866, 5)])
def test_top_values_come_in_order_with_ties_to_the_earlier(backend, length, count):
    x = backend.array(np.random.default_rng(0).integers(0, length // 3, (3, length)).astype(np.float32))
    x[0, 2:] = -torch.inf
    expected = x.sort(descending=True, stable=True)
    for found, wanted in zip(backend.top(x, count), expected, strict=True):
        assert torch.equal(found, wanted[:, :count])


@pytest.fixture(scope="module")
def memories(backend):
    """The same audio, with channels far off centre, in bytes and in float32."""
    torch.manual_seed(0)
    dims = Dims(80, 100, 200, 128, 2, 1, 448, 128, 2, 1).shape
    heard = (torch.randn(3, 200, 256) + 3 * torch.randn(256)).half().to(backend.device)
    kinds = (Int8CrossAttentionCache, torch.float16), (TorchCrossAttentionCache, torch.float32)
    both = [kind(3, dims, dtype, backend.device, backend.array) for kind, dtype in kinds]
    for memory in both:
        memory.fill(0, slice(0, 3), heard)
    return both


@pytest.mark.parametrize(("group", "tokens"), [(1, 1), (5, 1), (2, 70)])
def test_attention_to_the_audio(memories, device, group, tokens):
    compact, plain = (memory.kv_cache([2, 0], group) for memory in memories)
    queries = torch.randn(2 * group, tokens, 128).half().to(device)
    for spans in None, np.array([(130, 190), (3, 40)] * group):
        if spans is not None:
            compact.narrow(spans), plain.narrow(spans)
        found, expected = compact.attend_audio(0, queries), plain.attend_audio(0, queries.float())
        assert distance(found, expected) < 2e-3
    compact.narrow(0 * spans), plain.narrow(0 * spans)
    assert compact.attend_audio(0, queries).isfinite().all()
    assert plain.attend_audio(0, queries.float()).isfinite().all()


def test_attention_logits(memories, device):
    queries = torch.randn(2, 41, 128).half().to(device)
    found, expected = torch.full((2, 2, 2, 41, 200), torch.nan, device=device)
    for memory, out in zip(memories, (found, expected), strict=True):
        for place, head in enumerate([1, 0]):
            memory.kv_cache([1, 2]).audio_logits(0, queries, head, out[:, place])
    assert distance(found.softmax(-1), expected.softmax(-1)) < 0.015


@pytest.mark.parametrize("kind", [0, 1], ids=["triton", "plain"])
def test_the_cache_follows_beams_and_drops_windows(memories, device, kind):
    """Each step must equal one whole reading of the history that the row has come to have."""
    torch.manual_seed(1)
    memory = memories[kind]
    context, history = memory.kv_cache([0, 1, 2], 2, 70), torch.randn(6, 63, 384).to(device, memory.dtype)
    context.cache.fill_(torch.nan)
    context.attend_text(0, history, torch.arange(63, device=device).repeat(6, 1))
    for step, parents in enumerate([[1, 1, 3, 2, 4, 4], [0, 0, 2, 3, 5, 4], [1, 0, 3, 3]]):
        if step == 2:
            context.keep(torch.tensor([0, 2], device=device))
            history = history[[0, 1, 4, 5]]
        context.follow(torch.tensor(parents, device=device))
        latest = torch.randn(len(parents), 1, 384).to(history)
        history = torch.cat([history[parents], latest], dim=1)
        found = context.attend_text(0, latest, torch.full((len(parents), 1), 63 + step, device=device))
        expected = memories[1].kv_cache([0]).attend_text(0, history.float(), None)[:, -1:]
        assert distance(found, expected) < 2e-3
