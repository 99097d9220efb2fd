"""The speaker model: its file, its filter banks and its network."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
from dialogue import dialogue
from torch.nn import functional

from wordclock.backends.cpu.backend import CpuBackend
from wordclock.backends.gpu.backend import TorchBackend
from wordclock.errors import ModelError
from wordclock.speakers import model_file
from wordclock.speakers.campplus_weights import read_weights
from wordclock.speakers.embedding import SpeakerEncoder
from wordclock.speakers.filter_banks import FilterBanks
from wordclock.speakers.model_file import FILE, speaker_model_bytes

SPANS = np.array([[60, 70], [100, 550], [700, 831], [900, 1100]])


@pytest.fixture(scope="module")
def content(speaker_folder):
    return (speaker_folder / FILE).read_bytes()


@pytest.fixture
def hub(monkeypatch):
    """A server on loopback that gives the answers in this list, one to a request."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(model_file, "URL", f"http://127.0.0.1:{server.server_port}/model")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(model_file.VARIABLE)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield answers
        server.shutdown()


def test_it_is_downloaded_once_and_again_if_damaged(hub, content, tmp_path):
    hub += [(302, b""), (200, content)]
    assert speaker_model_bytes(None, tmp_path) == speaker_model_bytes(None, tmp_path) == content
    (tmp_path / "wordclock" / FILE).write_bytes(content[:1000])
    hub.append((200, content))
    assert speaker_model_bytes(None, tmp_path) == content and not hub


def test_a_bad_download_is_refused_and_not_kept(hub, content, tmp_path):
    hub += [(404, b""), (200, content[:-1])]
    for message in "cannot download .* 404", "does not match its hash":
        with pytest.raises(ModelError, match=f"{message}.*--speaker_model"):
            speaker_model_bytes(None, tmp_path)
    assert not list((tmp_path / "wordclock").iterdir())


def test_a_folder_must_hold_this_model(content, speaker_folder, tmp_path):
    assert speaker_model_bytes(None, None) == speaker_model_bytes(speaker_folder / FILE, None) == content
    (tmp_path / FILE).write_bytes(content[:-1] + b"?")
    with pytest.raises(ModelError, match="damaged, or another model"):
        speaker_model_bytes(tmp_path, None)


def test_filter_banks_follow_kaldis_steps():
    samples = np.random.default_rng(0).normal(0.1, 0.1, 4000).astype(np.float32)
    frame = samples[1600 - 199 :][:400].astype(float)
    frame -= frame.mean()
    frame -= 0.97 * np.append(frame[0], frame[:-1])
    power = abs(np.fft.rfft(frame * (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(400) / 399)) ** 0.85, 512)) ** 2
    mels, corners = (
        1127 * np.log1p(np.arange(257) * 31.25 / 700),
        np.linspace(*1127 * np.log1p([20 / 700, 8000 / 700]), 82),
    )
    wanted = [np.log(power @ np.interp(mels, corners[band : band + 3], [0, 1, 0])) for band in range(80)]
    assert FilterBanks(CpuBackend())(samples[None])[0, 10] == pytest.approx(wanted, abs=1e-3)


def as_published(stored, banks):
    """CAM++ on one utterance, layer by layer from the checkpoint's own tensors."""

    def norm(x, name):
        return functional.batch_norm(
            x, *(stored.get(f"{name}.{part}") for part in ("running_mean", "running_var", "weight", "bias"))
        )

    def conv(x, name, stride=1, dilation=1):
        weight = stored[f"{name}.weight"]
        layer = functional.conv2d if weight.ndim == 4 else functional.conv1d
        return layer(
            x, weight, stored.get(f"{name}.bias"), stride, weight.shape[-1] // 2 * dilation, dilation
        )

    def normed(x, block, number, stride=1):
        return norm(conv(x, f"{block}.conv{number}", (stride, 1)), f"{block}.bn{number}")

    x = normed(torch.from_numpy(banks - banks.mean(axis=0)).T[None, None], "head", 1).relu()
    for first, second in [(f"head.layer{n}.0", f"head.layer{n}.1") for n in (1, 2)]:
        short = norm(conv(x, f"{first}.shortcut.0", (2, 1)), f"{first}.shortcut.1")
        x = (normed(normed(x, first, 1, 2).relu(), first, 2) + short).relu()
        x = (normed(normed(x, second, 1).relu(), second, 2) + x).relu()
    x = conv(normed(x, "head", 2, 2).relu().flatten(1, 2), "xvector.tdnn.linear", 2)
    x = norm(x, "xvector.tdnn.nonlinear.batchnorm").relu()
    for block, (layers, dilation) in enumerate([(12, 1), (24, 2), (16, 2)], 1):
        for name in (f"xvector.block{block}.tdnnd{layer + 1}" for layer in range(layers)):
            h = conv(norm(x, f"{name}.nonlinear1.batchnorm").relu(), f"{name}.linear1")
            h = norm(h, f"{name}.nonlinear2.batchnorm").relu()
            near = torch.cat([part.mean(2, True).expand_as(part) for part in h.split(100, 2)], 2)
            mask = conv(
                conv(near + h.mean(2, True), f"{name}.cam_layer.linear1").relu(), f"{name}.cam_layer.linear2"
            )
            x = torch.cat([x, conv(h, f"{name}.cam_layer.linear_local", 1, dilation) * mask.sigmoid()], 1)
        x = conv(
            norm(x, f"xvector.transit{block}.nonlinear.batchnorm").relu(), f"xvector.transit{block}.linear"
        )
    x = norm(x, "xvector.out_nonlinear.batchnorm").relu()
    x = conv(torch.cat([x.mean(2, True), x.std(2, keepdim=True)], 1), "xvector.dense.linear")
    return functional.normalize(norm(x, "xvector.dense.nonlinear.batchnorm"))[0, :, 0].numpy()


@pytest.fixture(scope="module")
def sound():
    samples = dialogue(2)[0]
    return samples + np.random.default_rng(0).normal(0, 0.003, len(samples)).astype(np.float32)


@pytest.fixture(scope="module")
def published(speaker_folder, sound):
    stored, banks = torch.load(speaker_folder / FILE), FilterBanks(CpuBackend())(sound[None])[0]
    return np.array([as_published(stored, banks[first : stop - (stop - first) % 2]) for first, stop in SPANS])


@pytest.mark.parametrize(
    ("backend", "least"),
    [
        (CpuBackend, 0.99),
        (lambda: CpuBackend("full"), 0.99999),
        (lambda: TorchBackend("cpu", "full", triton=False), 0.99999),
    ],
)
def test_utterances_in_one_pass_get_the_embeddings_that_they_get_alone(
    content, sound, published, backend, least
):
    none = np.zeros((0, 2), np.int64)
    found = SpeakerEncoder(backend(), read_weights(content)).embed([sound] * 3, [SPANS[:1], none, SPANS[1:]])
    assert list(map(len, found)) == [1, 0, 3]
    assert (np.concatenate(found) * published).sum(axis=1).min() > least
