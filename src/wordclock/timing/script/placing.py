"""Lay the whole script over the words of a recording, in order."""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

import numpy as np

from wordclock.timing.script.correcting import is_settled_in_window
from wordclock.timing.script.edits import Edit, Verdict, edits
from wordclock.timing.script.matching import Script
from wordclock.timing.script.wording import Wording, spoken_length
from wordclock.transcript import Segment, Word


class Placement:
    """Which timed words stand for which of the script's."""

    def __init__(self, script: Script, segments: list[Segment]) -> None:
        self.script = script
        self.recognized = [word.copy() for segment in segments for word in segment.get("words", ())]
        self.sources = [segment for segment in segments for _ in segment.get("words", ())]
        wording = Wording([word["word"] for word in self.recognized])
        self.edits = list(edits(script, wording, script.compare_whole(wording)))
        self.found: dict[int, Word] = {}  # by place in the script
        self.claimed: set[int] = set()  # of the recognized words
        for edit in self.edits:
            if edit.verdict in (Verdict.AGREED, Verdict.MISHEARD):
                self.found |= dict(zip(edit.script, self._timed(edit), strict=True))
                self.claimed.update(edit.recognized)

    def open_edits(self) -> Iterator[Edit]:
        """Yield the edits that no single window could settle, or that it settled with another copy."""
        windows: list[range] = []
        for _, sources in groupby(self.sources, lambda segment: segment["seek"]):
            count = len(list(sources))
            windows += [range(len(windows), len(windows) + count)] * count
        windows.append(range(0))

        def is_open(edit: Edit) -> bool:
            # A window takes or leaves an edit whole, but of several sentences some may have been said.
            is_mixed = edit.recognized and len(self.script.sentences(edit.script)) > 1
            is_settled = is_settled_in_window(edit, windows[edit.recognized.start]) and not is_mixed
            return edit.verdict in (Verdict.MISHEARD, Verdict.DOUBTFUL) and not is_settled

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
            return recognized
        own = [spoken_length(self.script.words[index]) for index in edit.script]
        places = np.array([0, *accumulate(spoken_length(word["word"]) for word in recognized)])
        times = [word["start"] for word in recognized] + [recognized[-1]["end"]]
        edges = np.interp(np.cumsum([0, *own]) / sum(own), places / places[-1], times).tolist()
        probability = float(np.mean([word["probability"] for word in recognized]))
        return [
            Word(word="", start=start, end=end, probability=probability) for start, end in pairwise(edges)
        ]
