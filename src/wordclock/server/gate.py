"""What is checked before an upload is read: the key, its size, and whether there is room for it."""

import asyncio
import secrets

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wordclock.server.api_errors import ApiError
from wordclock.server.settings import ServerOptions

LONGEST_STALL = 30.0  # seconds in which an upload brings no byte, before it loses its place


class Gate:
    def __init__(self, app: ASGIApp, limits: ServerOptions) -> None:
        self.app, self.limits, self.in_progress = app, limits, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, is_upload = Headers(scope=scope), scope["method"] == "POST"
        try:
            if scope["path"] != "/health":
                self.check_key(headers.get("authorization", ""))
            if is_upload:
                self.check_size(int(headers.get("content-length", 0)))
                self.check_room()
        except ApiError as refused:
            return await refused.response()(scope, receive, send)
        self.in_progress += is_upload
        try:
            await self.app(scope, self.limited(receive), send)
        finally:
            self.in_progress -= is_upload

    def check_key(self, authorization: str) -> None:
        scheme, _, given = authorization.partition(" ")
        key = (self.limits.api_key or "").encode()
        if key and not (scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), key)):
            raise ApiError(401, "invalid_api_key", "send this server's key as 'Authorization: Bearer KEY'")

    def check_size(self, size: int) -> None:
        if size > self.limits.max_upload_mb * 1e6:
            message = f"the upload is larger than this server's limit of {self.limits.max_upload_mb:g} MB"
            raise ApiError(413, "upload_too_large", message, "file")

    def check_room(self) -> None:
        if self.in_progress >= self.limits.max_requests:
            message = f"this server is at its limit of {self.limits.max_requests} requests; try again shortly"
            raise ApiError(429, "too_many_requests", message)

    def limited(self, receive: Receive) -> Receive:
        """Wrap `receive` to enforce the limits as the body arrives: a chunked one states no size."""
        size, uploading = 0, True

        async def message() -> Message:
            nonlocal size, uploading
            try:
                async with asyncio.timeout(LONGEST_STALL if uploading else None):
                    received = await receive()
            except TimeoutError:
                raise ApiError(408, "upload_stalled", "the upload stopped before its end", "file") from None
            size, uploading = size + len(received.get("body", b"")), received.get("more_body", False)
            self.check_size(size)
            return received

        return message
