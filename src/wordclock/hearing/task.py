"""A window on its way through the model, and the parts of it that have to be heard again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from wordclock.asr.passage import Line, Passage
from wordclock.asr.whisper.decoding import Decoded, Request
from wordclock.asr.whisper.language_id import Glance
from wordclock.media.mel import FRAME_RATE
from wordclock.transcript import Notice, Segment, Span, Word
from wordclock.vad.loudness import frame_at
from wordclock.vad.speech_track import Voice
from wordclock.verify import hallucinations as invented
from wordclock.verify.missed_speech import Frames, halves, skipped_repeat, without_echoes
from wordclock.windows.plan import Clip, pause_near

if TYPE_CHECKING:
    from wordclock.hearing.job import Job

SHORTEST_HALF, SHORTEST_WORD = 300, 15  # frames
SHORTEST_BILINGUAL = 8  # seconds
HOLE = "a voice is heard here, but no words could be made out"


class Heard(TypedDict):
    """All that came of one window, on the media's clock. It is what a journal keeps."""

    segments: list[Segment]
    untranscribed: list[Span]
    warnings: list[Notice]
    languages: dict[str, float]  # the evidence that it gave


def nothing_heard() -> Heard:
    return Heard(segments=[], untranscribed=[], warnings=[], languages={})


