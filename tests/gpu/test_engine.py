"""The PyTorch backend under the whole pipeline, with tiny's real weights."""

import logging
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

import wordclock
from wordclock.asr.checkpoints import find_model
from wordclock.asr.loading import MODELS
from wordclock.asr.sample import sample_speech
from wordclock.asr.whisper.checkpoint import read_folder
from wordclock.asr.whisper.recognizer import WhisperRecognizer
from wordclock.asr.whisper.search import few_kinds
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.media import open_audio
from wordclock.media.loader import Loader
from wordclock.pipeline import transcribe_job
from wordclock.pipeline.base import Models, Route, Started
from wordclock.pipeline.scheduler import Scheduler
from wordclock.pipeline.window import WindowResult, empty_record
from wordclock.timing.forced.search import acoustics_of
from wordclock.timing.song.signs import SongSigns
from wordclock.vad.segmentation import load_vad
from wordclock.windows.plan import Tape

SPEECH = sample_speech()
# Three windows, whose texts end at different steps.
PASSAGE = np.concatenate([np.resize(SPEECH[:stop], 8 * 16_000) for stop in (None, 40_000, None)])
PASSAGE[8 * 16_000 + 40_000 : 16 * 16_000] = 0
IN_WINDOWS = {"chunk_length_s": 8, "stride_length_s": (0, 0)}


def load(device, precision="full", triton=False, batch_size=None):
    backend = TorchBackend(device, precision, triton)
    models = Models(
        WhisperRecognizer(read_folder(find_model("tiny", None, MODELS)), backend),
        load_vad(backend, None),
        None,
    )
    return wordclock.Model(Scheduler(models, Loader(device), batch_size))


@pytest.fixture(scope="module")
def model(device):
    return load(device)


@cache
def on_cpu():
    return wordclock.load_model("tiny", "cpu", precision="full")


@cache
def expected(**options):
    return on_cpu().transcribe(PASSAGE, **IN_WINDOWS, **options)


def times(result):
    return np.array([(w["start"], w["end"]) for segment in result["segments"] for w in segment["words"]])


def assert_same(found, wanted, seconds=0.002):
    assert "train" in wanted["text"]
    assert found["text"] == wanted["text"]
    assert np.abs(times(found) - times(wanted)).mean() < seconds


@pytest.mark.parametrize(
    "options",
    [{}, {"beam_size": 3, "aligner": "classic", "hotwords": "bridge"}, {"temperature": 0.4, "best_of": 2}],
    ids=["greedy", "beams", "samples"],
)
def test_it_gives_the_cpu_backends_words(model, options):
    assert_same(model.transcribe(PASSAGE, **IN_WINDOWS, **options), expected(**options))


def test_the_vad_agrees_with_the_cpu_backends(model):
    pieces = [SPEECH, np.random.default_rng(0).normal(0, 0.1, 20_000).astype(np.float32)]
    for found, wanted in zip(
        *(each.scheduler.models.vad.speech_probability(pieces) for each in (model, on_cpu())), strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=0.01)


def test_the_path_kernel_serves_the_aligner(device, model):
    with_kernels = load(device, triton=True)
    assert_same(with_kernels.transcribe(SPEECH[:48_000]), model.transcribe(SPEECH[:48_000]), 1e-6)
    assert with_kernels.whisper.backend.triton


def test_without_triton_it_warns_once_and_finishes(device, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "wordclock.backends.gpu.kernels", None)
    with caplog.at_level(logging.WARNING, "wordclock"):
        result = load(device, "full" if device == "cpu" else "fast", triton=True).transcribe(SPEECH)
    assert "train" in result["text"]
    assert sum("Triton cannot run" in message for message in caplog.messages) == 1


def test_overlapping_batches_keep_jobs_apart(model, monkeypatch):
    monkeypatch.setattr(model.scheduler, "batch_size", 2)
    results = list(model.transcribe_many([PASSAGE, SPEECH[:0], SPEECH], **IN_WINDOWS))
    assert_same(results[0], expected())
    assert [bool(result["text"]) for result in results] == [True, False, True]


@pytest.mark.parametrize("memory_runs_out", [False, True])
def test_retries_join_a_later_batch_and_windows_stay_in_order(model, monkeypatch, memory_runs_out):
    batches = []

    def finish(models, started):
        """Without a model: every third window has a retry, and that has one too."""
        batches.append(started.inputs)
        if memory_runs_out and len(batches) > 1 and model.scheduler.batch_size > 1:
            raise MemoryError
        return {task: result(task) for task in started.inputs}

    def result(task):
        record, start = empty_record(), task.clip.start + task.failures / 10
        record["warnings"].append({"kind": "seen", "start": start, "end": start, "message": ""})
        again = task.clip.start % 3 == 0 and task.failures < 2
        return WindowResult(record, [replace(task, failures=task.failures + 1)] * again)

    monkeypatch.setattr(model.scheduler, "batch_size", 4)
    monkeypatch.setattr(transcribe_job, "TRANSCRIPTION", Route(lambda _, tasks: Started(tasks, None), finish))
    recordings = [PASSAGE[: n * 16_000] for n in (20, 4)]
    results = model.transcribe_many(recordings, chunk_length_s=1, stride_length_s=(0, 0))
    for found, count in zip(results, (20, 4), strict=True):
        wanted = [start + tries / 10 for start in range(count) for tries in range(1 if start % 3 else 3)]
        assert [notice["start"] for notice in found["warnings"]] == wanted
        assert [window["start"] for window in found["windows"]] == list(range(count))
    shared = any(len({bool(task.failures) for task in tasks}) == 2 for tasks in batches)
    assert model.scheduler.batch_size == 1 if memory_runs_out else shared


