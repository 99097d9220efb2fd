"""A live job's words as the Realtime API's items, one for each turn, and the events that tell of them."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from wordclock.pipeline.live_job import LiveJob, LiveUpdate
from wordclock.pipeline.live_results import Events, rounded
from wordclock.server.api_errors import api_error
from wordclock.server.realtime_settings import TurnDetection
from wordclock.transcript import Notice, Word

Event = dict[str, Any]
BUFFER, TRANSCRIPTION = "input_audio_buffer", "conversation.item.input_audio_transcription"
EMPTY_TURN = 3.0  # seconds after which a turn ends whose partial words never became final


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


@dataclass
class Item:
    id: str = field(default_factory=lambda: new_id("item"))
    words: list[Word] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    start: float = 0.0
    end: float | None = None  # of its speech so far, once `speech_started` has been sent
    language: str | None = None
    is_committed: bool = False


@dataclass
class Conversation:
    last_item: str | None = None


class Buffer:
    """The audio from one of the client's commits to the next. Its job's times count from `offset`."""

    def __init__(self, job: LiveJob, offset: float, conversation: Conversation) -> None:
        self.job, self.offset, self._conversation = job, offset, conversation
        self.turns: TurnDetection | None = None
        self.sends_partial = False
        self._item, self._events, self._seconds = Item(start=offset), Events(), offset

    def events(self, update: LiveUpdate) -> Iterator[Event]:
        self._seconds = self.offset + update.seconds
        self._item.warnings += self._shifted(update.warnings)
        for event in self._events.of(update):
            words = rounded(self._shifted(event["words"]))
            if event["type"] == "final":
                yield from self._final(words, update)
            elif words:
                yield from self._speech(words[0]["start"], words[0]["start"])
            if event["type"] == "partial" and self.sends_partial:
                yield self._about_item("partial", words=words, lag=event["lag"])
        if not update.partial:
            yield from self._end_turn_before(self._seconds)

    def commit(self) -> Iterator[Event]:
        item, previous = self._item, self._conversation.last_item
        if not item.is_committed:
            yield {"type": f"{BUFFER}.committed", "item_id": item.id, "previous_item_id": previous}
            item.is_committed, self._conversation.last_item = True, item.id

    def finish(self, ends_buffer: bool = False) -> Iterator[Event]:
        """Yield the last events of the present item, and begin another."""
        item = self._item
        if item.end is not None:
            end = min(item.end + self._silence, self._seconds)
            yield {"type": f"{BUFFER}.speech_stopped", "item_id": item.id, "audio_end_ms": round(1000 * end)}
        else:
            end = self._seconds
        yield from self.commit()
        if self.job.error:
            yield self._about_item("failed", **api_error(self.job.error).body())
        else:
            yield self._about_item(
                "completed",
                transcript="".join(word["word"] for word in item.words).lstrip(),
                words=item.words,
                languages=[{"code": item.language}] if item.language else [],
                usage={"type": "duration", "seconds": round(max(end - item.start, 0.0), 3)},
                warnings=item.warnings,
                ends_buffer=ends_buffer,
            )
        self._item = Item(start=end)

    @property
    def _silence(self) -> float:
        return self.turns.silence_duration_ms / 1000 if self.turns else 0.0

    def _final(self, words: list[Word], update: LiveUpdate) -> Iterator[Event]:
        for word in words:
            yield from self._speech(word["start"], word["end"])
            item = self._item
            delta = word["word"] if item.words else word["word"].lstrip()
            item.words.append(word)
            item.language = update.origin and update.origin["language"]
            yield self._about_item("delta", delta=delta, words=[word], lag=round(update.lag, 3))

    def _speech(self, start: float, end: float) -> Iterator[Event]:
        """Note that someone speaks, which may end one turn and begin another."""
        yield from self._end_turn_before(start)
        item = self._item
        if not self.turns or item.is_committed:
            return
        if item.end is None:
            item.start = max(start - self.turns.prefix_padding_ms / 1000, item.start)
            milliseconds = round(1000 * item.start)
            yield {"type": f"{BUFFER}.speech_started", "item_id": item.id, "audio_start_ms": milliseconds}
        item.end = max(end, item.end or 0.0)

    def _end_turn_before(self, time: float) -> Iterator[Event]:
        item = self._item
        silence = self._silence if item.words else max(self._silence, EMPTY_TURN)
        if self.turns and item.end is not None and time - item.end > silence:
            yield from self.finish()

    def _about_item(self, kind: str, **fields: Any) -> Event:
        return {"type": f"{TRANSCRIPTION}.{kind}", "item_id": self._item.id, "content_index": 0, **fields}

    def _shifted(self, spans: list[Any]) -> list[Any]:
        return [{**s, "start": self.offset + s["start"], "end": self.offset + s["end"]} for s in spans]
