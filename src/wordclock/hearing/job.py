"""One recording on its way: it hands out windows, takes back what was heard in them, and keeps the result."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from math import inf
from typing import TYPE_CHECKING, Any, Protocol, cast

from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.prompts import Prompts
from wordclock.asr.whisper.model import Whisper
from wordclock.errors import UsageError, WordclockError
from wordclock.hearing.ahead import Ahead
from wordclock.hearing.task import Heard, Task
from wordclock.media import Audio
from wordclock.media.audio import Samples
from wordclock.media.reader_processes import Read, read_here
from wordclock.options import Options
from wordclock.transcript import (
    FORMAT_VERSION,
    SAMPLE_RATE,
    Notice,
    Provenance,
    Segment,
    Span,
    Transcript,
    Window,
)
from wordclock.version import __version__
from wordclock.windows.merge import Timeline
from wordclock.windows.plan import Clip

if TYPE_CHECKING:
    from wordclock.timing.script.matching import Script

SHORT_WINDOW = 10  # seconds
TRANSLATED = "the words of a translation were never spoken, so their times are only approximate"


class Journal(Protocol):
    def get(self, index: int) -> dict[str, Any] | None: ...

    def put(self, index: int, record: dict[str, Any]) -> None: ...


class Job:
    script: "Script | None" = None  # a given text, to stand in for what is heard

    def __init__(
        self,
        whisper: Whisper,
        audio: Audio,
        options: Options,
        journal: Journal | None = None,
        read: Read = read_here,
    ) -> None:
        if options.head_pairs and not whisper.has_heads(options.head_pairs):
            layers, heads = whisper.dims.n_text_layer, whisper.dims.n_text_head
            raise UsageError(f"alignment_heads must lie within this model's {layers} layers of {heads} heads")
        self.whisper, self.audio, self.options, self.journal = whisper, audio, options, journal
        self.languages, self.prompts = LanguageChoice(whisper, options), Prompts(whisper, options)
        self.timeline = Timeline(whisper.tokenizer.encode, options.word_timestamps)
        self.segments: list[Segment] = []  # final ones
        self.windows: list[Window] = []
        self.untranscribed: list[Span] = []
        self.warnings = self.prompts.notices()
        self.heard_seconds, self.done = 0.0, False
        self.error: WordclockError | None = None
        self.waiting = 0  # windows handed out and not yet back
        # Samples in memory need no reading, and a thread that plans their windows only fights for the GIL.
        threaded = not isinstance(audio, Samples)
        in_a_batch = 1 if options.condition_on_previous_text else whisper.batch_size
        most_windows = int(min((audio.expected_duration or inf) / SHORT_WINDOW + 1, in_a_batch))
        self.clips = Ahead(read(audio, options), most_windows + 1, threaded)
        hasher = ThreadPoolExecutor(1, "wordclock-hash")
        self.sha256 = hasher.submit(audio.sha256)
        hasher.shutdown(wait=False)

    def next_task(self) -> Task | None:
        """None if it has no window for this batch."""
        if self.waiting and self.options.condition_on_previous_text:
            return None
        while clip := self.upcoming():
            self.clips.pop()
            earlier = (
                cast(Heard | None, self.journal.get(len(self.windows)))
                if self.journal and not self.waiting
                else None
            )
            prompt = self.prompts.take()
            if earlier is None:
                self.waiting += 1
                return Task(self, clip, prompt)
            self.languages.evidence.update(earlier["languages"])
            self.absorb(clip, earlier)
        return None

    def upcoming(self) -> Clip | None:
        try:
            return None if self.done else self.clips.peek()
        except WordclockError as error:
            self.error = error
            return None

    def accept(self, task: Task) -> None:
        """Tasks come back in the order in which they were handed out."""
        self.waiting -= 1
        if self.journal:
            self.journal.put(len(self.windows), dict(task.heard))
        self.absorb(task.clip, task.heard)

    def absorb(self, clip: Clip, heard: Heard) -> None:
        self.windows.append(clip.window())
        self.heard_seconds = clip.valid_end
        self.warnings += heard["warnings"]
        self.untranscribed += heard["untranscribed"]
        self.prompts.follow(heard["segments"])
        for segment in self.timeline.add(clip, heard["segments"]):
            segment["id"] = len(self.segments)
            if not self.options.word_timestamps:
                del segment["words"]
            self.segments.append(segment)

    def finish_if_over(self) -> None:
        if not self.waiting and not self.upcoming():
            self.heard_seconds = max(self.audio.length / SAMPLE_RATE, self.heard_seconds)
            self.close()

    def close(self) -> None:
        self.done = True
        self.clips.close()

    def language(self) -> str:
        """The one that is spoken longest."""
        seconds: Counter[str] = Counter()
        for segment in self.segments:
            seconds.update({segment["language"]: segment["end"] - segment["start"]})
        return max(seconds, key=seconds.__getitem__, default=self.languages.usual)

    def transcript(self) -> Transcript:
        if self.error:
            raise self.error
        options, checkpoint, duration = self.options, self.whisper.checkpoint, self.audio.length / SAMPLE_RATE
        warnings = [*self.audio.warnings, *self.warnings]
        if options.task == "translate" and options.word_timestamps and self.segments:
            warnings.append(Notice(kind="translation", start=0.0, end=duration, message=TRANSLATED))
        if late := [start for start, _ in options.clips if start >= duration and start]:
            message = f"clip_timestamps asks for sound from {late[0]:g} s on, but the recording has ended"
            warnings.append(Notice(kind="clip", start=duration, end=duration, message=message))
        return Transcript(
            format_version=FORMAT_VERSION,
            text="".join(segment["text"] for segment in self.segments),
            language=self.language(),
            duration=duration,
            segments=self.segments,
            windows=self.windows,
            warnings=sorted(warnings, key=lambda notice: notice["start"]),
            untranscribed=self.untranscribed,
            provenance=Provenance(
                model=checkpoint.name,
                revision=checkpoint.revision,
                task=options.task,
                options={name: list(v) if isinstance(v, tuple) else v for name, v in asdict(options).items()},
                audio_sha256=self.sha256.result(),
                version=__version__,
            ),
        )
