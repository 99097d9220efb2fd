"""Join windows' segments into one timeline. What two windows both transcribed is kept once."""

from bisect import bisect_left
from difflib import SequenceMatcher
from itertools import groupby
from math import inf

from wordclock.text.words import word_key
from wordclock.transcript import SAMPLE_RATE, Encode, Segment, Word, settle_times, spoken_words
from wordclock.windows.plan import Clip

SLACK = 0.05  # seconds by which the same word may miss itself in two windows
EDGE = 0.3  # a word this near the edge of its window may be cut
ENOUGH_CONTEXT = 3  # words that agree in a row


class Timeline:
    def __init__(self, encode: Encode) -> None:
        self.encode = encode
        self.open: list[Segment] = []  # those that the next window may cover too
        self.settled_until = 0.0

    def add(self, clip: Clip, segments: list[Segment]) -> list[Segment]:
        """Take a window's segments; return those that no later window can change."""
        segments = self.in_order(segments)
        joined = self.joined(clip, segments) if clip.overlap else self.open + segments
        # Counted as the duration is. A window's start plus its length can pass that in the last digit.
        latest = round(clip.end * SAMPLE_RATE) / SAMPLE_RATE
        settle_times(list(spoken_words(joined)), self.settled_until, latest)
        count = next(
            (i for i, one in enumerate(joined) if one["words"][-1]["end"] > clip.shared_from), len(joined)
        )
        final, self.open = joined[:count], joined[count:]
        for segment in final:
            words = segment["words"]
            segment["start"], segment["end"] = words[0]["start"], words[-1]["end"]
            self.settled_until = segment["end"]
        return final

    def in_order(self, segments: list[Segment]) -> list[Segment]:
        """Sort segments. One that has the text of a retry inside it is split."""
        segments = sorted(segments, key=lambda segment: segment["start"])
        ordered = []
        for index, segment in enumerate(segments):
            later = [other["start"] for other in segments[index + 1 :] if other["start"] < segment["end"]]
            for _, run in groupby(segment["words"], lambda word: bisect_left(later, word["start"])):  # noqa: B023
                words = list(run)
                ordered.append(
                    segment if len(words) == len(segment["words"]) else self.with_words(segment, words)
                )
        return sorted(ordered, key=lambda segment: segment["words"][0]["start"])

    def joined(self, clip: Clip, segments: list[Segment]) -> list[Segment]:
        early, late = list(spoken_words(self.open)), list(spoken_words(segments))
        kept, dropped = seam(early, late, clip, SLACK, self.settled_until)
        before, after = self.cut(self.open, 0, kept), self.cut(segments, dropped, len(late))
        if before and after and before[-1] not in self.open and after[0] not in segments:
            # The seam fell inside a segment that both windows have.
            before[-1] = self.with_words(before[-1], before[-1]["words"] + after.pop(0)["words"])
        return before + after

    def cut(self, segments: list[Segment], first: int, stop: int) -> list[Segment]:
        """Return what is left of them with only the words from `first` up to `stop`."""
        left = []
        for segment in segments:
            whole = segment["words"]
            if words := whole[max(first, 0) : max(stop, 0)]:
                left.append(segment if len(words) == len(whole) else self.with_words(segment, words))
            first, stop = first - len(whole), stop - len(whole)
        return left

    def with_words(self, segment: Segment, words: list[Word]) -> Segment:
        text = "".join(word["word"] for word in words)
        return {**segment, "text": text, "tokens": self.encode(text), "words": words}


def middle(word: Word) -> float:
    return (word["start"] + word["end"]) / 2


def bare(word: Word) -> str:
    return word_key(word["word"])


def same_word(one: Word, other: Word, slack: float) -> bool:
    if one["start"] - slack >= other["end"] or other["start"] - slack >= one["end"]:
        return False
    return SequenceMatcher(None, bare(one), bare(other)).ratio() >= 0.8


def seam(early: list[Word], late: list[Word], clip: Clip, slack: float, settled: float) -> tuple[int, int]:
    """Return how many of the earlier window's words to keep, and how many of the later one's to drop."""
    boundary, shared_until = clip.valid_start, clip.start + clip.overlap
    candidates = [(j, word) for j, word in enumerate(late) if word["start"] < shared_until + slack]
    pairs = {(i, j) for i, one in enumerate(early) for j, other in candidates if same_word(one, other, slack)}

    def merit(pair: tuple[int, int]) -> tuple[float, ...]:
        i, j = pair
        agreeing = sum((i + step, j + step) in pairs for step in range(-ENOUGH_CONTEXT, ENOUGH_CONTEXT + 1))
        apart = abs(middle(early[i]) - middle(late[j]))
        return min(agreeing, ENOUGH_CONTEXT), -abs(middle(early[i]) - boundary) - 4 * apart, -i, -j

    if pairs:
        # Cross over at a word that both have, and take it from the window that it is valid in.
        i, j = max(pairs, key=merit)
        return (i + 1, j + 1) if middle(early[i]) < boundary else (i, j)
    # They agree on nothing. Each keeps its own side, and what it alone has on the other.
    first_late = next((word["start"] for word in late if middle(word) >= boundary), inf)
    kept = sum(middle(w) < boundary or w["end"] <= min(first_late, shared_until - EDGE) for w in early)
    after = max(early[kept - 1]["end"] if kept else settled, clip.start + EDGE)
    return kept, sum(middle(word) < boundary and word["start"] < after for word in late)
