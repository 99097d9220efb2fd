"""Downloads, against a stand-in for the Hugging Face hub on loopback."""

import hashlib
import json
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import huggingface_hub
import pytest
from huggingface_hub import constants

from wordclock import ModelError
from wordclock.asr.checkpoints import model_files
from wordclock.asr.hub import fetch

NAME, REVISION = "someone/whisper", "a" * 40
SHARDS = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
WANTED = ["config.json", "generation_config.json", *SHARDS, "tokenizer.json"]
FILES = {name: name.encode() * 100 for name in [*WANTED, "pytorch_model.bin"]}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, name = urlsplit(self.path).path, self.path.rpartition("/")[2]
        self.server.requests.append((path, self.headers["User-Agent"]))
        if f"/{NAME}" not in path:
            self.answer(b"{}", 404, {"X-Error-Code": "RepoNotFound"})
        elif "/tree/" in path:
            tree = [{"type": "file", "path": name, "size": len(FILES[name]), "oid": "0"} for name in FILES]
            self.answer(json.dumps(tree).encode())
        elif path.startswith("/api/"):
            about = {"id": NAME, "sha": REVISION, "siblings": [{"rfilename": name} for name in FILES]}
            self.answer(json.dumps(about).encode())
        elif name == self.server.failing and self.command == "GET":
            self.answer(b"", 403)
        else:
            tag = hashlib.sha1(FILES[name]).hexdigest()
            self.answer(FILES[name], 200, {"X-Repo-Commit": REVISION, "ETag": f'"{tag}"'})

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


@pytest.mark.parametrize("failing", [SHARDS[1], "generation_config.json"])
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
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="offline mode is enabled"):
        fetched(tmp_path)
