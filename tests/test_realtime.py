"""/v1/realtime on loopback, through the official client, and the captions page in Chromium."""

import base64
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from browsers import QUIET
from openai.types.realtime import RealtimeServerEvent
from playwright.sync_api import expect, sync_playwright
from pydantic import TypeAdapter
from recordings import SENTENCES, ffmpeg, passage
from speech import RATE, silence, write_wav
from test_server import running
from waiting import until
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from wordclock.pipeline.scheduler import Batch
from wordclock.text.words import word_key

COMPLETED = "conversation.item.input_audio_transcription.completed"
DIRECT = {"proxy": None}
EVENT = TypeAdapter(RealtimeServerEvent)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Return sentences of the passage, four seconds each, in an encoding."""
    folder = tmp_path_factory.mktemp("sound")
    write_wav(folder / "clean.wav", passage())

    def encoded(first, count=1, encoding="-ar 24000 -f s16le"):
        return ffmpeg(folder, f"-ss {4 * first} -t {4 * count} -i clean.wav {encoding} raw").read_bytes()

    return encoded


@pytest.fixture
def server(base):
    with running(base, max_backlog_seconds=5) as connection:
        yield connection


@contextmanager
def session(server, **settings):
    wanted = {"transcription": {"model": "gpt-transcribe", "language": "en"}} | settings
    query = {"intent": "transcription"}
    with server.client.realtime.connect(extra_query=query, websocket_connection_options=DIRECT) as connection:
        connection.session.update(session={"type": "transcription", "audio": {"input": wanted}})
        assert [event.type for event in read(connection, "session.updated")][0] == "session.created"
        yield connection


def append(connection, content, size=4801):
    for first in range(0, len(content), size):
        connection.input_audio_buffer.append(audio=base64.b64encode(content[first : first + size]).decode())


def read(connection, kind=COMPLETED, count=1):
    """Return the events up to so many of a kind. Each must be what the official types say."""
    events = []
    while sum(event.type == kind for event in events) < count:
        events.append(EVENT.validate_json(connection.recv_bytes()))
        assert events[-1].type != "error" or kind == "error", events[-1]
    return events


def socket(server, **details):
    return connect(f"ws://127.0.0.1:{server.port}/v1/realtime", **DIRECT, **details)


def test_turns_are_found_and_their_words_timed(server, sound):
    with session(server) as connection:
        append(connection, sound(0, 3) + bytes(96_000))
        events = read(connection, count=3)
    previous = None
    for index, done in enumerate(event for event in events if event.type == COMPLETED):
        started, *deltas, stopped, committed, _ = [event for event in events if event.item_id == done.item_id]
        assert word_key(done.transcript) == word_key(SENTENCES[index])
        assert done.transcript == "".join(event.delta for event in deltas)
        assert done.words == [word for event in deltas for word in event.words]
        assert done.words[0]["start"] == pytest.approx(4 * index + 0.5, abs=0.08)
        assert started.audio_start_ms <= 1000 * done.words[0]["start"]
        assert 1000 * done.words[-1]["end"] < stopped.audio_end_ms < 4000 * (index + 1)
        assert committed.previous_item_id == previous
        previous = done.item_id


def test_a_client_commits_and_clears_and_changes_the_format_on_one_clock(server, sound):
    with session(server, turn_detection=None) as connection:
        connection.input_audio_buffer.commit()
        assert read(connection, "error")[0].error.code == "input_audio_buffer_commit_empty"
        append(connection, sound(0, 2), size=10**6)  # one message, longer than the backlog
        connection.input_audio_buffer.commit()
        append(connection, sound(2))
        connection.input_audio_buffer.clear()
        changes = {"type": "transcription", "audio": {"input": {"format": {"type": "audio/pcmu"}}}}
        connection.session.update(session=changes)
        append(connection, sound(3, encoding="-ar 8000 -f mulaw"))
        connection.input_audio_buffer.commit()
        events = read(connection, count=2)
    first, second = (event for event in events if event.type == COMPLETED)
    assert word_key(first.transcript) == word_key(SENTENCES[0] + SENTENCES[1])
    assert word_key(second.transcript) == word_key(SENTENCES[3])
    assert second.words[0]["start"] == pytest.approx(12.5, abs=0.12)
    kinds = [event.type.removeprefix("input_audio_buffer.") for event in events if "buffer" in event.type]
    assert kinds == ["committed", "cleared", "committed"]


def test_sessions_and_an_upload_share_batches(base, sound, tmp_path, monkeypatch):
    batches, start, all_have_come = [], Batch.start, threading.Event()

    def noted_start(batch, models):
        batches.append(list(batch.owners.values()))
        assert all_have_come.wait(60)
        return start(batch, models)

    monkeypatch.setattr(Batch, "start", noted_start)
    sentences = passage().reshape(-1, 4 * RATE)[:4]
    upload = write_wav(
        tmp_path / "long.wav", np.concatenate([np.append(one, silence(31)) for one in sentences])
    )
    with running(base) as server, ExitStack() as stack:
        sessions = [stack.enter_context(session(server, turn_detection=None)) for _ in range(3)]
        for index, connection in enumerate(sessions):
            append(connection, sound(index), size=10**6)
        answer = stack.enter_context(ThreadPoolExecutor()).submit(server.transcribe, upload)
        until(lambda: server.http.get("/health").json()["jobs"])
        all_have_come.set()
        assert word_key(answer.result().text) == word_key("".join(SENTENCES[:4]))
        for connection in sessions:
            connection.input_audio_buffer.commit()
        texts = [read(connection)[-1].transcript for connection in sessions]
    assert list(map(word_key, texts)) == list(map(word_key, SENTENCES[:3]))
    assert max(len({job for job in jobs if job.is_live}) for jobs in batches) > 1
    assert max(sum(not job.is_live for job in jobs) for jobs in batches) == 1


def test_bad_events_get_errors_and_the_session_goes_on(server):
    def update(**settings):
        return json.dumps(
            {"type": "session.update", "event_id": "mine", "session": {"audio": {"input": settings}}}
        )

    bad = ["{", "[]", "[" * 10**5, b"\xff", '{"type": "response.create"}', '{"type": "session.update"}']
    bad += ['{"type": "input_audio_buffer.append", "audio": "é"}', '{"type": "input_audio_buffer.append"}']
    bad += [update(format={"rate": 1}), update(format="mp3"), update(transcription={"language": "Klingon"})]
    with socket(server) as client:
        created = json.loads(client.recv())
        for message in bad:
            client.send(message)
            assert (error := EVENT.validate_json(client.recv()).error).type == "invalid_request_error"
        assert error.event_id == "mine"
        client.send(update())
        assert json.loads(client.recv())["session"] == created["session"]


def test_the_key_the_origin_and_the_limits_are_checked(tiny):
    def status(server, **details):
        try:
            with socket(server, **details) as client:
                return json.loads(client.recv())["type"]
        except InvalidStatus as refusal:
            return refusal.response.status_code

    key = {"additional_headers": {"Authorization": "Bearer a b"}}
    with running(tiny, api_key="a b", max_sessions=1, max_message_mb=0.01) as server:
        assert status(server) == status(server, subprotocols=["realtime", "openai-insecure-api-key.a"]) == 401
        assert status(server, **key, origin="http://localhost:1") == 403
        with socket(server, subprotocols=["realtime", "openai-insecure-api-key.a%20b"]) as client:
            assert client.subprotocol == "realtime" and status(server, **key) == 429
            client.send(" " * 10_001)
            assert [json.loads(client.recv()) for _ in range(2)][1]["error"]["code"] == "message_too_large"
            with pytest.raises(ConnectionClosed, match="1009"):
                client.recv()
        until(lambda: status(server, **key) == "session.created")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_the_page_captions_a_browsers_microphone(base, tmp_path):
    microphone = write_wav(tmp_path / "microphone.wav", np.append(silence(1), passage()[: 8 * RATE]))
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={microphone}%noloop"]
    with running(base, api_key="a (key)") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET + flags)
        page, faults = browser.new_page(), []
        expect.set_options(timeout=120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"http://127.0.0.1:{server.port}/")
        page.get_by_label("Language").fill("en")
        page.get_by_role("button", name="Start").click()
        page.get_by_label("API key").fill("a (key)")
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".partial")).to_be_visible()
        expect(page.get_by_role("log")).to_contain_text("morning")
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_have_text("Stopped")
        with page.expect_download() as saved:
            page.get_by_role("button", name="Save text").click()
        text = saved.value.path().read_text()
        assert word_key(text) == word_key(page.get_by_role("log").inner_text()) and not faults
    assert "open the window" in text and "the station" in text