@pytest.mark.parametrize(("stage", "failing_call"), [("encode", 2), ("force", 1)])
def test_out_of_memory_gives_a_smaller_batch_and_the_same_words(model, monkeypatch, stage, failing_call):
    whisper, calls = model.whisper, []
    monkeypatch.setattr(model.scheduler, "batch_size", 2)
    real = getattr(whisper, stage)

    def failing(*arguments):
        calls.append(stage)
        if len(calls) == failing_call:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return real(*arguments)

    monkeypatch.setattr(whisper, stage, failing)
    assert_same(model.transcribe(PASSAGE, **IN_WINDOWS), expected())
    assert model.scheduler.batch_size == 1


def test_a_device_too_small_for_one_window_is_named(model, monkeypatch):
    def full(_):
        raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")

    monkeypatch.setattr(model.scheduler, "batch_size", 4)
    monkeypatch.setattr(model.whisper.engine, "encode", full)
    with pytest.raises(wordclock.ModelError, match="too little memory is free on"):
        model.transcribe(SPEECH)


def test_weights_are_saved_as_the_device_has_them_and_then_read_from_there(device, tmp_path):
    checkpoint = replace(read_folder(find_model("tiny", None, MODELS)), prepared=tmp_path)

    def logits(weights):
        backend = TorchBackend(device, "fast", triton=False)
        whisper = WhisperRecognizer(replace(checkpoint, weights=weights), backend)
        with backend.working():
            cache = whisper.encode([SPEECH]).cross_attention.kv_cache([0])
            found = backend.host(whisper.logits(whisper.states(cache, *whisper.placed([[50258]]))))
            backend.save_weights()
        return found

    np.testing.assert_array_equal(logits(checkpoint.weights), logits({}))


def test_only_rows_that_could_be_in_a_loop_are_looked_at():
    stamped = np.where(np.arange(200) % 7 == 0, 1000 + np.arange(200), np.arange(200) % 3)
    rows = np.array([np.arange(200) % 24, stamped, np.arange(200)])
    assert few_kinds(rows, eot=1000).tolist() == [True, True, False]


@pytest.mark.gpu
def test_half_precision_repeats_itself_and_agrees_with_full(device, model):
    fast = load(device, "fast", triton=True)
    for options in {}, {"beam_size": 5}:
        first, *others = (fast.transcribe(SPEECH, **options) for _ in range(3))  # plain, recorded, replayed
        assert others == [first, first]
        assert_same(first, model.transcribe(SPEECH, **options), 0.003)


@pytest.mark.gpu
def test_a_gpu_that_really_fills_up(device):
    model, long = load(device, "fast", triton=True, batch_size=64), np.tile(PASSAGE[: 8 * 16_000], 80)
    wanted = model.transcribe(long, **IN_WINDOWS)
    model.recognizer.shrink(64)
    model.recognizer.backend.free_memory()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 600e6) / total)
    try:
        found = model.transcribe(long, **IN_WINDOWS)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.scheduler.batch_size < 64
    assert found["windows"] == wanted["windows"]
    assert len(times(found)) == pytest.approx(len(times(wanted)), rel=0.02)


def test_samples_in_memory_are_not_copied_for_each_window():
    samples = np.arange(300_000, dtype=np.float32)
    for given, shared in (samples, True), (samples[::2], False):
        found = Tape(open_audio(given).blocks()).samples(1000, 140_000)
        np.testing.assert_array_equal(found, given[1000:140_000])
        assert np.shares_memory(found, samples) == shared
    np.testing.assert_array_equal(Tape([samples[5:9], samples[:3]]).samples(2, 6), [7, 8, 0, 1])


def test_fillers_and_phones_agree_with_the_cpu_backend(model):
    sound = np.concatenate([SPEECH, np.zeros(4000, np.float32), SPEECH[: len(SPEECH) // 3]])
    results = [each.transcribe(sound, verbatim=True, phones=True) for each in (model, on_cpu())]
    found, true = ([p for s in r["segments"] for w in s["words"] for p in w["phones"]] for r in results)
    assert [phone["phone"] for phone in found] == [phone["phone"] for phone in true]
    assert [phone["start"] for phone in found] == pytest.approx([phone["start"] for phone in true], abs=0.02)


@pytest.mark.parametrize("precision", ["full", "fast"])
def test_a_song_is_timed_as_on_the_cpu(device, precision, monkeypatch):
    monkeypatch.setattr(SongSigns, "may_be_song", True)
    song, lyrics = np.tile(SPEECH, 3), "\n".join([on_cpu().transcribe(SPEECH)["text"]] * 3)
    found, wanted = (each.align(song, lyrics, phones=True) for each in (load(device, precision), on_cpu()))
    assert_same(found, wanted, 0.005)


def test_windows_aligned_again_reuse_the_batchs_acoustics(model):
    recognizer, sounds = model.recognizer, [SPEECH, SPEECH[:40_000], SPEECH[8_000:]]
    with (backend := recognizer.backend).working():
        acoustics_of(backend, batch := recognizer.encode(sounds), [0, 1, 2])
        batch.power = None
        again, fresh = (acoustics_of(backend, each, [2, 1]) for each in (batch, recognizer.encode(sounds)))
        for window, speech in enumerate(fresh.speech):
            tables = (backend.host(each.table[window, : len(speech)]) for each in (again, fresh))
            assert np.allclose(*tables, atol=1e-2) and np.allclose(again.speech[window], speech, atol=1e-3)
