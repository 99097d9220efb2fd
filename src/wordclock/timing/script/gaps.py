"""Gaps, where a script and the first pass still differ: at window edges and in hard passages.

This module walks through them an excerpt at a time. `realigning.py` searches each excerpt.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import itemgetter
from typing import TypedDict

from wordclock.timing.script.edits import Edit, Verdict
from wordclock.timing.script.placing import Placement
from wordclock.transcript import Transcript, Word
from wordclock.windows.merge import middle

LONGEST_GAP = 20.0  # seconds searched at once; the rest of a window is context
CONTEXT = 6.0  # before the gap; after it, half as much
MARGIN = 0.25
SLACK = 1.0  # by which a search may move the words that bound the next gap
EDGE = 1.0  # a word this near the place where an excerpt cuts its gap is left to the next excerpt
LOOK_BACK = 10.0  # before an excerpt, for the words that its search skipped
EMPTY_ROOM = 1.5  # in a shorter pause with no voice in it, nothing was missed
PATIENCE = 3.0  # windows of speech in a row that may fail before the rest is taken to be another text
LATER_PATIENCE = 15  # the same, once some of the gap was found
FIRST_REACH, LATER_REACH = 3, 15  # sentences at which a window may begin, at first and once any may be past
CONTEXT_WORDS = 20


@dataclass(frozen=True)
class ScriptGap:
    """A stretch of the recording, and the script's words that may be said in it."""

    start: float
    end: float
    waiting: range
    before: list[Word]  # the timed words next to it, if any are
    after: list[Word]
    is_sure: bool = False  # that all of the waiting words are said


@dataclass(frozen=True)
class Excerpt:
    """The beginning of a gap, or all of it, with the words in it and around it."""

    start: float
    end: float
    bounds: tuple[float, float]  # of its audio, with the context
    before: list[Word]
    inside: range  # of the recognized words
    after: list[Word]
    language: str
    waiting: range
    is_last: bool  # of its gap
    is_sure: bool
    reach: int  # how many sentences in the words that are said may begin


class Found(TypedDict):
    """The script's words that an excerpt holds, on the media's clock."""

    first: int  # the first one's place in the script
    words: list[Word]
    before: list[Word]  # the nearest words of the context, timed anew
    after: list[Word]


Walk = Generator[Excerpt, Found | None, None]


@dataclass
class GapGroup:
    """Gaps so close that searching one can move the words around the next. Groups are independent."""

    start: float  # of the audio that they need
    end: float
    edits: list[Edit] = field(default_factory=list)


