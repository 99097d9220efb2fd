"""A cue: lines of pieces, and when they are on screen."""

from dataclasses import dataclass
from fractions import Fraction

from wordclock.subtitles.pieces import Piece
from wordclock.subtitles.styles import Style


@dataclass(frozen=True)
class FrameGrid:
    """Counts in frames when there is a frame rate, else in steps of whole milliseconds."""

    tick: float  # ms

    @classmethod
    def at(cls, fps: Fraction | None, step: int = 1) -> "FrameGrid":
        return cls(float(1000 / fps if fps else step))

    def nearest(self, ms: float) -> int:
        return round(ms / self.tick)

    def at_most(self, ms: float) -> int:
        return int((ms + 1e-6) // self.tick)

    def at_least(self, ms: float) -> int:
        return -self.at_most(-ms)

    def ms(self, ticks: int) -> int:
        return round(ticks * self.tick)


@dataclass(slots=True)
class Cue:
    start: int  # ms
    end: int
    lines: list[list[Piece]]
    style: Style

    @property
    def pieces(self) -> list[Piece]:
        return [piece for line in self.lines for piece in line]

    @property
    def texts(self) -> list[str]:
        return [joined(line) for line in self.lines]

    @property
    def has_word_times(self) -> bool:
        return self.lines[0][0].probability is not None

    @property
    def reading_time(self) -> float:
        return self.style.reading_time(sum(map(self.style.width, self.texts)), sum(map(len, self.lines)))

    def word_spans(self) -> list[tuple[int, int]]:
        """Return each piece's times, moved as little as it takes to lie inside the cue with a length."""
        pieces = self.pieces
        for clock in (FrameGrid.at(self.style.fps), FrameGrid(1.0)):
            earliest, latest = clock.nearest(self.start), clock.nearest(self.end)
            if latest - earliest >= len(pieces):
                break
        least = max(1, min(clock.at_least(10), (latest - earliest) // len(pieces)))
        spans = []
        for remaining, piece in zip(range(len(pieces), 0, -1), pieces, strict=True):
            start = min(max(clock.nearest(piece.start), earliest), latest - remaining * least)
            earliest = min(max(clock.nearest(piece.end), start + least), latest - (remaining - 1) * least)
            spans.append((clock.ms(start), clock.ms(earliest)))
        return spans


def joined(pieces: list[Piece]) -> str:
    return "".join([piece.lead + piece.text for piece in pieces])
