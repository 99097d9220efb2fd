"""The job of timing a given text. It has three steps:

1. Transcribe, with the script's words put into each window (`TRANSCRIPTION`).
2. Lay the whole script over the result, in order (`Placement`).
3. Search the gaps in which they still differ (`REALIGNMENT`).

A song is then timed anew, as a whole (`LyricsPass`).
"""

from functools import partial
from typing import Any

import numpy as np

from wordclock.asr.base import Recognizer, TextScorer
from wordclock.errors import UsageError
from wordclock.formats.given import GivenScript, GivenText
from wordclock.pipeline.base import Checkpoints, Route
from wordclock.pipeline.lyrics_pass import LyricsPass, Song
from wordclock.pipeline.realignment import REALIGNMENT
from wordclock.pipeline.second_pass import SecondPass, pieces_of
from wordclock.pipeline.transcribe_job import Input, TranscribeJob
from wordclock.pipeline.window import WindowRecord
from wordclock.timing.retime.cue_script import CueScript
from wordclock.timing.script.gaps import Gaps
from wordclock.timing.script.matching import Script
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.plain_script import PlainScript
from wordclock.timing.song.priors import Lyrics
from wordclock.timing.song.signs import LONGEST_SONG, SongSigns, may_be_lyrics
from wordclock.transcript import Transcript, spoken_words
from wordclock.verbatim.merging import with_disfluencies
from wordclock.windows.plan import Clip


class AlignJob(TranscribeJob):
    """For subtitles, its transcript has a segment for each cue, in the order of their times."""

    script: Script
    _gaps: Gaps

    def __init__(
        self, recognizer: Recognizer, source: Input, given: GivenText, saved: Checkpoints | None = None
    ) -> None:
        options = source.options
        if options.task != "transcribe" or not options.word_timestamps or options.split_channels:
            raise UsageError(
                "a given text is timed without translate or split_channels, and with word_timestamps"
            )
        if not isinstance(recognizer, TextScorer):
            raise UsageError(f"{recognizer.name} cannot time a given text; use a model such as turbo or base")
        self._text = (
            PlainScript(given, options) if isinstance(given, GivenScript) else CueScript(given, options)
        )
        self.script = self._text.script
        self._second_pass: SecondPass | None = None
        self._song_signs = SongSigns(self.script)
        self._lyrics_pass: LyricsPass | None = None
        super().__init__(recognizer, source, saved)

    def tasks_left(self) -> float:
        later = self._lyrics_pass or self._second_pass
        return max(later.groups_left, 1) if later else super().tasks_left()

    def next_task(self) -> tuple[Route, Any] | None:
        if not self._second_pass and (window := super().next_task()):
            return window
        if self._second_pass and (task := self._second_pass.next_task()):
            return REALIGNMENT, task
        if self._second_pass and self._second_pass.is_finished:
            if not self._lyrics_pass and (song := self._song()):
                self._lyrics_pass = LyricsPass(song, self._gaps.placement)
            if self._lyrics_pass and not self._lyrics_pass.is_finished:
                return self._lyrics_pass.next_task()
            self.close()
        return None

    def _song(self) -> Song | None:
        placement, seconds = self._gaps.placement, self._gaps.transcript["duration"]
        if not (may_be_lyrics(placement, seconds) and self._song_signs.may_be_song):
            return None
        assert self._second_pass
        self._second_pass.pieces.close()
        pieces = self.source.loader.load(self.source.audio, partial(pieces_of, spans=[(0.0, seconds)]))
        try:
            samples = np.concatenate([piece for _, piece in iter(pieces.take, None)])
        finally:
            pieces.close()
        lyrics = Lyrics(self.script, self._gaps.transcript["language"], self.options, placement.found)
        return Song(lyrics, samples)

    def accept(self, task: Any, result: Any) -> None:
        if later := self._lyrics_pass or self._second_pass:
            later.accept(task, result)
        else:
            super().accept(task, result)

    def _add_window(self, clip: Clip, record: WindowRecord) -> None:
        if "clarity" in record and clip.start < LONGEST_SONG:
            words = list(spoken_words(record["segments"]))
            self._song_signs.add(clip, words, record["untranscribed"], record["clarity"])
        super()._add_window(clip, record)

    def windows_finished(self) -> None:
        first_pass = super().transcript()
        if self.options.verbatim:  # these would only confuse the comparison with the script
            self._restored = [word for word in spoken_words(first_pass["segments"]) if "restored" in word]
            first_pass["segments"] = [
                {**segment, "words": words}
                for segment in first_pass["segments"]
                if (words := [word for word in segment["words"] if "restored" not in word])
            ]
        self._gaps = Gaps(Placement(self.script, first_pass["segments"]), first_pass)
        self._second_pass = SecondPass(self._gaps, self.source, self.saved)

    def close(self, error: Exception | None = None) -> None:
        super().close(error)
        if self._second_pass:
            self._second_pass.pieces.close()

    def transcript(self) -> Transcript:
        if self.error:
            raise self.error
        placement, tokenize = self._gaps.placement, self.recognizer.tokenize
        transcript = self._text.transcript(placement, self._gaps.transcript, tokenize)
        if not self.options.verbatim:
            return transcript
        unscripted = [word for run in placement.unscripted() for word in run]
        return with_disfluencies(transcript, self._restored + unscripted, tokenize)