class Gaps:
    def __init__(self, placement: Placement, transcript: Transcript) -> None:
        """Each walk adds to the placement."""
        self.placement, self.transcript = placement, transcript
        self._middles = list(map(middle, placement.recognized))

    def groups(self) -> list[GapGroup]:
        groups: list[GapGroup] = []
        for edit in self.placement.open_edits(lambda edit: self._has_voice(self._gap(edit))):
            gap = self._gap(edit)
            start, end = (
                max(gap.start - CONTEXT - MARGIN - SLACK, 0.0),
                gap.end + CONTEXT / 2 + MARGIN + SLACK,
            )
            if not groups or start > groups[-1].end:
                groups.append(GapGroup(start, end))
            groups[-1].end = end
            groups[-1].edits.append(edit)
        return [group for group in groups if any(self._has_room(self._gap(edit)) for edit in group.edits)]

    def walk(self, group: GapGroup) -> Walk:
        """Yield each excerpt to search, and take what was found in it."""
        for edit in group.edits:
            if self._has_room(gap := self._gap(edit)):
                yield from self._walk_gap(gap)

    def _gap(self, edit: Edit) -> ScriptGap:
        words, (first, stop) = self.placement.recognized, (edit.recognized.start, edit.recognized.stop)
        before, after = (
            words[max(first - CONTEXT_WORDS - 1, 0) : first],
            words[stop : stop + CONTEXT_WORDS + 1],
        )
        start, end = before[-1]["end"] if before else 0.0, after[0]["start"] if after else self._duration
        return ScriptGap(start, end, edit.script, before, after, edit.verdict is Verdict.MISRECOGNIZED)

    @property
    def _duration(self) -> float:
        return self.transcript["duration"]

    def _recognized_in(self, start: float, end: float) -> range:
        return range(bisect_left(self._middles, start), bisect_right(self._middles, end))

    def _has_voice(self, gap: ScriptGap) -> bool:
        spans = self.transcript["untranscribed"]
        first = bisect_right(spans, gap.start, key=itemgetter("end"))
        is_voiced = first < len(spans) and spans[first]["start"] < gap.end
        return is_voiced or bool(self._recognized_in(gap.start, gap.end))

    def _has_room(self, gap: ScriptGap) -> bool:
        # Half a sentence is seldom left unsaid, and its neighbours may have taken its time.
        is_torn = not all(
            self.placement.script.breaks[edge] for edge in (gap.waiting.start, gap.waiting.stop)
        )
        has_time = gap.end - gap.start > EMPTY_ROOM
        return bool(gap.waiting) and (gap.is_sure or is_torn or has_time or self._has_voice(gap))

    def _walk_gap(self, gap: ScriptGap) -> Walk:
        """Go through a gap of any length. Each excerpt begins where the words found so far end."""
        patience, reach, unexplained = PATIENCE, FIRST_REACH, gap
        while patience > 0:
            excerpt = self._excerpt(gap, reach)
            found, reach = (yield excerpt), LATER_REACH
            if found and (words := self._place(found, excerpt)):
                skipped = range(gap.waiting.start, found["first"])
                yield from self._look_back(unexplained, excerpt, skipped, words)
                waiting = range(found["first"] + len(words), gap.waiting.stop)
                before = words if skipped or gap is not unexplained else gap.before[-CONTEXT_WORDS:] + words
                unexplained = gap = ScriptGap(words[-1]["end"], gap.end, waiting, before, gap.after)
                patience = LATER_PATIENCE
                if not self._has_room(gap):
                    return
            elif excerpt.is_last:
                return
            else:
                patience -= 1 if excerpt.inside else 0.25
                gap = replace(gap, start=excerpt.end, before=[])

    def _look_back(self, gap: ScriptGap, excerpt: Excerpt, skipped: range, words: list[Word]) -> Walk:
        """Search the time before some words that were just found for those that were skipped."""
        end = words[0]["start"]
        start = max(gap.start, excerpt.start - LOOK_BACK, end - LONGEST_GAP)
        earlier = ScriptGap(start, end, skipped, gap.before if start == gap.start else [], words)
        if self._has_room(earlier):
            yield from self._walk_gap(earlier)

    def _excerpt(self, gap: ScriptGap, reach: int) -> Excerpt:
        is_last = gap.end <= gap.start + LONGEST_GAP + EDGE
        start, end = gap.start, gap.end if is_last else gap.start + LONGEST_GAP
        before = [word for word in gap.before[-CONTEXT_WORDS:] if word["start"] > start - CONTEXT]
        after = [word for word in gap.after[:CONTEXT_WORDS] if is_last and word["end"] < end + CONTEXT / 2]
        # The audio reaches a little past the context, but not into the next word.
        earlier, later = gap.before[: len(gap.before) - len(before)], gap.after[len(after) :]
        first = max(before[0]["start"] - MARGIN, earlier[-1]["end"] if earlier else 0.0) if before else start
        last = (
            min(after[-1]["end"] + MARGIN, later[0]["start"] if later else self._duration) if after else end
        )
        inside = self._recognized_in(start, end)
        sources = self.placement.sources[max(0, inside.start - 1) : max(inside.start, 1)]
        language = next((s["language"] for s in sources if "language" in s), self.transcript["language"])
        is_sure = gap.is_sure and is_last
        return Excerpt(
            start, end, (first, last), before, inside, after, language, gap.waiting, is_last, is_sure, reach
        )

    def _place(self, found: Found, excerpt: Excerpt) -> list[Word]:
        """Add what was found to the placement, but for words that may be cut. Return the words added."""
        words = list(takewhile(lambda w: excerpt.is_last or w["end"] < excerpt.end - EDGE, found["words"]))
        if not words:
            return []
        self.placement.found.update(enumerate(words, found["first"]))
        self.placement.claimed.update(
            self._recognized_in(words[0]["start"] - MARGIN, words[-1]["end"] + MARGIN)
        )
        # The neighbours may have held these words' time.
        before = zip(reversed(excerpt.before), reversed(found["before"]), strict=False)
        for old, new in [*before, *zip(excerpt.after, found["after"], strict=False)]:
            old["start"], old["end"] = new["start"], new["end"]
            if "phones" in old and "phones" in new:
                old["phones"] = new["phones"]
        return words
