"""With a GPU these tests run on it. Without one they run on PyTorch's CPU device and Triton's interpreter."""

import os

import pytest
import torch

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported


@pytest.fixture(scope="session", params=[pytest.param("cuda:0", marks=pytest.mark.gpu) if HAS_GPU else "cpu"])
def device(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """PyTorch's threads spin for each other, which on a busy machine costs far more than it gains."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
