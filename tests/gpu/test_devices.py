"""Which device is chosen, and what is said when a GPU cannot be used."""

import subprocess
import sys

import pytest
import torch

from wordclock import ModelError, UsageError, backends
from wordclock.asr.whisper.dims import Dims
from wordclock.backends import chosen_device
from wordclock.backends.gpu.engine import LARGEST_BATCH, chunks, fitting_batch
from wordclock.backends.gpu.uploading import one_thread


def with_cards(monkeypatch, count):
    monkeypatch.setattr(backends, "nvidia_cards", lambda: count)


@pytest.mark.parametrize("name", ["gpu", "mps", "cuda:", "cuda:-1", "cuda0", ""])
def test_an_unknown_device_is_wrong_usage(name):
    with pytest.raises(UsageError, match="auto, cpu, cuda or cuda:N"):
        chosen_device(name)


@pytest.mark.parametrize(
    ("cards", "wanted", "cause"),
    [
        (None, "cuda", "no NVIDIA driver"),
        (0, "cuda", "shows no GPU"),
        (2, "cuda:2", "last GPU here is cuda:1"),
    ],
)
def test_a_missing_card_is_explained(monkeypatch, cards, wanted, cause):
    with_cards(monkeypatch, cards)
    with pytest.raises(ModelError, match=cause):
        chosen_device(wanted)


def test_a_card_without_the_extra(monkeypatch, caplog):
    with_cards(monkeypatch, 1)
    monkeypatch.setattr(backends, "find_spec", lambda _: None)
    assert chosen_device("auto") == "cpu"
    assert "[cuda]" in caplog.text
    with pytest.raises(ModelError, match=r"PyTorch is missing.*\[cuda\]"):
        chosen_device("cuda")


def test_a_card_with_pytorch_for_the_cpu(monkeypatch):
    with_cards(monkeypatch, 1)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(ModelError, match="built without CUDA"):
        chosen_device("cuda")


def test_auto_without_a_card_is_silent_and_imports_no_torch(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    code = (
        "import sys; from wordclock.backends import *; print(chosen_device('auto'), 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("cpu False\n", "")


@pytest.mark.gpu
def test_auto_takes_the_gpu():
    assert chosen_device("auto") == "cuda:0"


def test_batches_are_sized_from_free_memory():
    large = Dims(128, 51866, 1500, 1280, 20, 32, 448, 1280, 20, 32).shape
    sizes = [fitting_batch(large, int(gigabytes * 1e9), 1, 2) for gigabytes in (-1, 4, 20, 280)]
    assert 1 == sizes[0] < sizes[1] < sizes[2] < sizes[3] == LARGEST_BATCH


def test_chunks_cover_a_batch_in_powers_of_two():
    assert [(part.start, part.stop) for part in chunks(39, 24)] == [
        (0, 16),
        (16, 32),
        (32, 36),
        (36, 38),
        (38, 39),
    ]


@pytest.mark.parametrize("threads", [1, 4])
def test_cores_are_left_for_the_reader_and_given_back(threads):
    torch.set_num_threads(threads)
    with one_thread():
        assert torch.get_num_threads() == 1
    assert torch.get_num_threads() == threads
    torch.set_num_threads(1)
