"""Cue edges on shot changes, by Netflix's timing guide: on a cut, or at least half a second from it.

Each edge has a few places to choose from, and the cheapest path through all of them is taken, since moving
one cue's start moves the end of the one before.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from wordclock.subtitles.cue import FrameGrid
from wordclock.subtitles.styles import Style

NEAR = 500  # ms from a cut within which an edge flickers
# Costs, in which moving an edge by NEAR is 1. The guide gives their order, and the values only keep it.
FLICKER_AT_A_CUT, FLICKER_IN_A_GAP = 10.0, 4.0
NEEDLESS_CROSSING = 2.0  # a cue stays over a cut that its speech does not reach
OFF_THE_CUT = 0.25  # so speech that starts up to 7 frames of 24 before a cut comes with the cut
LINGERING = 0.2  # an end that moves without hiding speech


class Shown(NamedTuple):
    """A cue's times, in ms or in ticks."""

    start: int
    end: int
    speech_end: int


def snapped(cues: Sequence[Shown], shots: Sequence[float], style: Style, until: int) -> list[tuple[int, int]]:
    """Return each cue's new start and end. `shots` are in seconds, and the other times in ms."""
    clock = FrameGrid.at(style.fps)
    rules = ShotRules([clock.nearest(1000 * time) for time in shots], style, clock, clock.at_most(until))
    edges = rules.best_edges([Shown(*map(clock.nearest, cue)) for cue in cues])
    return [(clock.ms(start), clock.ms(end)) for start, end in zip(edges[::2], edges[1::2], strict=True)]


class ShotRules:
    """All in ticks of the style's clock."""

    def __init__(self, cuts: list[int], style: Style, clock: FrameGrid, until: int) -> None:
        self.cuts, self.until, self.near = sorted(cuts), until, clock.nearest(NEAR)
        self.gap = style.gap_frames if style.fps else clock.at_least(style.gap)
        self.shortest, self.longest = clock.at_least(style.shortest), clock.at_most(style.longest)
        self.clear_gap = clock.at_least(style.clear_gap)

    def best_edges(self, cues: Sequence[Shown]) -> list[int]:
        """Return the first cue's start, its end, the second's start and so on."""
        starts = [self._starts(cue) for cue in cues]
        totals, sources = {0: 0.0}, []
        for index, cue in enumerate(cues):
            ends = self._ends(cue, starts[index], starts[index + 1] if index + 1 < len(cues) else {})
            gap = partial(self._gap_cost, cue.start - cues[index - 1].end) if index else lambda _: 0.0
            for places, cost in (starts[index], gap), (ends, partial(self._length_cost, cue.end - cue.start)):
                totals, source = _advanced(totals, places, cost)
                sources.append(source)
        edges = [min(totals, key=totals.__getitem__)]
        for source in reversed(sources):
            edges.append(source[edges[-1]])
        return edges[-2::-1]

    def _between(self, low: int, high: int) -> list[int]:
        return self.cuts[bisect_right(self.cuts, low) : bisect_left(self.cuts, high)]

    def _place_cost(self, place: int, on_a_cut: int) -> float:
        cuts = self._between(place - self.near, place + self.near)
        return 0.0 if on_a_cut in cuts else OFF_THE_CUT + FLICKER_AT_A_CUT * bool(cuts)

    def _starts(self, cue: Shown) -> dict[int, float]:
        """Return where a cue may start, each place with its cost."""
        places, reach = {cue.start}, self.near + self.gap
        for cut in self._between(cue.start - reach, cue.start + reach):
            places |= {cut, cut - self.near, cut + reach}
        # Room for a short cue before it to start on a cut, or for this one to end at one.
        places |= {
            cut + self.shortest + self.gap for cut in self._between(cue.start - 2 * self.shortest, cue.start)
        }
        places |= {cut - self.gap - self.shortest for cut in self._between(cue.start, cue.end + reach)}
        return {
            place: abs(place - cue.start) / self.near + self._place_cost(place, place)
            for place in sorted(places)
            if place == cue.start or (place >= 0 and abs(place - cue.start) < self.near)
        }

    def _ends(self, cue: Shown, starts: dict[int, float], following: dict[int, float]) -> dict[int, float]:
        """Return where a cue may end, given where it and the next one may start."""
        spoken, places = min(cue.speech_end, cue.end), {cue.end}
        earliest, latest = spoken - self.near, min(cue.end + self.near, self.until)
        for cut in self._between(earliest, latest + self.near):
            places |= {cut - self.gap, cut + self.near, cut - self.near}
        places |= {start - gap for start in following for gap in (self.gap, self.clear_gap)}
        places |= {start + length for start in starts for length in (self.shortest, self.longest)}
        return {
            place: (LINGERING * abs(place - cue.end) + max(spoken - place, 0)) / self.near
            + self._place_cost(place, place + self.gap)
            + NEEDLESS_CROSSING * bool(self._between(spoken - self.gap - 1, place))
            for place in sorted(places)
            if place == cue.end or earliest <= place <= latest
        }

    def _length_cost(self, old: int, length: int) -> float:
        return 0.0 if min(self.shortest, old) <= length <= max(self.longest, old) else inf

    def _gap_cost(self, old: int, gap: int) -> float:
        if gap < min(self.gap, old):
            return inf
        return FLICKER_IN_A_GAP if self.gap < gap < self.clear_gap and gap != old else 0.0


def _advanced(
    totals: dict[int, float], places: dict[int, float], cost: Callable[[int], float]
) -> tuple[dict[int, float], dict[int, int]]:
    """Return the cheapest total for each place of the next edge, and the place before that gives it."""
    best = {place: min((total + cost(place - at), at) for at, total in totals.items()) for place in places}
    return {place: best[place][0] + places[place] for place in places}, {p: best[p][1] for p in places}
