"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wordclock.asr.language_choice import allowed_languages
from wordclock.asr.whisper.model import Whisper
from wordclock.backends import readers_for
from wordclock.errors import WordclockError
from wordclock.media.reader_processes import Readers
from wordclock.options import Options, WriterOptions
from wordclock.server.answers import answer, delta_event, event, last_events
from wordclock.server.api_errors import ApiError, api_error
from wordclock.server.form import LONGEST_FIELD, MOST_FIELDS, ApiRequest, Task, read_request, uploaded
from wordclock.server.gate import Gate
from wordclock.server.job import ServedJob
from wordclock.server.scheduler import Scheduler
from wordclock.server.settings import ServerOptions
from wordclock.server.upload import Upload
from wordclock.transcript import Transcript
from wordclock.utils import log_warnings


def create_app(whisper: Whisper, limits: ServerOptions, defaults: Options, layout: WriterOptions) -> FastAPI:
    allowed_languages(whisper, defaults)
    service = Service(whisper, limits, defaults, layout)
    # Without the pages that document the API, which load their scripts from another site.
    app = FastAPI(title="wordclock", lifespan=service.running, openapi_url=None)
    app.add_middleware(Gate, limits=limits)
    app.add_exception_handler(HTTPException, _refused)
    app.post("/v1/audio/transcriptions")(service.transcriptions)
    app.post("/v1/audio/translations")(service.translations)
    app.get("/v1/models")(service.models)
    app.get("/v1/models/{name:path}")(service.model)
    app.get("/health")(service.health)
    return app


async def _refused(request: Request, error: Exception) -> Response:
    return api_error(error).response()


class Service:
    def __init__(
        self, whisper: Whisper, limits: ServerOptions, defaults: Options, layout: WriterOptions
    ) -> None:
        self.whisper, self.limits, self.defaults, self.layout = whisper, limits, defaults, layout
        self.scheduler = Scheduler(whisper)
        self.readers = (
            Readers(readers_for(whisper.backend.device)) if readers_for(whisper.backend.device) > 1 else None
        )
        self._watchers: set[asyncio.Task[None]] = set()  # the event loop holds tasks only weakly

    @asynccontextmanager
    async def running(self, app: FastAPI) -> AsyncIterator[None]:
        scheduling = asyncio.create_task(self.scheduler.run())
        yield
        scheduling.cancel()
        with suppress(asyncio.CancelledError):
            await scheduling
        if self.readers:
            self.readers.close()

    async def health(self) -> dict[str, Any]:
        return {"status": "ok", "jobs": len(self.scheduler.jobs)}

    async def models(self) -> dict[str, Any]:
        names = self.whisper.checkpoint.name, "whisper-1"
        return {"object": "list", "data": [await self.model(name) for name in names]}

    async def model(self, name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": 0, "owned_by": "wordclock"}

    async def transcriptions(self, request: Request) -> Response:
        return await self._respond(request, "transcribe")

    async def translations(self, request: Request) -> Response:
        return await self._respond(request, "translate")

    async def _respond(self, request: Request, task: Task) -> Response:
        try:
            job, wanted = await self._admit(request, task)
            # Even a stream waits for its first words, so that audio which gives none but an error is a 400.
            while not (job.done or (wanted.stream and job.segments)):
                await _news(job)
            if wanted.stream and not job.error:
                headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
                return StreamingResponse(_events(job, wanted), 200, headers, "text/event-stream")
            return await run_in_threadpool(answer, _result(job), wanted, self.layout)
        except ClientDisconnect:
            return _hung_up().response()
        except Exception as error:
            return api_error(error).response()

    async def _admit(self, request: Request, task: Task) -> tuple[ServedJob, ApiRequest]:
        async with request.form(max_files=1, max_fields=MOST_FIELDS, max_part_size=LONGEST_FIELD) as form:
            wanted = read_request(form, task, self.defaults)
            job = await run_in_threadpool(self._job, uploaded(form), wanted.options)
        self.scheduler.add(job)
        watcher = asyncio.create_task(self._watch(request, job))
        self._watchers.add(watcher)
        watcher.add_done_callback(self._watchers.discard)
        return job, wanted

    def _job(self, file: IO[bytes], options: Options) -> ServedJob:
        return ServedJob(self.whisper, Upload(file, self.limits.max_audio_minutes, self.readers), options)

    async def _watch(self, request: Request, job: ServedJob) -> None:
        """The end of an answer is reported as a disconnection too, so this always ends."""
        while (await request.receive())["type"] != "http.disconnect":
            pass
        job.error = job.error or _hung_up()
        self.scheduler.abandon(job)


def _hung_up() -> ApiError:
    return ApiError(499, "client_closed_request", "the client hung up")


async def _news(job: ServedJob) -> None:
    await job.news.wait()
    job.news.clear()


def _result(job: ServedJob) -> Transcript:
    result = job.transcript()
    log_warnings("an upload", result["warnings"])
    return result


async def _events(job: ServedJob, wanted: ApiRequest) -> AsyncIterator[str]:
    sent = 0
    while True:
        done = job.done  # read first: the engine's thread may add segments and finish at any moment
        for segment in job.segments[sent:]:
            sent += 1
            yield delta_event(segment, wanted)
        if done:
            break
        await _news(job)
    try:
        yield last_events(_result(job))
    except WordclockError as error:
        yield event({"type": "error"} | api_error(error).body())