@dataclass(eq=False)
class Task:
    job: "Job"
    clip: Clip
    prompt: list[int]
    heard: Heard = field(default_factory=nothing_heard)  # shared by a window and its parts
    languages_before: Counter[str] | None = None  # the evidence of the windows before, once it is known
    failures: int = 0  # hearings in a row that gave no words for this stretch
    is_hole: bool = False
    # The text of the hearings that this is a part of. Whether other parts came first depends on the batch.
    around: list[Segment] = field(default_factory=list)
    # Filled in on the way.
    glance: Glance = field(init=False)
    decoded: Decoded = field(init=False)
    passage: Passage = field(init=False)
    voice: Voice = field(init=False)

    def __post_init__(self) -> None:
        self.voice = Voice(self.clip)

    @property
    def trust(self) -> float:
        """How far the model takes it for speech. Not every checkpoint has a useful no-speech token, but all
        are unsure of the language of a noise."""
        return (1 - self.glance.no_speech_prob) * float(self.glance.languages.max()) ** 0.5

    def part(
        self, span: Frames, failures: int = 0, is_hole: bool = False, kept: Sequence[Line] = ()
    ) -> "Task":
        clip, around = self.clip.part(*span), [*self.around, *map(self.segment, kept)]
        return Task(self.job, clip, self.prompt, self.heard, self.languages_before, failures, is_hole, around)

    def choose_language(self) -> None:
        languages = self.job.languages
        if self.languages_before is None:
            self.languages_before = languages.evidence.copy()
            self.heard["languages"] = languages.observe(self.glance, self.clip.seconds)
        self.passage.language = languages.choose(self.glance, self.languages_before)

    def parts_by_language(self) -> list["Task"]:
        """Two, if its language changes on the way. Whisper would translate one of them, or leave it out."""
        loudness, count = self.clip.loudness, len(self.glance.stretches)
        if not count or self.clip.seconds < SHORTEST_BILINGUAL:
            return []
        edges = np.linspace(0, loudness.frames, count + 1).astype(int)
        sounding = np.add.reduceat(~loudness.quiet, edges[:-1], dtype=np.float32)
        sounding /= FRAME_RATE
        if (stretch := self.job.languages.change(self.glance, sounding)) is None:
            return []
        return self.parts_at(pause_near(loudness, round(stretch * edges[1]), int(edges[1])))

    def parts_by_repeat(self) -> list["Task"]:
        """Two, if the model has lost count of a repeated phrase. Each part has fewer to count."""
        cut = skipped_repeat(self.passage)
        return [] if cut is None or self.clip.seconds < 3 else self.parts_at(cut)

    def parts_at(self, frame: int) -> list["Task"]:
        frames = self.clip.loudness.frames
        cut = min(max(frame, FRAME_RATE // 2), frames - FRAME_RATE // 2)
        return [self.part(span, self.failures, self.is_hole) for span in ((0, cut), (cut, frames))]

    def request(self) -> Request:
        passage, seed = self.passage, frame_at(self.clip.start)
        return Request(
            passage.slot,
            passage.language,
            self.job.options,
            self.prompt,
            seed,
            self.glance.no_speech_prob,
            due_until=self.due_until(),
        )

    def due_until(self) -> float:
        """Where no sound is left, the model would make text up. An overlap is left to the next window."""
        sounding = np.flatnonzero(~self.clip.loudness.quiet)
        if self.clip.valid_end < self.clip.end or len(sounding) < SHORTEST_WORD:
            return 0.0
        return int(sounding[-SHORTEST_WORD]) / FRAME_RATE

    def drop_invented(self) -> None:
        lines, trust, options = self.passage.lines, self.trust, self.job.options
        lines = [line for line in lines if invented.spoken(self.voice, line, trust)]
        if options.word_timestamps and options.aligner == "precise" and options.task == "transcribe":
            lines = invented.without_squeezed(lines)
            lines = invented.without_squeezed_echoes(lines, self.job.whisper.tokenizer.encode)
        retried = self.decoded.looped or self.decoded.temperature != options.temperatures[0]
        if invented.is_a_cry(self.voice, lines, self.passage.speech, trust, retried):
            lines = []
        if (silence := options.hallucination_silence_threshold) is not None:
            lines = invented.without_strays(self.clip, lines, silence)
        if self.is_hole:
            lines = [line for line in lines if not invented.is_a_guess(self.clip, line, trust)]
            lines = without_echoes(self.clip, lines, self.around, self.job.whisper.tokenizer.encode)
        self.passage.lines = lines

    def keep_text(self) -> None:
        """Move what was heard to the media's clock."""
        clip = self.clip
        self.heard["segments"] += map(self.segment, self.passage.lines)
        sounds = (
            Span(start=clip.start + s["start"], end=clip.start + s["end"]) for s in self.passage.untranscribed
        )
        self.heard["untranscribed"] += [s for s in sounds if clip.valid_start <= s["start"] < clip.valid_end]

    def segment(self, line: Line) -> Segment:
        start, decoded, stamp = self.clip.start, self.decoded, self.job.whisper.tokenizer.timestamp
        words: list[Word] = [{**w, "start": start + w["start"], "end": start + w["end"]} for w in line.words]
        stamped = [stamp(line.start), *line.tokens, stamp(line.end)]
        return Segment(
            id=0,
            seek=frame_at(start),
            start=words[0]["start"],
            end=words[-1]["end"],
            text="".join(word["word"] for word in words),
            tokens=line.tokens if self.job.options.without_timestamps else stamped,
            temperature=decoded.temperature,
            avg_logprob=decoded.avg_logprob,
            compression_ratio=decoded.compression_ratio,
            no_speech_prob=self.glance.no_speech_prob,
            language=self.passage.language,
            words=words,
        )

    def retries(self, hole: Frames) -> list["Task"]:
        """A hole by itself; in halves if nothing came of it whole; and a warning when that leads nowhere."""
        length = hole[1] - hole[0]
        if self.passage.lines:
            return [self.part(hole, is_hole=True, kept=self.passage.lines)]
        out_of_tokens = not self.decoded.ended and not self.decoded.looped
        worth_more = not self.failures and self.trust >= invented.BELIEVED
        if (worth_more and length >= 2 * SHORTEST_HALF) or (out_of_tokens and length >= FRAME_RATE):
            return [self.part(half, self.failures + 1, is_hole=True) for half in halves(self.clip, hole)]
        if worth_more and not self.is_hole and length < self.clip.loudness.frames / 2:
            return [self.part(hole, self.failures + 1, is_hole=True)]
        start, end = (self.clip.start + frame / FRAME_RATE for frame in hole)
        self.heard["warnings"].append(Notice(kind="hole", start=start, end=end, message=HOLE))
        return []

    def finish(self) -> None:
        """Put the parts' text in its place. What they have given words to is no longer untranscribed."""
        self.heard["segments"].sort(key=lambda segment: segment["start"])
        words = [word for segment in self.heard["segments"] for word in segment["words"]]
        self.heard["untranscribed"] = [
            sound
            for sound in sorted(self.heard["untranscribed"], key=lambda sound: sound["start"])
            if not any(min(w["end"], sound["end"]) - max(w["start"], sound["start"]) > 0.01 for w in words)
        ]
