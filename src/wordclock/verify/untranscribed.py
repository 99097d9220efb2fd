"""Voiced sounds that the text leaves out."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from wordclock.timing.spans import merged_spans
from wordclock.transcript import Segment, Span, spoken_words

SHORTEST = 0.1  # seconds


def outside_words(sounds: Iterable[Span], segments: list[Segment]) -> list[Span]:
    """Return the sounds in order and apart, less whatever a word covers.

    Retries, overlapping windows and channels each list their own, and may have words for another's.
    """
    words = sorted((word["start"], word["end"]) for word in spoken_words(segments))
    reached, left = list(accumulate((end for _, end in words), max)), []
    for sound in merged_spans(sounds):
        start, end = sound["start"], sound["end"]
        place = bisect_right(reached, start)
        while start < end:
            stop = min(words[place][0], end) if place < len(words) else end
            if stop - start >= SHORTEST:
                left.append(Span(start=start, end=stop))
            start, place = (reached[place] if place < len(words) else end), place + 1
    return left
