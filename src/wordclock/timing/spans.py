"""Spans of time that may overlap."""

from collections.abc import Iterable
from operator import itemgetter

from wordclock.transcript import Span


def merged_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort the spans and merge those that overlap. Where both have a field, the earlier one's stays."""
    kept: list[Span] = []
    for span in sorted(spans, key=itemgetter("start")):
        if kept and span["start"] < kept[-1]["end"]:
            kept[-1] = {**span, **kept[-1], "end": max(kept[-1]["end"], span["end"])}
        else:
            kept.append(span.copy())
    return kept
