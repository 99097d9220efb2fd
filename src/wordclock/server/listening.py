"""The socket, and uvicorn on it."""

import gc
import os
import socket

import uvicorn
from fastapi import FastAPI

from wordclock.errors import WordclockError
from wordclock.server.settings import ServerOptions
from wordclock.terminal import log

GRACE_SECONDS = 30  # for requests in progress, once the server is told to stop


class OrderlyServer(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End the app in order even after a second Ctrl-C, where uvicorn would leave it to a traceback."""
        await super().shutdown(sockets)
        if self.force_exit:
            for request in self.server_state.tasks:
                request.cancel()
            await self.lifespan.shutdown()


def listen(settings: ServerOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise WordclockError(f"cannot listen on {settings.host}, port {settings.port}: {cause}") from error


def serve(app: FastAPI, listener: socket.socket, limits: ServerOptions) -> None:
    """Answer requests until the process is interrupted."""
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("serving at %s/v1", address)
    log.info("live captions are at %s/", address)
    # So that a small event or a header is sent at once; accepted connections inherit it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    gc.freeze()  # what is loaded stays, and need not be looked through at each collection
    config = uvicorn.Config(
        app,
        log_level="warning",
        timeout_graceful_shutdown=GRACE_SECONDS,
        ws_max_size=round(2e6 * limits.max_message_mb),  # one that is a little too large still gets its error
        ws_max_queue=2,
        ws_per_message_deflate=False,  # sound hardly shrinks
    )
    OrderlyServer(config).run([listener])
