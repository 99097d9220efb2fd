"""What interfaces make of a live job's updates: events, a report of lag, and a transcript."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from threading import Event
from typing import Literal, TypedDict

from wordclock.asr.sample import sample_speech
from wordclock.backends.base import Floats
from wordclock.media.feed import Feed
from wordclock.options import Options
from wordclock.pipeline.live_job import LiveJob, LiveUpdate
from wordclock.pipeline.scheduler import Scheduler
from wordclock.pipeline.transcribe_job import main_language, provenance
from wordclock.terminal import log, log_warnings
from wordclock.text.sentence_ends import surely_ends_sentence
from wordclock.transcript import FORMAT_VERSION, SAMPLE_RATE, Dropped, Notice, Segment, Transcript, Word

# In seconds.
WORTH_REPORTING = 2.0  # of lag, at which captions no longer match a speaker
SEGMENT_PAUSE = 1.5
LONGEST_SEGMENT = 20.0  # for a speaker to whom the model gives no full stops


class LiveEvent(TypedDict):
    type: Literal["partial", "final"]
    words: list[Word]
    lag: float  # seconds by which the transcription is behind the sound


def follow(
    scheduler: Scheduler, job: LiveJob, cancel: Event | None = None
) -> Generator[LiveUpdate, None, None]:
    """Run a job, and yield its updates. If its source fails, the error comes after the last words."""
    report = LagReport()
    with closing(scheduler.run([job], cancel)) as advancing:
        for _ in advancing:
            for update in job.take_updates():
                report.add(update.lag)
                yield update
    if job.error:
        raise job.error


def warm_up(scheduler: Scheduler, options: Options) -> None:
    """Run one pass and the VAD, so that the first words do not wait while kernels are loaded."""
    samples, job = sample_speech()[: 3 * SAMPLE_RATE], LiveJob(scheduler, Feed(), options)
    with scheduler.models.recognizer.backend.working():
        scheduler.models.vad.speech_probability([samples])
    job.feed.push(samples)
    job.feed.end()
    deque(follow(scheduler, job), maxlen=0)


def live_events(
    scheduler: Scheduler, job: LiveJob, blocks: Iterable[Floats], cancel: Event | None
) -> Iterator[LiveEvent]:
    events = Events()
    job.feed.read(blocks)
    with closing(follow(scheduler, job, cancel)) as updates:
        for update in updates:
            log_warnings("the stream", update.warnings)
            yield from events.of(update)


def rounded(words: list[Word]) -> list[Word]:
    """Return copies with their times in whole milliseconds, as a JSON file has them."""
    return [
        {**word, "start": round(word["start"] * 1000) / 1000, "end": round(word["end"] * 1000) / 1000}
        for word in words
    ]


class Events:
    """Turns updates into events. Partial words are sent again only when their text has changed."""

    def __init__(self) -> None:
        self._shown: list[str] = []

    def of(self, update: LiveUpdate) -> Iterator[LiveEvent]:
        texts, lag = [word["word"] for word in update.partial], round(update.lag, 3)
        if update.final:
            yield LiveEvent(type="final", words=rounded(update.final), lag=lag)
        if texts != self._shown or update.final:
            yield LiveEvent(type="partial", words=rounded(update.partial), lag=lag)
        self._shown = texts


class LagReport:
    """Warns when the machine falls behind, and again each time that the lag has doubled."""

    def __init__(self) -> None:
        self._limit = WORTH_REPORTING
        self._before = float("inf")  # the first lag is that of loading the model, and falls by itself

    def add(self, lag: float) -> None:
        if lag > self._limit and lag >= self._before:
            log.warning(
                "%.1f s behind the sound; nothing is lost, but a smaller model would keep up better", lag
            )
            self._limit = 2 * lag
        elif lag < WORTH_REPORTING / 4:
            self._limit = max(self._limit / 1.01, WORTH_REPORTING)
        self._before = lag


class LiveTranscript:
    """The final words so far, with a segment for each sentence."""

    def __init__(self, job: LiveJob) -> None:
        self._job = job
        self.segments: list[Segment] = []  # those that are complete
        self.open: Segment | None = None  # it is replaced, never changed, so other threads may hold it
        self.warnings: list[Notice] = job.prompts.notices()
        self.dropped: list[Dropped] = []
        self.seconds = 0.0

    def add(self, update: LiveUpdate) -> list[Segment]:
        """Take an update, and return the segments that it has completed."""
        count, self.seconds = len(self.segments), update.seconds
        self.warnings += update.warnings
        self.dropped += update.dropped
        for word in update.final:
            assert update.origin
            self._end_before(word["start"])
            self._add_word(word, update.origin)
        self._end_before(update.partial[0]["start"] if update.partial else update.seconds)
        return self.segments[count:]

    def finish(self) -> list[Segment]:
        """Complete the open segment, and return it if there is one."""
        last, self.open = [self.open] if self.open else [], None
        self.segments += last
        return last

    def _end_before(self, time: float) -> None:
        if self.open and (
            time - self.open["end"] >= SEGMENT_PAUSE or time - self.open["start"] >= LONGEST_SEGMENT
        ):
            self.finish()

    def _add_word(self, word: Word, origin: Segment) -> None:
        words = [*(self.open["words"] if self.open else ()), word]
        text = "".join(each["word"] for each in words)
        self.open = {
            **origin,
            "id": len(self.segments),
            "start": words[0]["start"],
            "end": word["end"],
            "text": text,
            "tokens": self._job.recognizer.tokenize(text),
            "words": words,
        }
        if surely_ends_sentence(word["word"]):
            self.finish()

    def transcript(self, audio_sha256: str) -> Transcript:
        job, segments = self._job, self.segments + ([self.open] if self.open else [])
        return Transcript(
            format_version=FORMAT_VERSION,
            text="".join(segment["text"] for segment in segments),
            language=main_language(segments, job.languages.usual),
            duration=self.seconds,
            segments=segments,
            windows=[],
            warnings=sorted(self.warnings, key=lambda notice: notice["start"]),
            untranscribed=[],
            dropped=list(self.dropped),
            provenance=provenance(job.recognizer, job.options, audio_sha256),
        )
