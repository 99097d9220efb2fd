"""What surrounds every request: the key, the allowed origins, the limits, and an answer at shutdown."""

import asyncio
import re
import secrets
from contextlib import suppress
from time import monotonic
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wordclock.server.answers import event
from wordclock.server.api_errors import ApiError
from wordclock.server.settings import ServerOptions, is_loopback

LONGEST_STALL = 30.0  # seconds by which an upload may fall behind, or a client may leave an answer unread
LEAST_RATE = 10_000  # bytes a second: a fifth of a slow mobile link, and a third of live 16 kHz PCM
LAST_ANSWERS = 5.0  # seconds in which the requests that a shutdown cancels can send their errors
# The captions page holds nothing private, and a browser cannot send a key for it.
PAGE_FILES = {"/": "captions.html"} | {
    f"/{name}": name for name in ("captions.css", "captions.js", "microphone.js")
}
KEY_PROTOCOL = "openai-insecure-api-key."  # a browser's WebSocket can send a key only as a subprotocol


def guarded(app: ASGIApp, limits: ServerOptions) -> ASGIApp:
    """Put the gate around an app. CORS goes outside it: a preflight has no key, and pages must see errors."""
    if not limits.origins:
        return Gate(app, limits)
    exposed = "Wordclock-Warnings", "Retry-After"
    return CORSMiddleware(Gate(app, limits), limits.origins, ("GET", "POST"), ["*"], expose_headers=exposed)


class Gate:
    def __init__(self, app: ASGIApp, limits: ServerOptions) -> None:
        self.app, self.limits = app, limits
        self.in_progress: dict[asyncio.Future[None], str] = {}  # with its scope's type; it is done as it ends

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":  # the server's own start and end, which no client can send
            return await self.app(scope, self.after_requests(receive), send)
        takes_a_place = scope["type"] != "http" or scope["method"] == "POST"
        try:
            self.check(scope, takes_a_place)
        except ApiError as error:
            return await refuse(error, scope, receive, send)
        place = asyncio.get_running_loop().create_future()
        if takes_a_place:
            self.in_progress[place] = scope["type"]
        try:
            await (self.answer if scope["type"] == "http" else self.app)(scope, receive, send)
        finally:
            self.in_progress.pop(place, None)
            place.set_result(None)

    def check(self, scope: Scope, takes_a_place: bool) -> None:
        headers = Headers(scope=scope)
        if scope["type"] != "http" or scope["path"] not in ("/health", *PAGE_FILES):
            self.check_key(headers.get("authorization") or key_in_protocols(scope))
        if scope["type"] != "http" and "origin" in headers:
            self.check_origin(headers["origin"], headers.get("host", ""))
        if takes_a_place:
            self.check_size(int(headers.get("content-length", 0)))
            self.check_room(scope["type"])

    def check_key(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        key = (self.limits.api_key or "").encode()
        if key and not (scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), key)):
            raise ApiError(401, "invalid_api_key", "send this server's key as 'Authorization: Bearer KEY'")

    def check_origin(self, origin: str, host: str) -> None:
        """Refuse another site's page, since browsers let any page open a WebSocket."""
        # Any site can point a name of its own at this machine, so without a key only loopback's names count.
        is_own = origin.partition("://")[2] == host and (self.limits.api_key or is_loopback(host_name(host)))
        if not is_own and not {origin, "*"} & set(self.limits.origins):
            raise ApiError(403, "origin_not_allowed", "this page's origin is not named by --allow_origin")

    def check_size(self, size: int) -> None:
        if size > self.limits.max_upload_mb * 1e6:
            message = f"the upload is larger than this server's limit of {self.limits.max_upload_mb:g} MB"
            raise ApiError(413, "upload_too_large", message, "file")

    def check_room(self, kind: str) -> None:
        limits = self.limits
        limit, name = (
            (limits.max_requests, "requests") if kind == "http" else (limits.max_sessions, "sessions")
        )
        if list(self.in_progress.values()).count(kind) >= limit:
            message = f"this server is at its limit of {limit} {name}; try again shortly"
            raise ApiError(429, "too_many_requests", message)

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Run an HTTP request. It is dropped if its client stops reading, and gets an error at shutdown."""
        last_sent: Message | None = None

        async def timed_send(message: Message) -> None:
            nonlocal last_sent
            deadline.reschedule(asyncio.get_running_loop().time() + LONGEST_STALL)
            await send(message)
            deadline.reschedule(None)
            last_sent = message

        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as deadline:
                    await self.app(scope, self.limited(receive), timed_send)
        except asyncio.CancelledError:  # by uvicorn, once the grace period is over
            error = ApiError(503, "shutting_down", "the server is shutting down; try again shortly")
            if last_sent is None:
                await refuse(error, scope, receive, send)
            elif last_sent.get("more_body"):  # only a stream of events comes in pieces
                body = event({"type": "error"} | error.body()).encode()
                await send({"type": "http.response.body", "body": body})

    def limited(self, receive: Receive) -> Receive:
        """Wrap `receive` to enforce the limits as the body arrives: a chunked one states no size."""
        size, uploading, patience = 0, True, LONGEST_STALL

        async def message() -> Message:
            nonlocal size, uploading, patience
            began = monotonic()
            try:
                async with asyncio.timeout(patience if uploading else None):
                    received = await receive()
            except TimeoutError:
                cause = f"the upload stopped, or came slower than {LEAST_RATE / 1000:g} kB a second"
                raise ApiError(408, "upload_stalled", cause, "file") from None
            count, uploading = len(received.get("body", b"")), received.get("more_body", False)
            # Bytes buy time, but a fast start cannot pay for a long drip.
            patience = min(patience - (monotonic() - began) + count / LEAST_RATE, LONGEST_STALL)
            size += count
            self.check_size(size)
            return received

        return message

    def after_requests(self, receive: Receive) -> Receive:
        """Wrap the lifespan's `receive`, so that the process does not end before its last errors are sent."""

        async def message() -> Message:
            received = await receive()
            if self.in_progress:
                await asyncio.wait(self.in_progress, timeout=LAST_ANSWERS)
            return received

        return message


def key_in_protocols(scope: Scope) -> str:
    """Return the key that a browser has sent, as an Authorization header would have it."""
    keys = [each for each in scope.get("subprotocols", ()) if each.startswith(KEY_PROTOCOL)]
    return f"Bearer {unquote(keys[0].removeprefix(KEY_PROTOCOL), 'latin-1')}" if keys else ""


def host_name(host: str) -> str:
    return re.sub(r":\d+$", "", host).strip("[]")


async def refuse(error: ApiError, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http" or "websocket.http.response" in scope.get("extensions", {}):
        await error.response()(scope, receive, send)
    else:
        await send({"type": "websocket.close", "code": 1008, "reason": str(error)})
