"""Downloads, against a stand-in for the Hugging Face hub on loopback."""

import hashlib
import json
import os
import re
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import huggingface_hub
import pytest
from huggingface_hub import constants

from wordclock import ModelError
from wordclock.asr.checkpoints import find_model, model_files
from wordclock.asr.hub import fetch
from wordclock.asr.loading import MODELS
from wordclock.asr.pins import PINS

NAME, NEWEST, OLDER = "someone/whisper", "a" * 40, "b" * 40
COMMITS = {"main": NEWEST, "v1": OLDER, NEWEST: NEWEST, OLDER: OLDER}
SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
WANTED = ["config.json", "generation_config.json", *SHARDS, "tokenizer.json"]
FILES = {name: name.encode() * 100 for name in [*WANTED, "pytorch_model.bin"]}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, name = urlsplit(self.path).path, self.path.rpartition("/")[2]
        self.server.requests.append((path, self.headers["User-Agent"]))
        asked = re.search(r"/(?:revision|resolve|tree)/([^/]+)", path)
        commit = COMMITS.get(asked[1] if asked else "main")
        if "/gated/" in path and "/resolve/" in path:  # the list of its files is public
            self.answer(b"{}", 401, {"X-Error-Code": "GatedRepo"})
        elif "/whisper" not in path:
            self.answer(b"{}", 404, {"X-Error-Code": "RepoNotFound"})
        elif not commit:
            self.answer(b"{}", 404, {"X-Error-Code": "RevisionNotFound"})
        elif "/tree/" in path:
            tree = [{"type": "file", "path": name, "size": len(FILES[name]), "oid": "0"} for name in FILES]
            self.answer(json.dumps(tree).encode())
        elif path.startswith("/api/"):
            about = {"id": NAME, "sha": commit, "siblings": [{"rfilename": name} for name in FILES]}
            self.answer(json.dumps(about).encode())
        elif name == self.server.failing and self.command == "GET":
            self.answer(b"", 403)
        else:
            as_git = hashlib.sha1(b"blob %d\0%s" % (len(FILES[name]), FILES[name]))
            tag = (hashlib.sha256(FILES[name]) if name in SHARDS else as_git).hexdigest()
            self.answer(FILES[name], 200, {"X-Repo-Commit": commit, "ETag": f'"{tag}"'})

    do_HEAD = do_GET

    def answer(self, body, status=200, headers=()):
        self.send_response(status)
        for header in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.failing = [], None
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(huggingface_hub, "model_info", huggingface_hub.HfApi(address).model_info)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetched(folder, name=NAME):
    return sorted(path.name for path in fetch(name, partial(model_files, name), str(folder)).iterdir())


def test_a_model_is_downloaded_once_and_nothing_is_reported(hub, tmp_path):
    assert fetched(tmp_path) == WANTED
    assert all(NAME in path and "torch" not in agent and "agent" not in agent for path, agent in hub.requests)
    hub.requests.clear()
    assert fetched(tmp_path) == WANTED
    assert not hub.requests


@pytest.mark.parametrize("failing", [SHARDS[1], "generation_config.json", "tokenizer.json"])
def test_a_download_that_was_cut_off_is_finished(hub, tmp_path, failing):
    hub.failing = failing
    with pytest.raises(ModelError, match="cannot download"):
        fetched(tmp_path)
    hub.failing = None
    assert fetched(tmp_path) == WANTED


def test_a_partial_copy_serves_only_until_the_hub_can_be_reached(hub, tmp_path, monkeypatch, caplog):
    huggingface_hub.snapshot_download(NAME, cache_dir=tmp_path, ignore_patterns=["generation*", "*.bin"])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert len(fetched(tmp_path)) == len(WANTED) - 1
    assert "without its generation_config.json" in caplog.text
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert fetched(tmp_path) == WANTED


def test_a_folder_of_models_can_be_moved_to_where_nothing_can_be_kept(hub, tmp_path):
    fetched(tmp_path / "old")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    (moved / "wordclock").rename(tmp_path / "receipts")
    (moved / "wordclock").touch()
    hub.requests.clear()
    assert fetched(moved) == WANTED
    assert not hub.requests


def test_failures_are_named(hub, tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="some/other: .* no such folder here or model on Hugging Face"):
        fetched(tmp_path, "some/other")
    with pytest.raises(ModelError, match="gated; get access at https://huggingface.co/gated/whisper, then"):
        fetched(tmp_path, "gated/whisper")
    with pytest.raises(ModelError, match="no branch, tag or commit v9"):
        fetched(tmp_path, f"{NAME}@v9")
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match="give --model_dir a folder that can be written"):
        fetched(tmp_path / "file")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="offline mode is enabled"):
        fetched(tmp_path)


def test_every_named_model_is_pinned_and_another_revision_can_be_chosen(hub, tmp_path, monkeypatch):
    assert set(MODELS.values()) <= set(PINS)

    def revisions(*names):
        return [find_model(name, str(tmp_path), {"short": NAME}).revision for name in names]

    assert revisions(NAME, f"{NAME}@v1", f"short@{OLDER}") == [NEWEST, OLDER, OLDER]
    monkeypatch.setitem(PINS, NAME, OLDER)
    hub.requests.clear()
    assert revisions("short", NAME, "short@main", f"{NAME}@v1") == [OLDER, OLDER, NEWEST, OLDER]
    assert not hub.requests


def test_another_cached_revision_serves_only_until_the_pinned_one_can_be_had(
    hub, tmp_path, monkeypatch, caplog
):
    fetched(tmp_path)
    monkeypatch.setitem(PINS, NAME, OLDER)
    for is_offline, expected in (True, NEWEST), (False, OLDER):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
        assert find_model(NAME, str(tmp_path), {}).revision == expected
    assert "going on with the revision that is cached, aaaaaaaa" in caplog.text


@pytest.mark.parametrize("name", ["config.json", SHARDS[0]])
@pytest.mark.parametrize("size", [0, 1100, 3200])
def test_a_damaged_download_is_fetched_again(hub, tmp_path, monkeypatch, name, size):
    path = find_model(NAME, str(tmp_path), {}).path / name
    path.write_bytes(b"x" * size)
    os.utime(path, (0, 0))  # two writes in quick succession can get one time
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=f"cannot download its damaged {name} again"):
        fetched(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    assert fetched(tmp_path) == WANTED and path.read_bytes() == FILES[name]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ("config.json model.bin tokenizer.json vocabulary.txt", "CTranslate2 .* converted from"),
        ("adapter_config.json adapter_model.safetensors", "PEFT adapter.* merge it"),
        ("ggml-base.bin", "whisper.cpp"),
        ("config.json onnx/encoder_model.onnx", "ONNX"),
    ],
)
def test_the_layouts_of_other_programs_are_named_with_a_remedy(files, cause):
    with pytest.raises(ModelError, match=cause):
        model_files("x", files.split())
