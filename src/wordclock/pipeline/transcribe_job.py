"""The job of transcribing one recording: it offers windows, and joins their results into a transcript."""

from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf
from typing import Any

from wordclock.asr.base import Recognizer
from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.prompts import Prompts
from wordclock.media import Audio
from wordclock.media.loader import Loader, Prefetch
from wordclock.media.mel import WINDOW_SECONDS
from wordclock.options import Options
from wordclock.pipeline.base import Checkpoints, Job, Route
from wordclock.pipeline.diarization import EnrolmentTask, SpeakerState
from wordclock.pipeline.transcription import TRANSCRIPTION
from wordclock.pipeline.window import OpenWindow, WindowRecord, WindowTask
from wordclock.timing.script.matching import Script
from wordclock.transcript import (
    FORMAT_VERSION,
    SAMPLE_RATE,
    Dropped,
    Notice,
    Provenance,
    Segment,
    Span,
    Transcript,
    Window,
    settle_phones,
)
from wordclock.verify.untranscribed import outside_words
from wordclock.version import __version__
from wordclock.windows.merge import Timeline
from wordclock.windows.plan import Clip, plan

TRANSLATED = "the words of a translation were never spoken, so their times are only approximate"


class Input:
    """A recording, or one of its channels, whose windows are being read ahead. This needs no model."""

    def __init__(self, loader: Loader, audio: Audio, options: Options) -> None:
        self.loader, self.audio, self.options = loader, audio, options
        depth = 1 if options.condition_on_previous_text else None
        self.clips: Prefetch[Clip] = loader.load(audio, partial(plan, options=options), depth)
        hasher = ThreadPoolExecutor(1, "wordclock-hash")
        self.sha256 = hasher.submit(audio.sha256)
        hasher.shutdown(wait=False)


def channels_of(audio: Audio, options: Options) -> list[Audio]:
    """Return the parts of a recording that each get a job."""
    return list(map(audio.channel, range(audio.channels))) if options.split_channels else [audio]


