"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from math import inf
from typing import Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wordclock.asr.language_choice import allowed_languages
from wordclock.errors import CancelledError
from wordclock.media.mel import WINDOW_SECONDS
from wordclock.media.recording import Recording
from wordclock.media.source import Source, Spooled
from wordclock.options import Options, WriterOptions
from wordclock.pipeline.result import result_of
from wordclock.pipeline.scheduler import Scheduler
from wordclock.pipeline.transcribe_job import Input, TranscribeJob
from wordclock.server.answers import answer, delta_event, event, last_events
from wordclock.server.api_errors import ApiError, api_error
from wordclock.server.engine_thread import running_batches
from wordclock.server.form import ApiRequest, Task, parsed_form, read_request, take_upload
from wordclock.server.gate import guarded
from wordclock.server.heap import return_free_memory
from wordclock.server.known_speakers import known_voices
from wordclock.server.realtime import add_realtime
from wordclock.server.settings import ServerOptions
from wordclock.terminal import log_warnings
from wordclock.transcript import Transcript

# Freed memory goes back to the system after either of these.
IDLE_SECONDS, ENDED_JOBS = 0.5, 64


def create_app(
    scheduler: Scheduler, limits: ServerOptions, defaults: Options, layout: WriterOptions
) -> FastAPI:
    allowed_languages(scheduler.models.recognizer, defaults)
    scheduler.models.recognizer.check_options(defaults)
    service = Service(scheduler, limits, defaults, layout)
    # Without the pages that document the API, which load their scripts from another site.
    app = FastAPI(title="wordclock", lifespan=service.running, openapi_url=None)
    app.add_middleware(guarded, limits=limits)
    app.add_exception_handler(HTTPException, _refused)
    app.post("/v1/audio/transcriptions")(service.transcriptions)
    app.post("/v1/audio/translations")(service.translations)
    app.get("/v1/models")(service.models)
    app.get("/v1/models/{name:path}")(service.model)
    app.get("/health")(service.health)
    add_realtime(app, scheduler, limits, defaults)
    return app


async def _refused(request: Request, error: Exception) -> Response:
    return api_error(error).response()


class Service:
    def __init__(
        self, scheduler: Scheduler, limits: ServerOptions, defaults: Options, layout: WriterOptions
    ) -> None:
        self.scheduler, self.limits, self.defaults, self.layout = scheduler, limits, defaults, layout
        self.recognizer = scheduler.models.recognizer
        self._watchers: dict[asyncio.Task[None], TranscribeJob] = {}  # the event loop holds tasks only weakly
        self._tidying: asyncio.TimerHandle | None = None
        self._ended = 0

    @asynccontextmanager
    async def running(self, app: FastAPI) -> AsyncIterator[None]:
        with running_batches(self.scheduler):
            yield
            self.scheduler.cancel(self._watchers.values())

    async def health(self) -> dict[str, Any]:
        return {"status": "ok", "jobs": sum(not job.done for job in self._watchers.values())}

    async def models(self) -> dict[str, Any]:
        names = self.recognizer.name, "whisper-1"
        return {"object": "list", "data": [await self.model(name) for name in names]}

    async def model(self, name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": 0, "owned_by": "wordclock"}

    async def transcriptions(self, request: Request) -> Response:
        return await self._respond(request, "transcribe")

    async def translations(self, request: Request) -> Response:
        return await self._respond(request, "translate")

    async def _respond(self, request: Request, task: Task) -> Response:
        try:
            async with parsed_form(request) as form:
                wanted = read_request(form, task, self.defaults)
                job = await run_in_threadpool(self._job, take_upload(form), wanted)
            news = self._submit(request, job)
            # Even a stream waits for its first words, so that audio which gives none but an error is a 400.
            while not (job.done or (wanted.stream and job.segments)):
                await _wait_for(news)
            if wanted.stream and not job.error:
                headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
                return StreamingResponse(_events(job, news, wanted), 200, headers, "text/event-stream")
            return await run_in_threadpool(lambda: answer(_result(job), wanted, self.layout))
        except ClientDisconnect:
            return api_error(CancelledError()).response()
        except Exception as error:
            return api_error(error).response()

    def _job(self, upload: Spooled, wanted: ApiRequest) -> TranscribeJob:
        audio = Recording(Source(upload), None)
        audio.longest = 60 * self.limits.max_audio_minutes
        audio.check_length(audio.expected_duration or 0)
        voices = known_voices(wanted.speaker_names, wanted.speaker_references)
        if wanted.options.diarize:
            self.scheduler.models.speakers.encoder()  # here, so that a download holds up no other request
        job = TranscribeJob(self.recognizer, Input(self.scheduler.loader, audio, wanted.options))
        job.speakers.known = voices
        job.is_interactive, job.starts_small = True, wanted.stream
        job.is_urgent = (audio.expected_duration or inf) <= WINDOW_SECONDS
        return job

    def _submit(self, request: Request, job: TranscribeJob) -> asyncio.Event:
        """Start a job that lasts as long as its client stays. Return the event that each update sets."""
        news = asyncio.Event()
        job.on_update = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        self.scheduler.add(job)
        watcher = asyncio.create_task(self._watch(request, job))
        self._watchers[watcher] = job
        watcher.add_done_callback(self._forget)
        return news

    async def _watch(self, request: Request, job: TranscribeJob) -> None:
        # The end of an answer is reported as a disconnection too, so this always ends.
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self.scheduler.cancel([job])

    def _forget(self, watcher: asyncio.Task[None]) -> None:
        """Drop a request that has ended, and give freed memory back soon."""
        del self._watchers[watcher]
        self._ended += 1
        if self._tidying and self._ended % ENDED_JOBS != 1:
            self._tidying.cancel()
        when = (IDLE_SECONDS, self._tidy_if_idle) if self._ended % ENDED_JOBS else (0, return_free_memory)
        self._tidying = asyncio.get_running_loop().call_later(*when)

    def _tidy_if_idle(self) -> None:
        if not self._watchers:
            return_free_memory()


async def _wait_for(news: asyncio.Event) -> None:
    await news.wait()
    news.clear()


def _result(job: TranscribeJob) -> Transcript:
    if job.error:
        raise api_error(job.error)
    result = result_of([job])
    log_warnings("an upload", result["warnings"])
    return result


async def _events(job: TranscribeJob, news: asyncio.Event, wanted: ApiRequest) -> AsyncIterator[str]:
    sent = 0
    while True:
        done = job.done  # read first: the engine's thread may add segments and finish at any moment
        for segment in job.segments[sent:]:
            sent += 1
            yield delta_event(segment, wanted)
        if done:
            break
        await _wait_for(news)
    try:
        yield last_events(await run_in_threadpool(_result, job), wanted)
    except ApiError as error:
        yield event({"type": "error"} | error.body())
