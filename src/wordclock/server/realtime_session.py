"""One Realtime transcription session: what each of the client's events does. It knows nothing of sockets."""

import base64
import json
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from wordclock.errors import WordclockError
from wordclock.media.feed import Feed
from wordclock.media.pcm import PcmDecoder
from wordclock.options import Options
from wordclock.pipeline.live_job import LiveJob
from wordclock.pipeline.scheduler import Scheduler
from wordclock.server.api_errors import ApiError, api_error
from wordclock.server.realtime_items import BUFFER, Buffer, Conversation, Event, new_id
from wordclock.server.realtime_settings import PARTIAL_WORDS, SessionSettings
from wordclock.transcript import SAMPLE_RATE

SHORTEST_COMMIT = 0.1  # seconds, as in the API
RESAMPLER_DELAY = 0.005  # seconds of a buffer that may not have reached its feed
PIECE_BYTES = 1 << 16  # of a long message, decoded at a time


class RealtimeSession:
    """Buffers are transcribed one after another, so a session has only one job in the scheduler."""

    def __init__(
        self, scheduler: Scheduler, defaults: Options, max_backlog: float, on_update: Callable[[], Any]
    ) -> None:
        self._scheduler, self._defaults, self._max_backlog = scheduler, defaults, max_backlog
        self._on_update, self._id, self._conversation = on_update, new_id("sess"), Conversation()
        self._settings, self._options = SessionSettings(), defaults
        self._buffers: deque[Buffer] = deque()  # the last one takes the audio
        self._undecoded = memoryview(b"")
        self._decoder: PcmDecoder
        self._open_buffer(0.0, None)

    def described(self, kind: str) -> Event:
        session = {"id": self._id, "object": "realtime.transcription_session"}
        return {"type": kind, "session": session | self._settings.model_dump()}

    @property
    def has_room(self) -> bool:
        """Whether to read another message. While the backlog is full, the client has to wait."""
        while self._undecoded and self._backlog() < self._max_backlog:
            piece, self._undecoded = self._undecoded[:PIECE_BYTES], self._undecoded[PIECE_BYTES:]
            self._feed.push(self._decoder.decode(bytes(piece)))
        return not self._undecoded and self._backlog() < self._max_backlog

    def handle(self, message: str | bytes) -> list[Event]:
        """Act on a message, and return the answers. A bad one changes nothing."""
        event: Event = {}
        try:
            event = _parsed(message)
            return self._act(event)
        except WordclockError as error:
            given = event.get("event_id")
            return [error_event(error, given if isinstance(given, str) else None)]

    def news(self) -> Iterator[Event]:
        """Yield the events of the words that have come since the last call."""
        while True:
            first = self._buffers[0]
            is_done = first.job.done  # read first: the engine's thread may add an update and end meanwhile
            for update in first.job.take_updates():
                yield from first.events(update)
            if not is_done:
                return
            yield from first.finish(ends_buffer=True)
            if len(self._buffers) == 1:  # it has failed, and the session goes on
                self._open_buffer(self._end_buffer(), first.job)
            self._buffers.popleft()
            self._scheduler.add(self._buffers[0].job)

    def close(self) -> None:
        self._scheduler.cancel(buffer.job for buffer in self._buffers)

    @property
    def _feed(self) -> Feed:
        return self._buffers[-1].job.feed

    def _backlog(self) -> float:
        return sum(buffer.job.feed.waiting for buffer in self._buffers) / SAMPLE_RATE

    def _act(self, event: Event) -> list[Event]:
        match event.get("type"):
            case "session.update":
                self._update(event.get("session"))
                return [self.described("session.updated")]
            case "input_audio_buffer.append":
                self._undecoded = memoryview(_audio_of(event))
                return []
            case "input_audio_buffer.commit":
                return self._commit()
            case "input_audio_buffer.clear":
                self._clear()
                return [{"type": f"{BUFFER}.cleared"}]
        message = "this server only transcribes: send session.update, or input_audio_buffer events"
        raise ApiError(400, "invalid_event", message, "type")

    def _update(self, changes: Any) -> None:
        settings, buffer = self._settings.updated(changes), self._buffers[-1]
        if (options := settings.options(self._defaults)) != self._options:
            buffer.job.configure(options)
        if (wanted := settings.audio.input.format) != self._settings.audio.input.format:
            self._feed.push(self._decoder.finish())
            self._decoder = PcmDecoder(*wanted.encoding)
        self._settings, self._options = settings, options
        self._apply_settings(buffer)

    def _commit(self) -> list[Event]:
        buffer = self._buffers[-1]
        if self._feed.length / SAMPLE_RATE + RESAMPLER_DELAY < SHORTEST_COMMIT:
            message = f"the buffer holds less than {1000 * SHORTEST_COMMIT:.0f} ms of audio"
            raise ApiError(400, "input_audio_buffer_commit_empty", message)
        self._open_buffer(self._end_buffer(), buffer.job)
        # With turn detection, the buffer may hold earlier turns, which have to be committed first.
        return [] if buffer.turns else list(buffer.commit())

    def _clear(self) -> None:
        self._scheduler.cancel([job := self._buffers[-1].job])
        end = self._end_buffer()
        self._buffers.pop()
        self._open_buffer(end, job)

    def _end_buffer(self) -> float:
        """Return the time at which the last buffer ends."""
        rest, feed = self._decoder.finish(), self._feed
        end = self._buffers[-1].offset + (feed.length + len(rest)) / SAMPLE_RATE
        feed.push(rest)
        feed.end()
        return end

    def _open_buffer(self, offset: float, before: LiveJob | None) -> None:
        job = LiveJob(self._scheduler, Feed(), self._options)
        job.on_update = self._on_update
        if before:
            job.languages = before.languages
        self._decoder = PcmDecoder(*self._settings.audio.input.format.encoding)
        self._buffers.append(buffer := Buffer(job, offset, self._conversation))
        self._apply_settings(buffer)
        if len(self._buffers) == 1:
            self._scheduler.add(job)

    def _apply_settings(self, buffer: Buffer) -> None:
        buffer.turns = self._settings.audio.input.turn_detection
        buffer.sends_partial = PARTIAL_WORDS in (self._settings.include or ())


def error_event(error: Exception, event_id: str | None = None) -> Event:
    return {"type": "error", "error": api_error(error).body()["error"] | {"event_id": event_id}}


def _parsed(message: str | bytes) -> Event:
    try:
        event = json.loads(message)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise ApiError(400, "invalid_json", "each message must be a JSON object")
    return event


def _audio_of(event: Event) -> bytes:
    try:
        return base64.b64decode(event.get("audio"), validate=True)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ApiError(400, "invalid_value", "audio must be base64", "audio") from None
