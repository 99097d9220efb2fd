"""The editor's HTTP server. It listens on loopback, and answers only its own page at a secret address."""

import json
import mimetypes
import re
import secrets
import socketserver
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from wordclock.errors import WordclockError
from wordclock.web.editor.app import EditorApp
from wordclock.web.editor.record import EditorRecord
from wordclock.web.editor.sound import CHUNK

HOST = "127.0.0.1"
LARGEST_REQUEST = 50 << 20  # bytes; three hours of text are 0.2 MB
PEAK_SECONDS = 20  # of waveform in one answer, as in waveform.js
PRIVATE = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def address_in(record: EditorRecord) -> str:
    return f"http://{HOST}:{record.facts.get('port')}/{record.facts.get('key')}/"


class EditorServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would let another program share the port

    def __init__(self, app: EditorApp, record: EditorRecord, port: int | None = None) -> None:
        """Listen at the transcript's last address, if that is free and no other port is asked for."""
        last = record.facts.get("port", 0)
        try:
            super().__init__((HOST, last if port is None else port), _Handler)
        except OSError as error:
            if port is not None:
                raise WordclockError(f"cannot listen on port {port}: {error.strerror}") from error
            super().__init__((HOST, 0), _Handler)
        self.app, self.port = app, self.server_address[1]
        self.key = record.facts["key"] if self.port == last else secrets.token_urlsafe(16)
        record.note(port=self.port, key=self.key)


class _Handler(BaseHTTPRequestHandler):
    server: EditorServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # a player hangs up at every jump
            super().handle()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _name(self) -> str | None:
        """Return what is asked for, or refuse a request that another site's page may have sent."""
        host = self.headers.get("Host")
        key, slash, name = self.path[1:].partition("/")
        if (
            host in (f"{HOST}:{self.server.port}", f"localhost:{self.server.port}")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(key.encode(), self.server.key.encode())
            and slash
        ):
            return name
        self._refuse(HTTPStatus.FORBIDDEN, "Open the address that wordclock edit printed.")
        return None

    def do_GET(self) -> None:
        if (name := self._name()) is None:
            return
        app = self.server.app
        if not name:
            self._send_whole(app.page().encode(errors="replace"), "text/html; charset=utf-8")
        elif name == "recording" and app.recording and app.recording.is_file():
            kind = mimetypes.guess_type(app.recording)[0] or ""
            kind = kind if kind.startswith(("audio/", "video/")) else "application/octet-stream"
            self._send_range(partial(_file_bytes, app.recording), app.recording.stat().st_size, kind)
        elif name == "sound.wav" and app.sound:
            self._send_range(app.sound.wav, app.sound.wav_size, "audio/wav")
        elif (match := re.fullmatch(r"peaks/([0-9]{1,6})", name)) and app.sound:
            start = int(match[1]) * PEAK_SECONDS
            self._send_whole(app.sound.peaks(start, start + PEAK_SECONDS), "application/octet-stream")
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such thing here.")

    def do_POST(self) -> None:
        if (name := self._name()) is None:
            return
        try:
            size = int(self.headers.get("Content-Length", ""))
            if not 0 <= size <= LARGEST_REQUEST or self.headers.get("Content-Type") != "application/json":
                raise ValueError(f"it must be JSON of at most {LARGEST_REQUEST >> 20} MB")
            answer = self.server.app.answer(name, json.loads(self.rfile.read(size)))
        except WordclockError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self._refuse(HTTPStatus.BAD_REQUEST, f"The request makes no sense: {error!r}")
        else:
            self._send_whole(json.dumps(answer).encode(), "application/json")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        body = message.encode(errors="replace")
        self._send(
            status, [body], len(body), {"Content-Type": "text/plain; charset=utf-8", "Connection": "close"}
        )

    def _send_whole(self, body: bytes, kind: str) -> None:
        self._send(HTTPStatus.OK, [body], len(body), {"Content-Type": kind})

    def _send_range(self, read: Callable[[int, int], Iterator[bytes]], size: int, kind: str) -> None:
        headers = {"Content-Type": kind, "Accept-Ranges": "bytes"}
        if not (match := re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{0,18})", self.headers.get("Range", ""))):
            return self._send(HTTPStatus.OK, read(0, size), size, headers)
        first, stop = int(match[1]), min(int(match[2] or size) + 1, size)
        if first >= stop:
            return self._send(
                HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, [], 0, {"Content-Range": f"bytes */{size}"}
            )
        headers["Content-Range"] = f"bytes {first}-{stop - 1}/{size}"
        self._send(HTTPStatus.PARTIAL_CONTENT, read(first, stop), stop - first, headers)

    def _send(self, status: HTTPStatus, body: Iterable[bytes], size: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**PRIVATE, **headers, "Content-Length": str(size)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(body)


def _file_bytes(path: Path, first: int, stop: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(first)
        for place in range(first, stop, CHUNK):
            yield file.read(min(CHUNK, stop - place))
