"""Lay the whole script over the words of a recording, in order."""

from collections.abc import Callable, Iterator
from itertools import accumulate, groupby, pairwise
from statistics import fmean

import numpy as np

from wordclock.text.words import word_key
from wordclock.timing.script.correcting import is_settled_in_window
from wordclock.timing.script.edits import Edit, Verdict, edits
from wordclock.timing.script.matching import Script
from wordclock.timing.script.trust import trusted
from wordclock.timing.script.wording import Wording, spoken_length
from wordclock.transcript import Segment, Word

READABLE = 0.6  # the mean probability of a window's words from which the model can tell what was not said


class Placement:
    """Which timed words stand for which of the script's."""

    def __init__(self, script: Script, segments: list[Segment]) -> None:
        self.script = script
        self.recognized = [word.copy() for segment in segments for word in segment.get("words", ())]
        self.sources = [segment for segment in segments for _ in segment.get("words", ())]
        self._wording = wording = Wording([word["word"] for word in self.recognized])
        scores = [word.get("score", 1.0) for word in self.recognized]
        stretches = trusted(script, wording, script.compare_whole(wording), scores)
        self.edits = list(edits(script, wording, stretches))
        self.found: dict[int, Word] = {}  # by place in the script
        self.claimed: set[int] = set()  # of the recognized words
        for edit in self.edits:
            if edit.verdict in (Verdict.AGREED, Verdict.MISRECOGNIZED):
                self.found |= dict(zip(edit.script, self._timed(edit), strict=True))
                self.claimed.update(edit.recognized)

    def open_edits(self, has_voice: Callable[[Edit], bool]) -> Iterator[Edit]:
        """Yield the edits for the second pass: all but unsaid words that a window has already ruled out."""
        windows: list[range] = []  # for each recognized word; empty if the model could hardly read it
        for _, sources in groupby(self.sources, lambda segment: segment["seek"]):
            own = range(len(windows), len(windows) + len(list(sources)))
            is_readable = fmean(self.recognized[index]["probability"] for index in own) >= READABLE
            windows += [own if is_readable else range(0)] * len(own)
        windows.append(range(0))

        def is_open(edit: Edit) -> bool:
            if is_settled_in_window(self.script, self._wording, edit, windows[edit.recognized.start]):
                return has_voice(edit)
            return edit.verdict in (Verdict.MISRECOGNIZED, Verdict.DOUBTFUL)

        for run in (list(group) for opened, group in groupby(self.edits, is_open) if opened):
            script = range(run[0].script.start, run[-1].script.stop)
            recognized = range(run[0].recognized.start, run[-1].recognized.stop)
            yield Edit(run[0].verdict if len(run) == 1 else Verdict.DOUBTFUL, script, recognized)

    def unscripted(self) -> list[list[Word]]:
        """Return the runs of recognized words that stand for nothing in the script."""
        groups = groupby(range(len(self.recognized)), self.claimed.__contains__)
        return [[self.recognized[index] for index in run] for claimed, run in groups if not claimed]

    def _timed(self, edit: Edit) -> list[Word]:
        """Return a timed word for each script word, sharing time by letters if the texts differ."""
        recognized = self.recognized[edit.recognized.start : edit.recognized.stop]
        if len(recognized) == len(edit.script):
            for word, index in zip(recognized, edit.script, strict=True):
                if "phones" in word and word_key(word["word"]) != word_key(self.script.words[index]):
                    del word["phones"]
            return recognized
        own = [spoken_length(self.script.words[index]) for index in edit.script]
        places = np.array([0, *accumulate(spoken_length(word["word"]) for word in recognized)])
        times = [word["start"] for word in recognized] + [recognized[-1]["end"]]
        edges = np.interp(np.cumsum([0, *own]) / sum(own), places / places[-1], times).tolist()
        shared = Word(word="", start=0.0, end=0.0, probability=fmean(w["probability"] for w in recognized))
        if scores := [word["score"] for word in recognized if "score" in word]:
            shared["score"] = round(fmean(scores), 3)
        return [{**shared, "start": start, "end": end} for start, end in pairwise(edges)]
