"""The align job: transcribe with the script's words put in, lay the script over that, rehear what differs."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from wordclock import pipeline
from wordclock.asr.whisper.model import Whisper
from wordclock.backends.base import Floats
from wordclock.errors import UsageError
from wordclock.formats.document import SubtitleDocument
from wordclock.formats.given import GivenText, read_given_text, with_words
from wordclock.hearing.job import Job, Journal
from wordclock.media import Audio, open_audio
from wordclock.media.reader_processes import Read, read_here
from wordclock.options import Options
from wordclock.text.unicode_scripts import KANA
from wordclock.text.words import split_text
from wordclock.timing.retime.cue_script import CueScript, time_order
from wordclock.timing.script.matching import Script
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.realigning import CONTEXT, MARGIN, Rehearing
from wordclock.timing.script.result import script_transcript
from wordclock.transcript import SAMPLE_RATE, Transcript
from wordclock.vad.loudness import Loudness
from wordclock.vad.segmentation import Vad
from wordclock.vad.speech_track import Voice, ask, audible
from wordclock.windows.plan import Clip, Tape


def align(
    whisper: Whisper,
    audio: Any,
    text: GivenText | PathLike[str],
    options: Options,
    encoding: str | None = None,
) -> Transcript:
    """`text` is a script, subtitles that were read, or the `Path` of a file of either kind.

    For subtitles, the result has a segment for each cue, in the order of their times.
    """
    given = (
        read_given_text(Path(text), encoding) if isinstance(text, PathLike) else with_words(text, "the text")
    )
    source = audio if isinstance(audio, Audio) else open_audio(audio, options.track)
    job = AlignJob(whisper, source, options, given)
    for _ in pipeline.run(whisper, [job]):
        pass
    return job.transcript()


def retimed(document: SubtitleDocument, transcript: Transcript) -> str:
    """The subtitle file as it was, but for its times, which come from aligning it."""
    segments = dict(zip(time_order(document.cues), transcript["segments"], strict=True))
    return document.retimed([(segment["start"], segment["end"]) for _, segment in sorted(segments.items())])


class AlignJob(Job):
    script: Script

    def __init__(
        self,
        whisper: Whisper,
        audio: Audio,
        options: Options,
        given: GivenText,
        journal: Journal | None = None,
        read: Read = read_here,
    ) -> None:
        if options.task != "transcribe" or not options.word_timestamps or options.split_channels:
            raise UsageError(
                "a given text is timed without translate or split_channels, and with word_timestamps"
            )
        text = given if isinstance(given, str) else given.source
        language = "ja" if re.search(f"[{KANA}]", text) else ""  # all that splitting needs to know
        self.cues = None if isinstance(given, str) else CueScript(given.cues, language, options)
        self.script = self.cues.script if self.cues else Script(split_text(text, language, options))
        super().__init__(whisper, audio, options, journal, read)

    def transcript(self) -> Transcript:
        heard = super().transcript()
        placement = Placement(self.script, heard["segments"])
        replay = Replay(self.audio, self.whisper.detector)
        with pipeline.ENGINE:
            Rehearing(self.whisper, self.options, placement, heard, replay.samples, replay.has_voice).run()
        as_transcript = self.cues.transcript if self.cues else script_transcript
        return as_transcript(placement, heard, self.whisper.tokenizer.encode)


class Replay:
    """A second reading of a recording, which goes no farther than it is asked to."""

    def __init__(self, audio: Audio, detector: Vad) -> None:
        self.tape, self.kept_from, self.detector = Tape(audio.blocks()), 0, detector

    def has_voice(self, start: float, end: float) -> bool:
        if not len(samples := self.samples(start, end)):
            return False
        voice = Voice(Clip(start, samples, Loudness.of(samples), start, end))
        ask(self.detector, [(voice, [(0, len(voice.chance))])])
        return voice.present

    def samples(self, start: float, end: float) -> Floats:
        # The next request's context may reach back before this one's start.
        self.kept_from = max(self.kept_from, round((start - CONTEXT - MARGIN) * SAMPLE_RATE))
        first, stop = (max(round(time * SAMPLE_RATE) - self.kept_from, 0) for time in (start, end))
        samples = self.tape.samples(self.kept_from, self.kept_from + stop)[first:]
        if len(samples) < SAMPLE_RATE // 10:
            return samples[:0]
        return audible(Clip(start, samples, Loudness.of(samples), start, end))
