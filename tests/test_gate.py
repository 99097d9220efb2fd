"""What surrounds a request, around a small app that needs no model."""

import asyncio
import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
import uvicorn
from fastapi import FastAPI, Request, WebSocket
from fastapi.responses import StreamingResponse
from fastapi.testclient import TestClient
from starlette.testclient import WebSocketDenialResponse
from waiting import until

from wordclock.cli.serve import build_parser
from wordclock.errors import UsageError
from wordclock.server import gate
from wordclock.server.api_errors import ApiError
from wordclock.server.listening import OrderlyServer, listen
from wordclock.server.settings import ServerOptions

PAGE, KEY = "http://localhost:5173", {"Authorization": "Bearer sesame"}


def small_app(settings):
    app = FastAPI()
    app.add_middleware(gate.guarded, limits=settings)
    app.state.started = []

    @app.post("/{action}")
    async def act(action: str, request: Request):
        app.state.started.append(action)
        try:
            size = len(await request.body())
        except ApiError as error:
            return error.response()
        await asyncio.sleep(60 * (action == "work"))
        return StreamingResponse(events(action)) if action in ("stream", "flood") else size

    async def events(action):
        while True:
            yield "data: first\n\n" * (1 if action == "stream" else 100_000)
            await asyncio.sleep(60 * (action == "stream"))

    @app.websocket("/{path}")
    async def greet(websocket: WebSocket):
        await websocket.accept()
        await websocket.send_text("hello")
        await websocket.close()

    return app


@contextmanager
def running(**limits):
    settings = ServerOptions(port=0, **limits)
    app = small_app(settings)
    server = OrderlyServer(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=0.2))
    with listen(settings) as listener:
        address, thread = listener.getsockname(), threading.Thread(target=server.run, args=([listener],))
        thread.start()

        def post(action, size=0, first=b""):
            connection = socket.create_connection(address, 20)
            head = f"POST /{action} HTTP/1.1\r\nHost: x\r\nContent-Length: {size}\r\n\r\n"
            connection.sendall(head.encode() + first)
            return connection

        def stop(at_once=False):
            server.force_exit, server.should_exit = at_once, True
            thread.join()

        try:
            yield SimpleNamespace(post=post, stop=stop, started=app.state.started)
        finally:
            stop()


def status(connection):
    with connection:
        return int(connection.recv(1000).split()[1])


@pytest.mark.parametrize(("first", "step", "expected"), [(0, 1, 408), (500_000, 100, 408), (0, 3000, 200)])
def test_an_upload_must_keep_up_a_least_rate(monkeypatch, first, step, expected):
    monkeypatch.setattr(gate, "LONGEST_STALL", 0.6)
    with running(max_requests=1) as server:
        connection = server.post("count", first + 20 * step, bytes(first))
        with suppress(ConnectionError):
            for _ in range(20):
                time.sleep(0.05)
                connection.sendall(bytes(step))
        assert (status(connection), status(server.post("count"))) == (expected, 200)


def test_a_client_that_does_not_read_loses_its_place(monkeypatch):
    monkeypatch.setattr(gate, "LONGEST_STALL", 0.2)
    with running(max_requests=1) as server, server.post("flood"):
        until(lambda: server.started)
        until(lambda: status(server.post("count")) == 200)


@pytest.mark.parametrize("at_once", [False, True])
def test_requests_past_the_grace_period_get_the_json_error(caplog, at_once):
    with running() as server:
        connections = [server.post("count", 100, b"x"), server.post("work"), server.post("stream")]
        until(lambda: len(server.started) == 3)
        server.stop(at_once)
    *plain, stream = [connection.makefile().read() for connection in connections]
    for connection in connections:
        connection.close()
    for answer in plain:
        error = json.loads(answer.partition("\n\n")[2])["error"]
        assert " 503 " in answer and (error["code"], error["type"]) == ("shutting_down", "server_error")
    assert stream.index("data: first") < stream.index('"shutting_down"') and stream.endswith("\n0\n\n")
    assert "Traceback" not in caplog.text


def preflight(client, origin):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-any"}
    return client.options("/count", headers={"Origin": origin} | asked)


def test_only_named_origins_may_call_from_a_browser():
    flags = ["--allow-origin", "HTTP://localhost:5173/", "--allow_origin", "app://notes,https://b.test:443"]
    settings = ServerOptions.pick(vars(build_parser().parse([*flags, "--api_key", "sesame"])))
    client, allowed = TestClient(small_app(settings)), "access-control-allow-origin"
    for origin in PAGE, "app://notes", "https://b.test":
        answer = preflight(client, origin)
        assert (answer.status_code, answer.headers[allowed]) == (200, origin)
    for headers, expected in (KEY, 200), ({}, 401):
        answer = client.post("/count", headers={"Origin": PAGE} | headers)
        assert (answer.status_code, answer.headers[allowed]) == (expected, PAGE)
    assert allowed not in preflight(client, "http://localhost:5174").headers
    assert allowed not in preflight(TestClient(small_app(ServerOptions())), PAGE).headers


@pytest.mark.parametrize("origin", ["localhost:5173", "http://a.test/page", "http://*.a.test"])
def test_what_is_no_origin_is_refused(origin):
    with pytest.raises(UsageError, match="allow_origin must be"):
        ServerOptions(allow_origin=origin)


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/live", {}, 401),
        ("/health", {}, 401),
        ("/live", KEY | {"Origin": "http://other.test"}, 403),
        ("/live", KEY, "hello"),
        ("/live", KEY | {"Origin": PAGE}, "hello"),
        ("/live", KEY | {"Origin": "http://testserver"}, "hello"),
    ],
)
def test_a_websocket_needs_the_key_and_an_allowed_origin(path, headers, expected):
    client = TestClient(small_app(ServerOptions(api_key="sesame", allow_origin=PAGE)))
    try:
        with client.websocket_connect(path, headers=dict(headers)) as websocket:
            answer = websocket.receive_text()
    except WebSocketDenialResponse as denial:
        answer = denial.status_code
    assert answer == expected
