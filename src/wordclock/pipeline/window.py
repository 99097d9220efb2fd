"""A window as a task, and the values that it becomes on its way through the transcription route."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

from wordclock.asr.base import LanguageId, Recognition, Recognizer
from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.passage import Line, Passage
from wordclock.backends.base import Floats
from wordclock.options import Options
from wordclock.speakers.evidence import WindowVoices
from wordclock.timing.forced.evidence import CLARITY
from wordclock.timing.script.matching import Script
from wordclock.transcript import Dropped, Notice, Segment, Span, moved_word
from wordclock.vad.loudness import frame_at
from wordclock.vad.speech_track import SpeechTrack
from wordclock.windows.plan import Clip


@dataclass(frozen=True, eq=False)
class WindowTask:
    """A window to transcribe, or a part of one that is tried again."""

    number: int  # of the window in its recording
    clip: Clip
    options: Options
    languages: LanguageChoice  # its recording's
    prompt: list[int]
    script: Script | None = None  # a given text, whose words replace those that are recognised
    prefix: Sequence[int] = ()  # tokens of the words that the window is known to begin with
    is_hurried: bool = False  # if so, it will soon come again with more sound, and is worth no costly retry
    # The rest describe a retry.
    languages_before: Counter[str] | None = None  # the evidence that the whole window was judged by
    failures: int = 0  # tries in a row that gave no words for this stretch
    is_hole: bool = False
    is_dithered: bool = False
    around: tuple[Segment, ...] = ()  # the text that the tries before it kept


@dataclass(frozen=True, eq=False)
class Voiced:
    """A window that may hold speech, and so is encoded."""

    task: WindowTask
    clip: Clip  # the task's, with any faint voice turned up
    slot: int
    speech: SpeechTrack


@dataclass(frozen=True, eq=False)
class Identified(Voiced):
    language_id: LanguageId
    candidates: dict[str, float]  # its likeliest languages in order, with their probabilities
    language: str
    language_prob: float  # once other languages are tried, in the light of their texts
    languages_before: Counter[str]
    evidence: dict[str, float]  # what it adds to its recording's

    def part(self, span: tuple[int, int], **changes: Any) -> WindowTask:
        """Return some of the window's frames as a task of their own."""
        clip = self.clip.part(*span)
        return replace(self.task, clip=clip, prefix=(), languages_before=self.languages_before, **changes)


@dataclass(frozen=True, eq=False)
class Draft(Identified):
    recognition: Recognition
    passage: Passage  # the text as the stages so far have left it
    classes: Floats  # of each word, once it is checked; see `verify.fit.classify`
    dropped: Sequence[Dropped] = ()


class WindowRecord(TypedDict):
    """All that came of one window, on the media's clock. It is what resuming needs."""

    segments: list[Segment]
    untranscribed: list[Span]
    warnings: list[Notice]
    dropped: list[Dropped]
    languages: dict[str, float]  # the evidence that it gave
    voices: NotRequired[WindowVoices]  # if it was diarized
    clarity: NotRequired[float]  # the acoustic model's, if a script's words were timed in it


class WindowResult(NamedTuple):
    record: WindowRecord
    retries: Sequence[WindowTask]


def empty_record(evidence: dict[str, float] | None = None) -> WindowRecord:
    return WindowRecord(segments=[], untranscribed=[], warnings=[], dropped=[], languages=evidence or {})


def record_of(recognizer: Recognizer, draft: Draft) -> WindowRecord:
    """Move a finished draft to the media's clock."""
    clip, record = draft.task.clip, empty_record(draft.evidence)
    record["segments"] = [_segment(recognizer, draft, line) for line in draft.passage.lines]
    record["untranscribed"] = on_media_clock(clip, draft.passage.untranscribed)
    record["dropped"] = on_media_clock(clip, draft.dropped)
    if draft.task.script and draft.passage.words and draft.passage.evidence is not None:
        record["clarity"] = float(draft.passage.evidence[0, CLARITY])
    return record


def on_media_clock(clip: Clip, spans: Sequence[Any]) -> list[Any]:
    """Move spans from the window's clock, and keep those that reach into its valid interval."""
    moved = ({**span, "start": clip.start + span["start"], "end": clip.start + span["end"]} for span in spans)
    return [span for span in moved if span["end"] > clip.valid_start and span["start"] < clip.valid_end]


def _segment(recognizer: Recognizer, draft: Draft, line: Line) -> Segment:
    start, recognition = draft.task.clip.start, draft.recognition
    words = [moved_word(word, start) for word in line.words]
    return Segment(
        id=0,
        seek=frame_at(start),
        start=words[0]["start"],
        end=words[-1]["end"],
        text="".join(word["word"] for word in words),
        tokens=recognizer.segment_tokens(line, draft.task.options),
        temperature=recognition.temperature,
        avg_logprob=recognition.avg_logprob,
        compression_ratio=recognition.compression_ratio,
        no_speech_prob=draft.language_id.no_speech_prob,
        language=draft.passage.language,
        words=words,
    )


class OpenWindow:
    """A window whose task or retries are not all back."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.tasks_out, self._records = clip, 1, list[WindowRecord]()

    def accept(self, result: WindowResult | None) -> WindowResult:
        """Take a task's result, which is None if it held no speech. Its retries count as out."""
        result = result or WindowResult(empty_record(), [])
        self._records.append(result.record)
        self.tasks_out += len(result.retries) - 1
        return result

    def record(self) -> WindowRecord:
        return joined_records(self._records)


def joined_records(records: Sequence[WindowRecord]) -> WindowRecord:
    """Join the records of a window and its retries."""
    joined: Any = dict(records[0])
    for name in "segments", "untranscribed", "warnings", "dropped":
        joined[name] = sorted(
            (span for record in cast(Any, records) for span in record[name]), key=itemgetter("start")
        )
    return joined


def with_passages(drafts: Sequence[Draft], passages: Sequence[Passage]) -> list[Draft]:
    return [replace(draft, passage=passage) for draft, passage in zip(drafts, passages, strict=True)]
