"""Gaps, where a script and the first pass still differ: at window edges and in hard passages.

This module walks through them an excerpt at a time. `realigning.py` searches each excerpt.
"""

from bisect import bisect_left
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypedDict

from wordclock.timing.script.edits import Edit, Verdict
from wordclock.timing.script.placing import Placement
from wordclock.transcript import Transcript, Word

LONGEST_GAP = 20.0  # seconds searched at once; the rest of a window is context
CONTEXT = 6.0  # before the gap; after it, half as much
MARGIN = 0.25
SLACK = 1.0  # by which a search may move the words that bound the next gap
EMPTY_ROOM = 1.5  # in a shorter pause with no voice in it, nothing was missed
PATIENCE = 3.0  # windows of speech in a row that may fail before the rest is taken to be another text
LATER_PATIENCE = 15  # the same, once some of the gap was found
FIRST_REACH, LATER_REACH = 3, 15  # sentences at which a window may begin, before and after that
CONTEXT_WORDS = 20


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a gap, with the recognized words in it and around it."""

    start: float
    end: float
    bounds: tuple[float, float]  # of its audio, with the context
    before: list[Word]
    inside: list[Word]
    after: list[Word]
    language: str
    waiting: range  # the script's words that may be said in it
    is_last: bool  # of its gap
    is_sure: bool  # that all of those words are said
    reach: int  # how many sentences in they may begin


class Found(TypedDict):
    """The script's words that an excerpt holds, on the media's clock."""

    first: int  # the first one's place in the script
    words: list[Word]
    replaced: list[int]  # the words inside the excerpt that these stand for
    before: list[Word]  # the nearest words of the context, timed anew
    after: list[Word]


Walk = Generator[Excerpt, Found | None, None]


@dataclass
class GapGroup:
    """Gaps so close that searching one can move the words around the next. Groups are independent."""

    start: float  # of the audio that they need
    end: float
    edits: list[Edit] = field(default_factory=list)


@dataclass
class Gaps:
    placement: Placement  # which each walk adds to
    transcript: Transcript

    def groups(self) -> list[GapGroup]:
        groups: list[GapGroup] = []
        for edit in self.placement.open_edits():
            start, end = self._span(edit)
            start, end = max(start - CONTEXT - MARGIN - SLACK, 0.0), end + CONTEXT / 2 + MARGIN + SLACK
            if not groups or start > groups[-1].end:
                groups.append(GapGroup(start, end))
            groups[-1].end = end
            groups[-1].edits.append(edit)
        return [group for group in groups if any(map(self._has_room, group.edits))]

    def walk(self, group: GapGroup) -> Walk:
        """Yield each excerpt to search, and take what was found in it."""
        for edit in group.edits:
            if self._has_room(edit):
                yield from self._walk_gap(edit)

    def _span(self, edit: Edit) -> tuple[float, float]:
        words, inside = self.placement.recognized, edit.recognized
        start = words[inside.start - 1]["end"] if inside.start else 0.0
        return start, words[inside.stop]["start"] if inside.stop < len(words) else self.transcript["duration"]

    def _has_room(self, edit: Edit) -> bool:
        start, end = self._span(edit)
        voiced = (start < span["end"] and span["start"] < end for span in self.transcript["untranscribed"])
        # Half a sentence is seldom left unsaid, and its neighbours may have taken its time.
        is_torn = not all(
            self.placement.script.breaks[edge] for edge in (edit.script.start, edit.script.stop)
        )
        return bool(edit.recognized) or is_torn or end - start > EMPTY_ROOM or any(voiced)

    def _walk_gap(self, edit: Edit) -> Walk:
        """Go through a gap of any length. Each excerpt takes as much of the script as it holds."""
        (start, end), waiting, rest, patience = self._span(edit), edit.script, edit.recognized, PATIENCE
        while waiting and patience > 0:
            excerpt = self._excerpt(edit, start, end, rest, waiting)
            if found := (yield excerpt):
                self._place(found, excerpt, rest.start)
                waiting = range(found["first"] + len(found["words"]), waiting.stop)
            if excerpt.is_last:
                return
            patience = LATER_PATIENCE if found else patience - (1 if excerpt.inside else 0.25)
            start, rest = excerpt.end, rest[len(excerpt.inside) :]

    def _excerpt(self, edit: Edit, start: float, end: float, rest: range, waiting: range) -> Excerpt:
        """Return the next excerpt of a gap, of which the recognized words `rest` are left."""
        words, before, after = self.placement.recognized, [], []
        inside = words[rest.start : rest.stop]
        if rest.start == edit.recognized.start:
            before = [
                w
                for w in words[max(0, rest.start - CONTEXT_WORDS) : rest.start]
                if w["start"] > start - CONTEXT
            ]
        if is_last := end - start <= LONGEST_GAP:
            after = [w for w in words[rest.stop : rest.stop + CONTEXT_WORDS] if w["end"] < end + CONTEXT / 2]
        else:
            end = _pause_near(inside, start + LONGEST_GAP)
            inside = inside[: bisect_left(inside, end, key=lambda word: word["end"])]
        first, stop = rest.start - len(before), rest.stop + len(after)
        bounds = self._start_of(first) if before else start, self._end_of(stop) if after else end
        sources = self.placement.sources[max(0, rest.start - 1) : max(rest.start, 1)]
        language = next((s["language"] for s in sources if "language" in s), self.transcript["language"])
        is_sure = edit.verdict is Verdict.MISHEARD and is_last
        reach = FIRST_REACH if waiting == edit.script else LATER_REACH
        return Excerpt(start, end, bounds, before, inside, after, language, waiting, is_last, is_sure, reach)

    def _start_of(self, first: int) -> float:
        """Return a time a little before this recognized word, but not inside the one before."""
        words = self.placement.recognized
        return max(words[first]["start"] - MARGIN, words[first - 1]["end"] if first else 0.0)

    def _end_of(self, stop: int) -> float:
        words = self.placement.recognized
        limit = words[stop]["start"] if stop < len(words) else self.transcript["duration"]
        return min(words[stop - 1]["end"] + MARGIN, limit)

    def _place(self, found: Found, excerpt: Excerpt, first_inside: int) -> None:
        self.placement.found.update(enumerate(found["words"], found["first"]))
        self.placement.claimed.update(first_inside + place for place in found["replaced"])
        # The neighbours may have held these words' time.
        before = zip(reversed(excerpt.before), reversed(found["before"]), strict=False)
        for old, new in [*before, *zip(excerpt.after, found["after"], strict=False)]:
            old["start"], old["end"] = new["start"], new["end"]


def _pause_near(words: list[Word], latest: float) -> float:
    """Return the middle of the longest pause in the ten seconds before this time."""
    edges = [
        (-float("inf"), -float("inf")),
        *((word["start"], word["end"]) for word in words),
        (latest, latest),
    ]
    pauses = [(max(end, latest - 10), min(start, latest)) for (_, end), (start, _) in pairwise(edges)]
    start, end = max(pauses, key=lambda pause: pause[1] - pause[0])
    return (start + end) / 2 if start <= end else latest
