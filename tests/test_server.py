"""`wordclock serve` on loopback, through the official client, with whisper-tiny."""

import gc
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import httpx
import numpy as np
import openai
import pysubs2
import pytest
import uvicorn
from fastapi.testclient import TestClient
from recordings import SENTENCES, ffmpeg, passage
from speech import RATE, silence, write_wav
from waiting import until

import wordclock
from wordclock.cli import main
from wordclock.media.recording import Recording
from wordclock.options import Options, WriterOptions
from wordclock.pipeline import drafting, transcribe_job, transcription
from wordclock.pipeline.base import Route
from wordclock.server import app, gate
from wordclock.server.listening import listen
from wordclock.server.settings import ServerOptions
from wordclock.transcript import spoken_words

ROUTE = "/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def model():
    return wordclock.load_model("tiny", "cpu", batch_size=3)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Four of one sentence each, and `long`, whose four sentences lie in four windows."""
    folder, sentences = tmp_path_factory.mktemp("clips"), passage().reshape(-1, 4 * RATE)
    sounds = {index: sentences[index] for index in range(1, 5)}
    sounds["long"] = np.concatenate([part for one in sentences[1:5] for part in (one, silence(31))])
    return {name: write_wav(folder / f"{name}.wav", sound) for name, sound in sounds.items()}


@pytest.fixture(scope="module")
def alone(model, clips):
    return cache(lambda name: model.transcribe(clips[name]))


@contextmanager
def running(model, **limits):
    settings = ServerOptions(port=0, **limits)
    made = app.create_app(model.scheduler, settings, Options(), WriterOptions())
    server = uvicorn.Server(uvicorn.Config(made, log_level="warning", timeout_graceful_shutdown=5))
    with listen(settings) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with connected(listener.getsockname()[1]) as connection:
                yield connection
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def connected(port, key="any"):
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as http:
        direct = openai.DefaultHttpxClient(trust_env=False)
        url = f"http://127.0.0.1:{port}/v1"
        with openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=direct) as client:

            def transcribe(file, **fields):
                return client.audio.transcriptions.create(file=file, model="whisper-1", **fields)

            yield SimpleNamespace(
                port=port,
                http=http,
                client=client,
                transcribe=transcribe,
                jobs=lambda: http.get("/health").json()["jobs"],
            )


@pytest.fixture(scope="module")
def server(model):
    with running(model) as connection:
        yield connection


@pytest.fixture
def engine(monkeypatch):
    """Holds back the result of each batch until it is let through, and notes its windows by their prompts."""
    state = SimpleNamespace(batches=[], permits=threading.Semaphore(0), jobs=[])
    state.open = lambda: state.permits.release(1000)

    def finish(models, started):
        state.batches.append([window.task.options.initial_prompt for window in started.inputs])
        assert state.permits.acquire(timeout=120)
        return transcription.finish(models, started)

    class Watched(transcribe_job.TranscribeJob):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            until(lambda: not self.source.clips.thread)  # so that batches do not depend on the reader's speed
            state.jobs.append(weakref.ref(self))

    monkeypatch.setattr(
        transcribe_job, "TRANSCRIPTION", Route(transcription.start, finish, transcription.identify)
    )
    monkeypatch.setattr(app, "TranscribeJob", Watched)
    yield state
    state.open()


def plain(text):
    return re.findall(r"\w+", text.lower())


def sent(port, path, share=1.0, **fields):
    """A connection on which a request, or the first part of it, has been sent."""
    request = httpx.Request(
        "POST", f"http://127.0.0.1{ROUTE}", data=fields, files={"file": path.read_bytes()}
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    connection, body = socket.create_connection(("127.0.0.1", port), 60), request.read()
    connection.sendall(f"POST {ROUTE} HTTP/1.1\r\n{head}\r\n".encode() + body[: int(share * len(body))])
    return connection


def test_every_response_format(server, clips, alone):
    text = alone(3)["text"].strip()
    assert plain(text) == plain(SENTENCES[3])
    answer = server.transcribe(clips[3])
    assert (answer.text, answer.usage.seconds) == (text, 4)
    assert server.transcribe(clips[3], response_format="text") == f"{text}\n"
    for kind in "srt", "vtt":
        cues = pysubs2.SSAFile.from_string(server.transcribe(clips[3], response_format=kind))
        assert cues.format == kind and [cue.plaintext for cue in cues] == [text]


def test_word_and_segment_times(server, clips, alone):
    answer = server.transcribe(
        clips[3], response_format="verbose_json", timestamp_granularities=["word", "segment"]
    )
    type(answer).model_validate(answer.to_dict())
    assert (answer.task, answer.language, answer.duration) == ("transcribe", "english", 4.0)
    words, (segment,) = list(spoken_words(alone(3)["segments"])), answer.segments
    assert [(word.word, word.start, word.end) for word in answer.words] == [
        (word["word"].strip(), round(word["start"], 3), round(word["end"], 3)) for word in words
    ]
    assert (segment.start, segment.end) == (answer.words[0].start, answer.words[-1].end)


@pytest.mark.filterwarnings("ignore:deprecated")
def test_translation_and_models(server, clips):
    answer = server.client.audio.translations.create(file=clips[3], model="x", response_format="verbose_json")
    assert (answer.task, answer.language) == ("translate", "english") and "thank" in plain(answer.text)
    assert [notice["kind"] for notice in answer.warnings] == ["translation"]
    assert [model.id for model in server.client.models.list()] == ["openai/whisper-tiny", "whisper-1"]
    assert server.client.models.retrieve("any/name").id == "any/name"


def test_text_streams_before_the_end_is_decoded(server, clips, engine):
    engine.permits.release()
    stream = server.transcribe(clips["long"], stream=True, timestamp_granularities=["word"])
    first = next(stream)
    assert plain(first.delta) == plain(SENTENCES[1]) == [plain(word["word"])[0] for word in first.words]
    engine.open()
    *deltas, done = first, *stream
    assert {event.type for event in deltas} == {"transcript.text.delta"}
    assert (done.type, done.text) == ("transcript.text.done", "".join(event.delta for event in deltas))
    assert plain(done.text) == plain(" ".join(SENTENCES[1:5]))


@pytest.mark.parametrize("brackets", ["", "[]"])
def test_fields_reach_the_job(server, tmp_path, monkeypatch, brackets):
    seen, made = [], app.Input
    monkeypatch.setattr(app, "Input", lambda *given: seen.append(given[2]) or made(*given))
    arrays = {"keywords": ["Zoë", "Ng"], "languages": ["en", "de"], "timestamp_granularities": ["word"]}
    fields = {name + brackets: values for name, values in arrays.items()}
    fields |= {"prompt": "So.", "temperature": "0.4", "language": "", "chunking_strategy": "auto"}
    quiet = write_wav(tmp_path / "quiet.wav", silence(1)).read_bytes()
    answer = server.http.post(ROUTE, data=fields, files={"file": quiet}).json()
    assert (answer["text"], answer["words"]) == ("", [])
    assert seen == [Options(language="en,de", hotwords="Zoë, Ng", initial_prompt="So.", temperature=0.4)]


@pytest.mark.parametrize(
    "given, name",
    [("en-US", "english"), ("auto", "english"), ("nb", "norwegian"), ("jv", "javanese"), ("ger", "german")]
    + [("zh-Hans-CN", "chinese"), ("pt_BR", "portuguese"), ("iw", "hebrew"), ("fil-PH", "tagalog")],
)
def test_locales_and_other_codes_are_accepted(server, tmp_path, given, name):
    quiet = write_wav(tmp_path / "quiet.wav", silence(1))
    assert server.transcribe(quiet, language=given, response_format="verbose_json").language == name


@pytest.mark.parametrize(
    "fields, cause",
    [
        ({"response_format": "docx"}, "response_format must be one of"),
        ({"temperature": "nan"}, "from 0 to 1"),
        ({"temperature": "warm"}, "from 0 to 1"),
        ({"language": "elvish"}, "unknown language"),
        ({"timestamp_granularities[]": "letter"}, "word, segment"),
        ({"stream": "true", "response_format": "srt"}, "cannot be used with srt"),
        ({"prompt": "x" * 20_000}, "size"),
    ],
)
def test_a_bad_field_is_a_400(server, clips, fields, cause):
    answer = server.http.post(ROUTE, data=fields, files={"file": clips[3].read_bytes()})
    assert answer.status_code == 400 and cause in answer.json()["error"]["message"]
    assert answer.json()["error"].keys() == {"message", "type", "param", "code"}


def test_a_body_that_is_no_form_is_a_400(server):
    headers = {"Content-Type": "multipart/form-data; boundary=line"}
    answer = server.http.post(ROUTE, content=b"RIFF and so on", headers=headers)
    assert answer.status_code == 400 and "multipart" in answer.json()["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_bad_audio_is_a_400(server, clips, stream):
    whole = ffmpeg(clips[3].parent, "-i 3.wav -movflags faststart 3.m4a").read_bytes()
    hollow = whole[: whole.index(b"mdat") + 4].ljust(len(whole), b"\0")  # it opens, but gives no sound
    for content in b"", b"words", np.random.default_rng(0).bytes(5000), hollow:
        with pytest.raises(openai.BadRequestError, match="file: ") as raised:
            server.transcribe(("talk.m4a", content), stream=stream)
        assert (raised.value.param, raised.value.code) == ("file", "invalid_audio")


def test_no_name_in_a_request_is_opened(server, clips):
    path = str(clips[3])
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        url = f"http://127.0.0.1:{other.getsockname()[1]}/a.wav"
        for name in path, url:
            lists = f"ffconcat version 1.0\nfile '{name}'\n", f"#EXTM3U\n#EXTINF:4,\n{name}\n#EXT-X-ENDLIST\n"
            uploads = [(None, name), (name, b""), *(("a.m3u8", text.encode()) for text in lists)]
            assert {server.http.post(ROUTE, files={"file": each}).status_code for each in uploads} == {400}
            assert server.http.post(ROUTE, json={"file": name}).status_code == 400
        with pytest.raises(BlockingIOError):
            other.accept()
    assert server.http.get("/docs").json()["error"]["message"] == "Not Found"


def test_short_requests_share_a_batch_and_pass_a_long_one(server, clips, alone, engine):
    with ThreadPoolExecutor() as pool:
        long = pool.submit(server.transcribe, clips["long"], prompt="A")
        until(lambda: engine.batches)
        short = {n: pool.submit(server.transcribe, clips[n], language="en" * (n % 2)) for n in (2, 3)}
        until(lambda: server.jobs() == 3)
        engine.permits.release(2)
        answers = {n: plain(answer.result().text) for n, answer in short.items()}
        assert answers == {n: plain(SENTENCES[n]) for n in short} and not long.done()
        engine.open()
        assert plain(long.result().text) == plain(" ".join(SENTENCES[1:5]))
    assert engine.batches == [["A"] * 3, [None, None], ["A"]]


def test_a_slow_reader_keeps_nobody_waiting(server, clips, monkeypatch):
    resume, blocks = threading.Event(), Recording.blocks

    def slow(self):
        assert self.expected_duration > 2 or resume.wait(120)
        yield from blocks(self)

    monkeypatch.setattr(Recording, "blocks", slow)
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(server.transcribe, write_wav(clips[3].with_name("quiet.wav"), silence(1)))
        until(server.jobs)
        assert plain(server.transcribe(clips[3]).text) == plain(SENTENCES[3]) and not stuck.done()
        resume.set()
        assert stuck.result().text == ""


def test_a_fault_fails_only_its_own_request(server, clips, engine, monkeypatch):
    def faulty(window, request=drafting.request):
        if window.task.options.initial_prompt == "B":
            raise RuntimeError("/a/private/path")
        return request(window)

    monkeypatch.setattr(drafting, "request", faulty)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(server.transcribe, clips[1])
        until(lambda: engine.batches)
        good, bad = (pool.submit(server.transcribe, clips[3], prompt=prompt) for prompt in ("", "B"))
        until(lambda: server.jobs() == 3)
        engine.open()
        assert [plain(each.result().text) for each in (first, good)] == list(map(plain, SENTENCES[1:4:2]))
        assert bad.exception().status_code == 500 and "private" not in str(bad.exception())
    assert set(engine.batches[1]) == {None, "B"}


@pytest.mark.parametrize("stream", ["false", "true"])
def test_hanging_up_frees_the_work(server, clips, engine, stream):
    gc.disable()
    try:
        with sent(server.port, clips["long"], stream=stream):
            until(lambda: engine.batches)
        until(lambda: engine.jobs[0]().error)
        engine.open()
        until(lambda: not server.jobs() and engine.jobs[0]() is None)
    finally:
        gc.enable()
    assert len(engine.batches) == 1


def test_uploads_are_read_in_processes_for_a_gpu(clips, alone, as_for_a_gpu, processes):
    model = wordclock.load_model("tiny", "cpu", batch_size=3)
    bare = ffmpeg(clips[3].parent, "-stream_loop 3 -i long.wav -f matroska -live 1 -c:a flac unknown.mka")
    with running(model, max_audio_minutes=3) as server:
        with pytest.raises(openai.APIStatusError, match="limit of 3 minutes"):
            server.transcribe(bare)
        until(lambda: [process.poll() is None for process in processes] == [False])
        with ThreadPoolExecutor(len(clips)) as clients:
            answers = dict(zip(clips, clients.map(server.transcribe, clips.values()), strict=True))
        assert all(plain(answers[name].text) == plain(alone(name)["text"]) for name in clips)
    assert len(processes) > 1 and all(process.poll() is not None for process in processes)


def test_limits_are_answered_without_waiting(model, clips, engine, monkeypatch):
    bare = ffmpeg(clips[3].parent, "-i long.wav -t 20 -f matroska -live 1 -c:a flac bare.mka")  # no length
    low = ffmpeg(clips[3].parent, "-i long.wav -t 20 -ar 8000 -c:a pcm_u8 low.wav")
    with running(model, max_upload_mb=0.5, max_audio_minutes=0.2, max_requests=1) as server:
        with sent(server.port, clips["long"], share=0) as connection:
            assert b" 413 " in connection.recv(100)
        request = httpx.Request("POST", "/", files={"file": clips["long"].read_bytes()})
        kind = {"content-type": request.headers["content-type"]}
        answers = [server.http.post(ROUTE, content=iter([request.read()]), headers=kind)]
        answers += [server.http.post(ROUTE, files={"file": path.read_bytes()}) for path in (low, bare)]
        assert [(answer.status_code, answer.json()["error"]["code"]) for answer in answers] == [
            (413, "upload_too_large"),
            (413, "audio_too_long"),
            (413, "audio_too_long"),
        ]
        monkeypatch.setattr(gate, "LONGEST_STALL", 0.2)
        with sent(server.port, clips[3], share=0.5) as connection:
            assert b" 408 " in connection.recv(100)
        monkeypatch.setattr(gate, "LONGEST_STALL", 60)
        with sent(server.port, clips[3]) as connection:
            until(lambda: engine.batches)
            with pytest.raises(openai.RateLimitError) as raised:
                server.transcribe(clips[3])
            assert raised.value.response.headers["retry-after"] == "1"
            engine.open()
            assert b" 200 " in connection.recv(100)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(host, capsys, monkeypatch):
    monkeypatch.setenv("WORDCLOCK_API_KEY", "")
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    assert main(["serve", "--host", host]) == 2
    assert "needs an API key" in capsys.readouterr().err


def test_the_key_guards_all_but_health(model):
    settings = ServerOptions(host="0.0.0.0", api_key="sesame")
    with TestClient(app.create_app(model.scheduler, settings, Options(), WriterOptions())) as client:
        for given in "", "Bearer", "Bearer sesam", "Basic sesame", "Bearer sésame":
            headers = {"Authorization": given.encode()}
            assert client.post(ROUTE, headers=headers).json()["error"]["code"] == "invalid_api_key"
            assert client.get("/v1/models", headers=headers).status_code == 401
        assert client.get("/v1/models", headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert client.get("/health").json() == {"status": "ok", "jobs": 0}


def test_a_port_in_use_is_one_line(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--port", str(taken.getsockname()[1])]) == 1
    assert re.fullmatch(r"error: cannot listen on 127.0.0.1, port \d+: .* in use\n", capsys.readouterr().err)


def test_the_command_serves_until_it_is_interrupted(clips):
    command = [sys.executable, "-m", "wordclock", "serve", "--model", "tiny", "--port", "0", "--threads", "1"]
    environment = os.environ | {"WORDCLOCK_API_KEY": "sesame"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            port = int(next(filter(None, map(re.compile(r".*127.0.0.1:(\d+)").match, process.stderr)))[1])
            assert process.stderr.readline() == f"live captions are at http://127.0.0.1:{port}/\n"
            with connected(port, "sesame") as server:
                assert plain(server.transcribe(clips[3]).text) == plain(SENTENCES[3])
                assert server.http.get("/v1/models").status_code == 401
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (130, "interrupted\n")
        finally:
            process.kill()