class TranscribeJob(Job):
    script: Script | None = None

    def __init__(self, recognizer: Recognizer, source: Input, saved: Checkpoints | None = None) -> None:
        super().__init__()
        self.recognizer, self.source, self.saved = recognizer, source, saved
        self.audio, self.options = source.audio, source.options
        recognizer.check_options(self.options)
        self.languages, self.prompts = (
            LanguageChoice(recognizer, self.options),
            Prompts(recognizer, self.options),
        )
        self.segments: list[Segment] = []  # those that are final; other threads may read it
        self.speakers = SpeakerState()
        self.done_seconds = 0.0
        self.starts_small = False  # if so, batches grow from one window, so that the first text comes soon
        self._timeline = Timeline(recognizer.tokenize)
        self._windows: list[Window] = []
        self._untranscribed: list[Span] = []
        self._dropped: list[Dropped] = []
        self._warnings = self.prompts.notices()
        self._open: deque[OpenWindow] = deque()  # in order, from window number `len(self._windows)` on
        self._retries: deque[WindowTask] = deque()

    def tasks_left(self) -> float:
        if self.options.condition_on_previous_text:
            return 1
        opened = list(self._open)  # another thread may be running a batch
        read, count = opened[-1].clip.end if opened else self.done_seconds, len(self._windows) + len(opened)
        usual = read / count if read and count else WINDOW_SECONDS
        unread = max((self.audio.expected_duration or inf) - read, 0) / min(usual, WINDOW_SECONDS)
        return max(unread + sum(window.tasks_out for window in opened), 1)

    def retries_waiting(self) -> int:
        return len(self._retries)

    def is_gathering(self) -> bool:
        is_due = self._retries or self.speakers.is_enrolling or self.source.clips.is_stocked
        return self.is_interactive and not (self.starts_small or is_due)

    def next_task(self) -> tuple[Route, Any] | None:
        if enrolment := self.speakers.next_task():
            return enrolment
        if self._retries:
            return TRANSCRIPTION, self._retries.popleft()
        while len(self._open) < self._most_open() and self._may_read() and (clip := self.source.clips.take()):
            number, prompt = len(self._windows) + len(self._open), self.prompts.take()
            if not self._open and self.saved and (record := self.saved.get(number)):
                self.languages.evidence.update(record["languages"])
                self._add_window(clip, record)
                continue
            self._open.append(OpenWindow(clip))
            return TRANSCRIPTION, WindowTask(number, clip, self.options, self.languages, prompt, self.script)
        self._check_for_end()
        return None

    def accept(self, task: Any, result: Any) -> None:
        if isinstance(task, EnrolmentTask):
            self.speakers.accept(task, result)
            self._check_for_end()
            return
        record, retries = self._open[task.number - len(self._windows)].accept(result)
        self._retries += retries
        self.languages.pending.pop(task.number, None)
        self.languages.evidence.update(record["languages"])
        while self._open and not self._open[0].tasks_out:
            window = self._open.popleft()
            record = window.record()
            if self.saved:
                self.saved.put(len(self._windows), record)
            self._add_window(window.clip, record)
        self._check_for_end()

    def close(self, error: Exception | None = None) -> None:
        super().close(error)
        self.source.clips.close()

    def windows_finished(self) -> None:
        self.close()

    def _most_open(self) -> float:
        if self.options.condition_on_previous_text:
            return 1
        return 1 + len(self._windows) if self.starts_small else inf

    def _may_read(self) -> bool:
        return not self.is_interactive or self.source.clips.ready

    def _check_for_end(self) -> None:
        is_waiting = self._open or self.speakers.is_enrolling
        if not is_waiting and self._may_read() and self.source.clips.peek() is None and not self.done:
            self.done_seconds = max(self.audio.length / SAMPLE_RATE, self.done_seconds)
            self.windows_finished()

    def _add_window(self, clip: Clip, record: WindowRecord) -> None:
        self._windows.append(clip.window())
        self.done_seconds = clip.valid_end
        self._warnings += record["warnings"]
        self._untranscribed += record["untranscribed"]
        self._dropped += record["dropped"]
        if "voices" in record:
            self.speakers.windows.append(record["voices"])
        self.prompts.follow(record["segments"])
        for segment in self._timeline.add(clip, record["segments"]):
            segment["id"] = len(self.segments)
            if not self.options.word_timestamps:
                del segment["words"]
            for word in segment["words"] if self.options.phones else ():
                settle_phones(word)
            self.segments.append(segment)
        self.updated()

    def transcript(self) -> Transcript:
        """Return the result of a job that is done, or raise its error."""
        if self.error:
            raise self.error
        return Transcript(
            format_version=FORMAT_VERSION,
            text="".join(segment["text"] for segment in self.segments),
            language=main_language(self.segments, self.languages.usual),
            duration=self.audio.length / SAMPLE_RATE,
            segments=self.segments,
            windows=self._windows,
            warnings=sorted(self._notices(), key=lambda notice: notice["start"]),
            untranscribed=outside_words(self._untranscribed, self.segments),
            dropped=self._dropped,
            provenance=provenance(self.recognizer, self.options, self.source.sha256.result()),
        )

    def _notices(self) -> list[Notice]:
        options, duration = self.options, self.audio.length / SAMPLE_RATE
        notices = [*self.audio.warnings, *self._warnings]
        if options.task == "translate" and options.word_timestamps and self.segments:
            notices.append(Notice(kind="translation", start=0.0, end=duration, message=TRANSLATED))
        if late := [start for start, _ in options.clips if start >= duration and start]:
            message = f"clip_timestamps asks for sound from {late[0]:g} s on, but the recording has ended"
            notices.append(Notice(kind="clip", start=duration, end=duration, message=message))
        return notices


def main_language(segments: list[Segment], default: str) -> str:
    seconds: Counter[str] = Counter()
    for segment in segments:
        seconds.update({segment["language"]: segment["end"] - segment["start"]})
    return max(seconds, key=seconds.__getitem__, default=default)


def provenance(recognizer: Recognizer, options: Options, audio_sha256: str) -> Provenance:
    values = {name: value for name, value in vars(options).items() if name != "voices"}  # which is a path
    return Provenance(
        model=recognizer.name,
        revision=recognizer.revision,
        task=options.task,
        options={name: list(v) if isinstance(v, tuple) else v for name, v in values.items()},
        audio_sha256=audio_sha256,
        version=__version__,
    )
