"""The WebSocket at /v1/realtime, and the captions page that uses it."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib.resources import files

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import Response

from wordclock.options import Options
from wordclock.pipeline.scheduler import Scheduler
from wordclock.server.api_errors import ApiError
from wordclock.server.gate import LONGEST_STALL, PAGE_FILES
from wordclock.server.realtime_items import Event, new_id
from wordclock.server.realtime_session import RealtimeSession, error_event
from wordclock.server.settings import ServerOptions

LONGEST_IDLE = 600.0  # seconds in which nothing happens, before a session loses its place
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
PAGE_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
CLOSE_CODES = {"session_expired": 1001, "message_too_large": 1009}


def add_realtime(app: FastAPI, scheduler: Scheduler, limits: ServerOptions, defaults: Options) -> None:
    defaults = replace(defaults, verbatim=False, phones=False)  # they are for whole recordings

    async def realtime(socket: WebSocket) -> None:
        await socket.accept("realtime" if "realtime" in socket.scope.get("subprotocols", ()) else None)
        news = asyncio.Event()
        on_update = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        session = RealtimeSession(scheduler, defaults, limits.max_backlog_seconds, on_update)
        with closing(session), suppress(WebSocketDisconnect, TimeoutError):
            try:
                await _converse(socket, session, news, limits)
            except ApiError as error:
                await _send(socket, [error_event(error)])
                await socket.close(CLOSE_CODES[error.code])

    app.websocket("/v1/realtime")(realtime)
    for path in PAGE_FILES:
        app.get(path)(_page_file)


def _page_file(request: Request) -> Response:
    name = PAGE_FILES[request.scope["path"]]
    content, kind = files("wordclock").joinpath("web", name).read_bytes(), name.rpartition(".")[2]
    return Response(content, 200, {"Content-Security-Policy": PAGE_POLICY}, MEDIA_TYPES[kind])


async def _converse(
    socket: WebSocket, session: RealtimeSession, news: asyncio.Event, limits: ServerOptions
) -> None:
    """Read and send in one loop, so that a client that does not read is not read either."""
    await _send(socket, [session.described("session.created")])
    reading = None
    try:
        while True:
            news.clear()
            await _send(socket, session.news())
            if session.has_room and not reading:
                reading = asyncio.create_task(_receive(socket, limits))
                reading.add_done_callback(lambda _: news.set())
            await _wait_for(news, reading)
            if reading and reading.done():
                message, reading = reading.result(), None
                await _send(socket, session.handle(message))
    finally:
        if reading and not reading.cancel():
            reading.exception()  # or asyncio would log it


async def _wait_for(news: asyncio.Event, reading: asyncio.Task | None) -> None:
    try:
        async with asyncio.timeout(LONGEST_IDLE):
            if not (reading and reading.done()):
                await news.wait()
    except TimeoutError:
        raise ApiError(408, "session_expired", f"no audio has come for {LONGEST_IDLE:g} s") from None


async def _receive(socket: WebSocket, limits: ServerOptions) -> str | bytes:
    received = await socket.receive()
    if received["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    message = received.get("text") or received.get("bytes") or ""
    if len(message) > limits.max_message_mb * 1e6:
        cause = f"the message is larger than this server's limit of {limits.max_message_mb:g} MB"
        raise ApiError(413, "message_too_large", cause)
    return message


async def _send(socket: WebSocket, events: Iterable[Event]) -> None:
    for event in events:
        async with asyncio.timeout(LONGEST_STALL):
            await socket.send_text(json.dumps({"event_id": new_id("event"), **event}))
