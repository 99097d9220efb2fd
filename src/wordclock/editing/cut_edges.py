"""Where exactly a cut begins and ends, between the sounds that stay and those that go."""

from collections.abc import Iterator
from math import ceil, floor, inf
from typing import NamedTuple

GUARD = 0.04  # seconds of pause that go with a removed word, for its onset and decay: twice the timing error
LONGEST_MERGED = 0.5  # seconds; the pauses around a removed word become one, but lose no more than this
# The cost of an edge, for each squared frame by which it is wrong in that way. Only the order matters.
CLIPPED, LEAKED, OVERLONG, OFF_FRAME = 400.0, 100.0, 50.0, 3.0


class Frames(NamedTuple):
    rate: float
    origin: float  # the time of a frame


class Room(NamedTuple):
    """The time from one sound that stays to the next, and the part of it that has to go."""

    start: float
    first: float
    last: float
    end: float
    longest_pause: float = inf


def cut_edges(room: Room) -> tuple[float, float]:
    """Return a cut that leaves one natural pause, which is taken from beside the sounds that stay."""
    before, after = room.first - room.start, room.end - room.last
    guard = GUARD if room.last > room.first else 0.0
    left, right = (pause - min(guard, pause / 2) for pause in (before, after))
    merged = before + after - min(before, after, LONGEST_MERGED) if guard else inf
    pause = min(merged, left + right, room.longest_pause)
    left = min(left, max(pause / 2, pause - right))
    return room.start + left, room.end - (pause - left)


def on_frames(cut: tuple[float, float], room: Room, frames: Frames) -> tuple[float, float]:
    """Return the nearest cut that is a whole number of frames long, so that the picture stays in step.

    Its edges are those of frames too, unless that would clip a word or leave part of a removed one.
    """
    wanted = [(time - frames.origin) * frames.rate for time in cut]
    start, first, last, end = ((time - frames.origin) * frames.rate for time in room[:4])

    def cost(edges: tuple[float, float]) -> float:
        a, b = edges
        clipped = max(start - a, 0) ** 2 + max(b - end, 0) ** 2
        leaked = max(a - first, 0) ** 2 + max(last - b, 0) ** 2 if last > first else 0
        is_overlong = (a - start) + (end - b) > room.longest_pause * frames.rate + 1e-6
        moved = (a - wanted[0]) ** 2 + (b - wanted[1]) ** 2
        return CLIPPED * clipped + LEAKED * leaked + OVERLONG * is_overlong + OFF_FRAME * (a % 1 > 0) + moved

    a, b = min(_candidates(*wanted), key=cost)
    return frames.origin + a / frames.rate, frames.origin + b / frames.rate


def _candidates(start: float, end: float) -> Iterator[tuple[float, float]]:
    for length in range(max(floor(end - start) - 1, 0), ceil(end - start) + 2):
        centred = (start + end - length) / 2
        for first in floor(centred), ceil(centred), centred, start, end - length:
            yield first, first + length
