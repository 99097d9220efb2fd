"""Subtitle cues as a script, and the re-timed cues as a transcript."""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

from wordclock.formats.subtitle_document import SubtitleDocument
from wordclock.options import Options
from wordclock.subtitles.repeated_cues import find_repeats, time_order
from wordclock.text.asides import Aside, apart, find_asides
from wordclock.text.sentence_ends import surely_ends_sentence
from wordclock.timing.retime.new_times import Cues, new_times
from wordclock.timing.retime.rhythm import Spans
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.result import quoted, timed_words, transcript_of
from wordclock.timing.script.wording import Break
from wordclock.timing.script.written import WrittenText
from wordclock.transcript import Encode, Notice, Transcript, Word

BLINK = 0.1  # seconds


def retimed(document: SubtitleDocument, transcript: Transcript) -> str:
    """Return the subtitle file as it was, but with the times of the transcript that aligning it gave."""
    segments, spans = iter(transcript["segments"]), {}
    for index in time_order(document.cues):
        own = [next(segments) for _ in document.cues[index].turns()]
        spans[index] = own[0]["start"], own[0]["end"]
    return document.retimed([spans[index] for index in range(len(spans))])


class CuePart(NamedTuple):
    """One speaker's part of a cue."""

    cue: int
    speaker: str | None
    words: range


class CueScript:
    """The cues in the order of their times. Their words that could be spoken, each once, make the script."""

    def __init__(self, document: SubtitleDocument, options: Options) -> None:
        self.cues = cues = [document.cues[index] for index in time_order(document.cues)]
        self.repeats = find_repeats(cues)
        parts = [(index, speaker, text) for index, cue in enumerate(cues) for speaker, text in cue.turns()]
        texts = [f" {text}" if text else "" for _, _, text in parts]
        edges = list(accumulate(map(len, texts), initial=0))
        self.text = WrittenText("".join(texts), self._asides(texts), options, edges)
        self.script = self.text.script
        self.turns = [
            CuePart(index, speaker, range(*map(self.text.word_at, span)))
            for (index, speaker, _), span in zip(parts, pairwise(edges), strict=True)
        ]
        owners = [turn.cue for turn in self.turns for _ in turn.words]
        self.places: list[list[int]] = [[] for _ in cues]  # of each cue's words, in the script
        for place, index in enumerate(self.text.sayable):
            own = self.places[owners[index]]
            if place:
                inside = Break.SENTENCE if surely_ends_sentence(self.script.words[place - 1]) else Break.NONE
                self.script.breaks[place] = inside if own else Break.LINE
            own.append(place)

    def transcript(self, placement: Placement, recognized: Transcript, encode: Encode) -> Transcript:
        """Return a transcript with a segment for each speaker's part of each cue, at the cue's new times."""
        old = np.array([(cue.start, max(cue.start, cue.end)) for cue in self.cues])
        shown: list[list[str]] = [[] for _ in self.cues]
        for turn in self.turns:
            shown[turn.cue] += (self.text.words[index] for index in turn.words)
        spans, matched, doubt = new_times(Cues(old, shown, self.places, self.repeats), placement)
        found = self.text.found(placement)
        kept = [found[index] if matched[turn.cue] else None for turn in self.turns for index in turn.words]
        words, parts = timed_words(self.text, kept, recognized), []
        for turn in self.turns:
            self._name_speakers(words, turn.words, turn.speaker)
            start, end = spans[turn.cue].tolist()
            parts.append((start, end, words[turn.words.start : turn.words.stop]))
        notices = _squeezed_notices(old, spans)
        if doubt:
            notices.append(Notice(kind="unmatched", start=0.0, end=recognized["duration"], message=doubt))
        else:
            notices += self._unmatched_notices(spans, matched)
        result = transcript_of(parts, notices, placement, recognized, encode)
        for segment in result["segments"]:
            segment["cue"] = True
        return result

    def _asides(self, texts: list[str]) -> list[Aside]:
        """Return the labels, notes and repeats in the turns' texts, each of which starts with a space."""
        asides = find_asides("".join(text.replace(" ", "\n", 1) for text in texts), in_cues=True)
        starts = accumulate((len(cue.text) + bool(cue.text) for cue in self.cues), initial=1)
        for start, repeat in zip(starts, self.repeats, strict=False):
            asides += (Aside(start + a, start + b, "repeat") for a, b in (repeat.spans if repeat else ()))
        return apart(asides)

    def _name_speakers(self, words: list[Word], part: range, speaker: str | None) -> None:
        """A label in the text names the speaker of the rest of its cue, unless the file names one."""
        stated = speaker
        for index in part:
            if (aside := self.text.asides[index]) and words[index].get("role") == "label":
                speaker = stated or aside.speaker
            if speaker:
                words[index]["speaker"] = speaker

    def _unmatched_notices(self, spans: Spans, matched: list[bool]) -> Iterator[Notice]:
        worded = [index for index, places in enumerate(self.places) if places]
        for is_matched, group in groupby(worded, matched.__getitem__):
            if not is_matched:
                run = list(group)
                text = quoted([f" {word}" for index in run for word in self.cues[index].text.split()])
                cues = "a cue matches" if len(run) == 1 else f"{len(run)} cues match"
                message = f"{cues} no speech, and moved with the cues around: {text}"
                start, end = spans[run[0], 0], spans[run, 1].max()
                yield Notice(kind="unmatched", start=float(start), end=float(end), message=message)


def _squeezed_notices(old: Spans, new: Spans) -> list[Notice]:
    squeezed = new[(np.ptp(new, axis=1) < BLINK) & (np.ptp(old, axis=1) > 2 * BLINK)].tolist()
    message = "there is no time for {} of the cues in this recording, so they only flash"
    if not squeezed:
        return []
    start, end = squeezed[0][0], squeezed[-1][1]
    return [Notice(kind="squeezed", start=start, end=end, message=message.format(len(squeezed)))]
