"""The GPU benchmark's made-up checkpoint must give the whole pipeline the work that it claims to."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wordclock
from wordclock.asr.checkpoints import find_model
from wordclock.asr.loading import MODELS
from wordclock.asr.sample import sample_speech
from wordclock.asr.whisper.checkpoint import read_folder
from wordclock.asr.whisper.recognizer import WhisperRecognizer
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.media.loader import Loader
from wordclock.pipeline.base import Models
from wordclock.pipeline.scheduler import Scheduler
from wordclock.vad.segmentation import load_vad
from wordclock.verify.fit import fit_weights

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def test_every_window_ends_as_100_tokens_of_timed_words(device, tmp_path, monkeypatch, request):
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setenv("WORDCLOCK_CACHE", str(tmp_path))
    import credulous
    import gpu_inputs

    request.addfinalizer(fit_weights.cache_clear)
    credulous.accept_every_word()
    gpu_inputs.write_vad(tmp_path / "models")
    checkpoint = read_folder(
        find_model(str(gpu_inputs.write_checkpoint("toy", tmp_path / "toy", device)), None, MODELS)
    )
    backend = TorchBackend(device, "full", triton=False)
    models = Models(WhisperRecognizer(checkpoint, backend), load_vad(backend, None), None)
    model = wordclock.Model(Scheduler(models, Loader(device)))
    clean_then_noisy = gpu_inputs.speech_like(86)[32 * 16_000 :]
    result = model.transcribe(clean_then_noisy)
    tokens = np.concatenate([segment["tokens"] for segment in result["segments"]])
    assert len(result["windows"]) == 2
    assert np.count_nonzero(tokens < gpu_inputs.END) == 2 * gpu_inputs.TEXT_TOKENS == 200
    assert {segment["temperature"] for segment in result["segments"]} == {0}
    assert not result["warnings"]


def test_the_benchmarks_mp3s_can_be_joined(tmp_path):
    np.save(tmp_path / "sound.npy", sound := sample_speech())
    script = (
        "import gpu_files, numpy, sys; sys.stdout.buffer.write(gpu_files.encoded(numpy.load(sys.argv[1])))"
    )
    mp3 = subprocess.check_output([sys.executable, "-c", script, tmp_path / "sound.npy"], cwd=BENCHMARKS)
    joined = wordclock.load_audio(io.BytesIO(2 * mp3))
    assert len(joined) == pytest.approx(2 * len(sound), abs=4000)
    assert joined.std() == pytest.approx(sound.std(), rel=0.1)
