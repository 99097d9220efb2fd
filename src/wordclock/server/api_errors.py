"""Errors as the OpenAI API words them. Its client retries 408, 429 and 5xx, and nothing else that we send."""

from typing import Any

from fastapi.responses import JSONResponse
from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException

from wordclock.errors import CancelledError, InputError, TooLongError, UsageError, WordclockError
from wordclock.terminal import log

TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error", 503: "server_error"}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1", "Connection": "close"},
}


class ApiError(WordclockError):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    def body(self) -> dict[str, Any]:
        kind = TYPES.get(self.status, "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, HEADERS.get(self.status))


def api_error(error: Exception) -> ApiError:
    """Return the error to send to the client. The cause of an internal error goes only to the log.

    It is always a new object: a traceback would keep the upload until the next garbage collection.
    """
    if isinstance(error, ApiError):
        return ApiError(error.status, error.code, str(error), error.param)
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, "invalid_request", error.detail)
    if isinstance(error, FormParserError):  # only the newest versions of Starlette catch it
        return ApiError(400, "invalid_request", "Invalid multipart data.")
    if isinstance(error, TooLongError):
        return ApiError(413, "audio_too_long", str(error), "file")
    if isinstance(error, CancelledError):
        return ApiError(499, "client_closed_request", "the client hung up")
    if isinstance(error, InputError):
        return ApiError(400, "invalid_audio", str(error), "file")
    if isinstance(error, UsageError):
        return ApiError(400, "invalid_value", str(error))
    log.error("a request failed: %r", error, exc_info=error)
    return ApiError(500, "internal_error", "the server failed on this request")
