"""Subtitle cues as a script, and the re-timed cues as a transcript."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import Protocol

import numpy as np

from wordclock.options import Options
from wordclock.text.words import has_letters, split_text
from wordclock.timing.retime.drift import Speech, fitted, retime
from wordclock.timing.retime.rhythm import PAUSE, Spans, fit_rhythm
from wordclock.timing.script.matching import Script
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.result import quoted, timed_words, transcript_of
from wordclock.timing.script.wording import Break, spoken_length
from wordclock.transcript import Encode, Notice, Transcript, Word

# Sounds, stage directions and speakers' names: [door], <laughs>, (SIGHS), a line in brackets, JOHN:
NOTE = re.compile(
    r"\[[^\]]*\]|<\w+>|（[^）]*）|\([^a-z)]*\)|^[-\s]*\([^)]*\)|^[->\s]*[A-Z][A-Z .#\d]+:(?=\s)", re.MULTILINE
)
BLINK = 0.1  # seconds
CUE_SHARE = 0.4  # of a cue's letters must be found for it to stand on its own speech
CUE_LETTERS = 20  # or this many, as the rest may be a second language
FILE_SHARE = 0.2  # of the cues must; fewer are names and numbers in a translation


class TimedText(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...
    @property
    def text(self) -> str: ...


def time_order(cues: Sequence[TimedText]) -> list[int]:
    return sorted(range(len(cues)), key=lambda index: (cues[index].start, cues[index].end))


class CueScript:
    """The words of the cues in the order of their times. Those that could be spoken make the script."""

    def __init__(self, cues: Sequence[TimedText], language: str, options: Options) -> None:
        cues = [cues[index] for index in time_order(cues)]
        self.spans = np.array([(cue.start, max(cue.start, cue.end)) for cue in cues]).reshape(-1, 2)
        self.words = [split_text(f" {cue.text}" if cue.text else "", language, options) for cue in cues]
        self.places: list[dict[int, int]] = []  # for each cue: from its words to the script's
        sayable: list[str] = []
        for words in self.words:
            own = _sayable(words)
            self.places.append({index: len(sayable) + count for count, index in enumerate(own)})
            sayable += [words[index].replace("\n", " ") for index in own]
        self.script = Script(sayable)
        for places in filter(None, self.places[1:]):
            self.script.breaks[min(places.values())] = Break.LINE

    def transcript(self, placement: Placement, recognized: Transcript, encode: Encode) -> Transcript:
        """Return a transcript with a segment for each cue, at the cue's new times."""
        unscripted = [word for run in placement.unscripted() for word in run]
        edges = sorted(edge for word in unscripted for edge in (word["start"], word["end"]))
        found = [self._speech(list(places.values()), placement, edges) for places in self.places]
        speech = sum(word["end"] - word["start"] for word in placement.recognized)
        is_same_text = sum(map(bool, found)) > FILE_SHARE * sum(map(bool, self.places))
        if any(found) and (is_same_text or sum(s.end - s.start for s in found if s) > speech / 2):
            spans, matched = retime(self.spans, found)
            notices = list(self._unmatched_notices(spans, matched))
        else:
            spans, message = _by_rhythm(self.spans, placement.recognized)
            matched = [False] * len(spans)
            notices = [Notice(kind="unmatched", start=0.0, end=recognized["duration"], message=message)]
        notices += _squeezed_notices(self.spans, spans)
        timed = [
            placement.found.get(places.get(index, -1)) if is_matched else None
            for words, places, is_matched in zip(self.words, self.places, matched, strict=True)
            for index in range(len(words))
        ]
        words = iter(timed_words([word for words in self.words for word in words], timed, recognized))
        parts = [
            (start, end, [next(words) for _ in own])
            for (start, end), own in zip(spans.tolist(), self.words, strict=True)
        ]
        result = transcript_of(parts, notices, placement, recognized, encode)
        for segment in result["segments"]:
            segment["cue"] = True
        return result

    def _speech(self, places: list[int], placement: Placement, unscripted: list[float]) -> Speech | None:
        said = [place for place in places if place in placement.found]
        lengths = [sum(spoken_length(self.script.words[place]) for place in each) for each in (said, places)]
        if not said or lengths[0] < min(CUE_SHARE * lengths[1], CUE_LETTERS):
            return None
        start, end = placement.found[said[0]]["start"], placement.found[said[-1]]["end"]
        opens = said[0] == places[0] and not _any_between(unscripted, start - PAUSE, start + 0.01)
        return Speech(start, end, opens, not _any_between(unscripted, start + 0.01, end - 0.01), len(said))

    def _unmatched_notices(self, spans: Spans, matched: list[bool]) -> Iterator[Notice]:
        worded = [index for index, places in enumerate(self.places) if places]
        for is_matched, group in groupby(worded, matched.__getitem__):
            if not is_matched:
                run = list(group)
                text = quoted([word for index in run for word in self.words[index]])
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


def _sayable(words: list[str]) -> list[int]:
    text = NOTE.sub(lambda note: " " * len(note[0]), "".join(words))
    ends = accumulate(map(len, words))
    return [
        i
        for i, (word, end) in enumerate(zip(words, ends, strict=True))
        if has_letters(text[end - len(word) : end])
    ]


def _any_between(times: list[float], start: float, end: float) -> bool:
    return bisect_left(times, start) < bisect_left(times, end)


def _by_rhythm(cues: Spans, recognized: list[Word]) -> tuple[Spans, str]:
    """Fit the cues to the pauses. Return their new spans and a message for the user."""
    if not recognized or not len(cues):
        return cues, "there is no speech to time the cues by, so they keep their times"
    fit, is_clear = fit_rhythm(cues, np.array([(word["start"], word["end"]) for word in recognized]))
    spans = fit.moved(cues)
    if (early := spans[:, 0] < 0).any():
        spans[early] = np.maximum(fitted(spans[early], 0.0, spans[~early, 0].min(initial=np.inf)), 0)
    change = f"by {fit.offset:+.2f} s at {fit.rate:.4f} times their pace"
    doubt = "" if is_clear else "; the fit is weak, so check it"
    return spans, f"the cues' text is not what is said, so they moved {change} to fit the pauses{doubt}"
