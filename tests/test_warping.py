"""The path search and the median filter, beside openai-whisper's."""

import numpy as np
import pytest
import torch
import whisper.timing as oracle
from hypothesis import given, settings
from hypothesis import strategies as st

from wordclock.errors import UsageError
from wordclock.timing import backtrace, dtw, median_filter
from wordclock.timing.classic.dtw import dtw_batch
from wordclock.timing.classic.median import median_filter_batch

seeded = settings(derandomize=True, deadline=None, max_examples=60)
generators = st.integers(0, 2**32).map(np.random.default_rng)


@pytest.fixture
def oracle_dtw(monkeypatch):
    # Uncompiled, as compiling takes longer than these tests.
    monkeypatch.setattr(oracle, "backtrace", oracle.backtrace.py_func)
    return lambda costs: oracle.dtw_cpu.py_func(costs.astype(np.float64))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (10, 20), (32, 16), (60, 700)])
@pytest.mark.parametrize("ties", [False, True])
def test_the_path_is_openai_whispers(oracle_dtw, shape, ties):
    random = np.random.default_rng(shape)
    costs = (random.integers(-1, 2, shape) if ties else random.normal(size=shape)).astype(np.float32)
    np.testing.assert_array_equal(dtw(costs), oracle_dtw(costs))
    np.testing.assert_array_equal(dtw(torch.from_numpy(costs)), oracle_dtw(costs))


@seeded
@given(generators, st.integers(1, 12), st.integers(1, 30))
def test_the_path_is_whole_and_the_cheapest(random, rows, frames):
    costs = random.normal(size=(rows, frames))
    path = dtw(costs)
    assert path[:, 0].tolist() == [0, 0] and path[:, -1].tolist() == [rows - 1, frames - 1]
    assert {tuple(step) for step in np.diff(path).T} <= {(0, 1), (1, 0), (1, 1)}
    least = np.full((rows + 1, frames + 1), np.inf)
    least[0, 0] = 0
    for row, frame in np.ndindex(rows, frames):
        least[row + 1, frame + 1] = costs[row, frame] + least[row : row + 2, frame : frame + 2].flat[:3].min()
    assert costs[*path].sum() == pytest.approx(least[-1, -1], abs=1e-4)


@seeded
@given(generators)
def test_padding_does_not_reach_a_window_of_a_batch(random):
    values = random.normal(size=(3, 8, 20)).astype(np.float32)
    rows, frames = random.integers(1, 9, 3), random.integers(1, 21, 3)
    entries, filtered = dtw_batch(values, rows, frames), median_filter_batch(values, frames, 5)
    for window, (height, width) in enumerate(zip(rows, frames, strict=True)):
        path = dtw(values[window, :height, :width])
        assert entries[window, :height].tolist() == [path[1][path[0] == row][0] for row in range(height)]
        np.testing.assert_array_equal(
            filtered[window, :, :width], median_filter(values[window, :, :width], 5)
        )


def test_backtrace_reads_openai_whispers_moves():
    moves = np.random.default_rng(0).integers(0, 3, (12, 30)).astype(np.float32)
    np.testing.assert_array_equal(backtrace(moves), oracle.backtrace.py_func(moves.copy()))
    with pytest.raises(ValueError, match="must be 0, 1 or 2"):
        backtrace(np.full((3, 3), -1))


@pytest.mark.parametrize("shape", [(3,), (4,), (10,), (1, 15), (4, 5, 345), (2, 3, 24, 51)])
@pytest.mark.parametrize("width", [1, 3, 7, 13])
def test_the_median_filter_is_openai_whispers(shape, width):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(width))
    expected = oracle.median_filter(values, width)
    np.testing.assert_array_equal(median_filter(values, width), expected)


def test_an_even_filter_is_refused():
    with pytest.raises(UsageError, match="odd"):
        median_filter(np.zeros(9), 4)
