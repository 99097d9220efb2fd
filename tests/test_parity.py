"""Our network and searches against openai-whisper's, on the same checkpoint."""

from functools import cache

import numpy as np
import pytest
import torch
import whisper as openai
from oracle import openai_model
from speech import say

from wordclock import load_model
from wordclock.asr.base import Request
from wordclock.asr.whisper.decoding import decode_once
from wordclock.asr.whisper.language_id import identify_languages
from wordclock.media.mel import log_mel, power_spectrum
from wordclock.options import Options

WINDOWS = [
    ("Please open the window. We are going to the station in the morning.", "en-gb"),
    ("Guten Morgen, wie geht es Ihnen heute?", "de"),
]


def windows():
    return [say(text, voice, 150) for text, voice in WINDOWS]


def their_mel(samples, bands=80):
    return openai.log_mel_spectrogram(openai.pad_or_trim(samples), bands)


@cache
def ours(size, precision="full"):
    whisper = load_model(size, "cpu", precision=precision).whisper
    return whisper, whisper.encode(windows())


@cache
def their_states(size):
    with torch.no_grad():
        return openai_model(size).encoder(torch.stack([their_mel(samples) for samples in windows()]))


@pytest.mark.parametrize("bands", [80, 128])
def test_mel(tiny, bands):
    backend, samples = tiny.whisper.backend, windows()[0]
    mel = log_mel(backend, power_spectrum(backend, openai.pad_or_trim(samples)[None]), bands)
    assert abs(mel[0].T - their_mel(samples, bands).numpy()).max() < 1e-3


def logits(size, precision):
    whisper, batch = ours(size, precision)
    tokens = [*whisper.tokenizer.start_sequence("en", "transcribe"), whisper.tokenizer.no_timestamps]
    tokens += whisper.tokenizer.encode(f" {WINDOWS[0][0]}")
    with torch.no_grad():
        true = openai_model(size).decoder(torch.tensor([tokens]), their_states(size)[:1])
    return torch.tensor(
        whisper.logits(whisper.states(batch.cross_attention.kv_cache([0]), *whisper.placed([tokens])))
    ), true


@pytest.mark.parametrize("size", ["tiny", "tiny.en"])
def test_logits_in_full_precision(size):
    found, true = logits(size, "full")
    assert (found - true).abs().max() < 2e-3


def test_int8_and_thinned_padding_change_the_distribution_little():
    found, true = (values.log_softmax(-1) for values in logits("tiny", "fast"))
    assert (true.exp() * (true - found)).sum(-1).mean() < 0.02


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ("tiny", {}),
        ("tiny.en", {}),
        ("tiny", {"task": "translate"}),
        ("tiny", {"without_timestamps": True}),
        ("tiny", {"prompt": "Stations and windows"}),
        ("tiny", {"suppress_tokens": "-1,13,11", "max_initial_timestamp": 0.0}),
        ("tiny", {"beam_size": 4}),
        ("tiny", {"beam_size": 2, "patience": 2.0, "length_penalty": 0.5, "without_timestamps": True}),
    ],
    ids=str,
)
def test_tokens(size, options):
    whisper, batch = ours(size)
    languages = ["en", "de"] if whisper.tokenizer.multilingual else ["en"]
    prompt = whisper.tokenizer.encode(f" {options['prompt']}") if "prompt" in options else []
    requests = [
        Request(slot, language, Options.pick(options), prompt) for slot, language in enumerate(languages)
    ]
    for request, found in zip(requests, decode_once(whisper, batch, requests), strict=True):
        theirs = openai.DecodingOptions(language=request.language, fp16=False, **options)
        true = openai.decode(openai_model(size), their_states(size)[request.slot], theirs)
        assert found.tokens == true.tokens
        assert found.avg_logprob == pytest.approx(true.avg_logprob, abs=0.01)


def test_language_and_no_speech():
    whisper, batch = ours("tiny")
    _, true = openai_model("tiny").detect_language(their_states("tiny"))
    for seen, probabilities, states in zip(
        identify_languages(whisper, batch, [0, 1], 3), true, their_states("tiny"), strict=True
    ):
        assert dict(zip(whisper.tokenizer.languages, seen.probabilities, strict=True)) == pytest.approx(
            probabilities, abs=1e-4
        )
        result = openai.decode(openai_model("tiny"), states, fp16=False, sample_len=1, language="en")
        assert seen.no_speech_prob == pytest.approx(result.no_speech_prob, abs=1e-4)


def test_tokenizer(tiny):
    text = " Ældre 香ばしく, क्षेत्र <|endoftext|> 🙂\n3.14"
    tokens = tiny.whisper.tokenizer.encode(text)
    assert tokens == openai.tokenizer.get_tokenizer(True).encode(text, disallowed_special=())
    assert tiny.whisper.tokenizer.decode(tokens) == text


def test_the_detector_gives_what_its_published_graph_gives(tiny):
    from wordclock.asr.hub import fetch
    from wordclock.backends.cpu.openvino_encoder import ov
    from wordclock.vad.segmentation import PIECE, STEP
    from wordclock.vad.weights import FILE, REPOSITORY, onnx_file

    samples = np.random.default_rng(0).normal(0, 0.003, PIECE).astype(np.float32)
    samples[40_000:][: len(windows()[0])] += windows()[0]
    graph = ov.Core().read_model(fetch(REPOSITORY, onnx_file) / FILE)
    graph.reshape([1, 1, PIECE])
    true = 1 - np.exp(
        ov.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(samples[None, None])[0][0, :, 0]
    )
    centres = (np.arange(len(true)) * STEP + 495) // 160
    assert 0.2 < true.mean() < 0.8
    assert abs(tiny.scheduler.models.vad.speech_probability([samples])[0][centres] - true).mean() < 0.02
