"""A window as a task, and the values that it becomes on its way through the transcription route."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NotRequired, TypedDict

from wordclock.asr.base import LanguageId, Recognition, Recognizer
from wordclock.asr.language_choice import LanguageChoice
from wordclock.asr.passage import Line, Passage
from wordclock.options import Options
from wordclock.speakers.evidence import WindowVoices
from wordclock.timing.script.matching import Script
from wordclock.transcript import Notice, Segment, Span, Word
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
    around: tuple[Segment, ...] = ()  # the text that the tries before it kept


@dataclass(frozen=True, eq=False)
class Voiced:
    """A window that may hold speech, and so is encoded."""

    task: WindowTask
    slot: int
    speech: SpeechTrack


@dataclass(frozen=True, eq=False)
class Identified(Voiced):
    language_id: LanguageId
    language: str
    languages_before: Counter[str]
    evidence: dict[str, float]  # what it adds to its recording's

    def part(self, span: tuple[int, int], **changes: Any) -> WindowTask:
        """Return some of the window's frames as a task of their own."""
        clip = self.task.clip.part(*span)
        return replace(self.task, clip=clip, prefix=(), languages_before=self.languages_before, **changes)


@dataclass(frozen=True, eq=False)
class Draft(Identified):
    recognition: Recognition
    passage: Passage  # the text as the stages so far have left it


class WindowRecord(TypedDict):
    """All that came of one window, on the media's clock. It is what resuming needs."""

    segments: list[Segment]
    untranscribed: list[Span]
    warnings: list[Notice]
    languages: dict[str, float]  # the evidence that it gave
    voices: NotRequired[WindowVoices]  # if it was diarized


class WindowResult(NamedTuple):
    record: WindowRecord
    retries: Sequence[WindowTask]


def empty_record(evidence: dict[str, float] | None = None) -> WindowRecord:
    return WindowRecord(segments=[], untranscribed=[], warnings=[], languages=evidence or {})


def record_of(recognizer: Recognizer, draft: Draft) -> WindowRecord:
    """Move a finished draft to the media's clock."""
    clip, record = draft.task.clip, empty_record(draft.evidence)
    record["segments"] = [_segment(recognizer, draft, line) for line in draft.passage.lines]
    sounds = (
        Span(start=clip.start + s["start"], end=clip.start + s["end"]) for s in draft.passage.untranscribed
    )
    record["untranscribed"] = [s for s in sounds if clip.valid_start <= s["start"] < clip.valid_end]
    return record


def _segment(recognizer: Recognizer, draft: Draft, line: Line) -> Segment:
    start, recognition = draft.task.clip.start, draft.recognition
    words: list[Word] = [{**w, "start": start + w["start"], "end": start + w["end"]} for w in line.words]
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


def joined_records(records: Sequence[WindowRecord]) -> WindowRecord:
    """Join the records of a window and its retries. What a retry gave words to is no longer untranscribed."""
    segments = sorted((s for record in records for s in record["segments"]), key=lambda s: s["start"])
    words = [word for segment in segments for word in segment["words"]]
    sounds = sorted((s for record in records for s in record["untranscribed"]), key=lambda s: s["start"])
    joined = WindowRecord(
        segments=segments,
        untranscribed=[
            sound
            for sound in sounds
            if not any(min(w["end"], sound["end"]) - max(w["start"], sound["start"]) > 0.01 for w in words)
        ],
        warnings=[notice for record in records for notice in record["warnings"]],
        languages=records[0]["languages"],
    )
    if "voices" in records[0]:
        joined["voices"] = records[0]["voices"]
    return joined
