"""Cuts a passage into cues: the cheapest of all ways, by dynamic programming over a bounded look-back."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from math import inf

from wordclock.subtitles.breaks import BOUND, CLAUSE, FORBIDDEN, SENTENCE, break_costs
from wordclock.subtitles.pieces import Opening, Piece
from wordclock.subtitles.schedule import EARLIEST_LEAD
from wordclock.subtitles.styles import Style
from wordclock.subtitles.wrapping import Ruler, Wrapping

# The costs of cues, on the scale of those of breaks.
CUE = 5.0
FEWEST_CUES = 200.0  # the price of a cue where the segments already say where cues end
COUNTED_CUE = 2.0  # the same under a limit on words: so low that one more cue beats a torn phrase
EARLY_BREAK = 1e-7  # for each piece still to come, so that of equal layouts the first cues are fullest
SENTENCE_BONUS = 8.0
PAUSE_BONUS = 0.02  # for each ms of a pause, past the first 300, that no cue has to span
SCRAP = 12.0  # a cue of one word, or of under 40% of a line
OVER_SPEED = 12.0  # for any breach of the reading speed, however slight
TOO_FAST = 12.0  # for each 3 s of text at twice the speed
COMES_EARLY = 15.0  # a cue that lasts long enough only if it comes before its speech
TOO_SHORT = 120.0
TOO_LONG = 400.0
TWO_SPEAKERS = 30.0
LONGEST_PAUSE = 2500  # ms inside a cue
MOST_PIECES = 120  # in a cue, whatever the limits: this keeps the time linear


class CueSearch:
    """Pieces that share a style, with all that the cost of a cue needs worked out once."""

    def __init__(self, pieces: list[Piece], style: Style, most_words: int | None, until: int) -> None:
        self.pieces, self.style, self.most_words = pieces, style, most_words
        self.breaks = break_costs(pieces)
        self._hold_short_segments()
        self.ruler = Ruler(pieces, self.breaks, style)
        self.word_numbers = list(accumulate(int(piece.place >= 0) for piece in pieces))
        self.starts = [piece.start for piece in pieces]
        # Snapping to frames can lengthen a cue at both ends.
        self.longest = style.longest - (float(2000 / style.fps) if style.fps else 20)
        # By stop: the time by which a cue that ends there has to go.
        self.deadlines = [start - style.gap for start in self.starts] + [until]
        self.latest_ends = [0, *map(self._latest_end, range(1, len(pieces) + 1))]

    def _hold_short_segments(self) -> None:
        """Forbid breaks inside a segment of up to three untimed words, whose times would be a bad guess."""
        edges = [index for index, piece in enumerate(self.pieces) if piece.place == 0] + [len(self.pieces)]
        for first, stop in pairwise(edges):
            if stop - first <= 3 and self.pieces[first].probability is None:
                self.breaks[first + 1 : stop] = [FORBIDDEN + cost for cost in self.breaks[first + 1 : stop]]

    def _latest_end(self, stop: int) -> int:
        """Return how long a cue may stay: a little after its speech, or up to the next to avoid a flicker."""
        end, deadline = self.pieces[stop - 1].end + self.style.linger, self.deadlines[stop]
        closes = stop < len(self.pieces) and self.starts[stop] - end < self.style.clear_gap
        return deadline if closes else min(end, deadline)

    def _must_open(self, index: int) -> bool:
        before, piece = self.pieces[index - 1], self.pieces[index]
        if piece.start - before.end > LONGEST_PAUSE:
            return True
        if self.most_words:
            return piece.speaker != before.speaker or (piece.place == 0 and self.breaks[index] < BOUND)
        if piece.opens >= Opening.PARAGRAPH and piece.speaker == before.speaker:
            return True
        return piece.place == 0 and None in (piece.probability, before.probability)

    def _opening_cost(self, index: int) -> float:
        piece, cost = self.pieces[index], self.breaks[index]
        if self.most_words:
            return cost + COUNTED_CUE + EARLY_BREAK * (len(self.pieces) - index)
        if piece.probability is None:
            return cost + FEWEST_CUES
        pause = piece.start - self.pieces[index - 1].end if index else 0
        return cost + CUE - (SENTENCE_BONUS if cost == SENTENCE else 0) - PAUSE_BONUS * max(0, pause - 300)

    def _dialogue(self, first: int, turn: int, stop: int) -> Wrapping:
        """Return the cost of a cue that two speakers share. Each must fit one line, dash included."""
        ruler, style = self.ruler, self.style
        widest = max(ruler.right[turn] - ruler.left[first], ruler.right[stop] - ruler.left[turn])
        fits = style.line_count > 1 and widest + style.width(style.dash) <= style.line_width
        return TWO_SPEAKERS if fits else inf, (turn,)

    def _reading_cost(self, first: int, stop: int) -> float:
        style, start = self.style, self.starts[first]
        if self.most_words:
            return 0.0
        cost, room = 0.0, self.deadlines[stop] - start
        if room < style.shortest:
            silence = start - (self.pieces[first - 1].end + style.shortest if first else 0)
            can_come_early = style.shortest - room <= min(silence, EARLIEST_LEAD)
            cost += (COMES_EARLY if can_come_early else TOO_SHORT) * (2 - room / style.shortest)
        width = self.ruler.right[stop] - self.ruler.left[first]
        needed = style.reading_time(width, stop - first)
        shown = max(self.latest_ends[stop] - start, style.shortest)
        if needed > shown:
            # The excess is weighted by the text, so that it costs the same however many cues it is cut into.
            cost += OVER_SPEED + TOO_FAST * min(needed / shown - 1, 1) * needed / 3000
        fill = width / style.line_width
        if fill < 0.4 or stop - first == 1:
            whole = self.breaks[first] < CLAUSE / 2 and self.breaks[stop] < CLAUSE / 2
            cost += SCRAP * (max(0, 1 - fill / 0.4) + (stop - first == 1)) * (0.4 if whole else 1)
        return cost

    def _first_in_time(self, stop: int, earliest: int) -> int:
        """Return the earliest piece with which a cue that ends at `stop` does not last too long."""
        end, deadline = self.pieces[stop - 1].end, self.deadlines[stop]
        if deadline + self.style.gap - end < self.style.clear_gap:
            end = deadline  # a gap that will be closed counts toward the cue's length
        return bisect_left(self.starts, end - self.longest, earliest, stop - 1)

    def _last_cue(self, stop: int, floor: int, turn: int, totals: list[float]) -> Wrapping:
        """Return the least cost up to `stop`, and the first piece of each line of the cue that ends there."""
        reaches = self.ruler.earliest_starts(stop)
        floor = max(floor, reaches[-1], stop - MOST_PIECES)
        if self.most_words:
            floor = max(
                floor, bisect_left(self.word_numbers, self.word_numbers[stop - 1] - self.most_words + 1)
            )
        lowest = in_time = self._first_in_time(stop, floor)
        while lowest > floor and self.breaks[lowest] >= FORBIDDEN:
            lowest -= 1
        best: Wrapping = inf, ()
        # No cue costs less than nothing, so most starts are ruled out before they are measured or wrapped.
        for first in sorted(range(lowest, stop), key=totals.__getitem__):
            if totals[first] >= best[0]:
                break
            cost = totals[first] + self._reading_cost(first, stop) + TOO_LONG * (first < in_time)
            if cost < best[0]:
                if first < turn:
                    extra, cuts = self._dialogue(first, turn, stop)
                else:
                    extra, cuts = self.ruler.wrap(first, stop, reaches, best[0] - cost)
                if cost + extra < best[0]:
                    best = cost + extra, (first, *cuts)
        return best

    def cues(self) -> list[list[list[Piece]]]:
        """Return each cue as its lines."""
        pieces = self.pieces
        totals = [0.0]  # totals[n]: the first n pieces laid out, and a cue opened after them
        chosen: list[tuple[int, ...]] = [()]
        floor = turn = 0
        for stop in range(1, len(pieces) + 1):
            cost, lines = self._last_cue(stop, floor, turn, totals)
            chosen.append(lines)
            if stop == len(pieces):
                break
            totals.append(cost + self._opening_cost(stop))
            if pieces[stop].speaker != pieces[stop - 1].speaker:
                floor, turn = max(floor, turn), stop
            if self._must_open(stop):
                floor = stop
        cues, stop = [], len(pieces)
        while stop:
            cues.append([pieces[start:end] for start, end in pairwise((*chosen[stop], stop))])
            stop = chosen[stop][0]
        return cues[::-1]


def grouped(
    pieces: list[Piece], style: Style, most_words: int | None, until: int
) -> Iterator[list[list[Piece]]]:
    """Yield each cue as its lines. A segment that is to be one cue is only wrapped."""
    edges = [0]
    for index, piece in enumerate(pieces[1:], 1):
        if piece.opens == Opening.WHOLE_CUE or (pieces[edges[-1]].opens == Opening.WHOLE_CUE and piece.opens):
            edges.append(index)
    for first, stop in pairwise([*edges, len(pieces)]):
        part = pieces[first:stop]
        if part[0].opens == Opening.WHOLE_CUE and len(part) <= MOST_PIECES:
            yield _wrapped(part, style)
        else:
            deadline = pieces[stop].start - style.gap if stop < len(pieces) else until
            yield from CueSearch(part, style, most_words, deadline).cues()


def _wrapped(pieces: list[Piece], style: Style) -> list[list[Piece]]:
    """Wrap the pieces to the style's width, on more lines than it allows if need be."""
    ruler = Ruler(pieces, break_costs(pieces), replace(style, line_count=len(pieces)))
    reaches = ruler.earliest_starts(len(pieces))
    _, cuts = ruler.wrap(0, len(pieces), reaches, inf)
    return [pieces[start:end] for start, end in pairwise((0, *cuts, len(pieces)))]
