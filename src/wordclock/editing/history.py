"""The steps that can be undone and redone."""

from typing import NamedTuple

from wordclock.transcript import Transcript


class Step(NamedTuple):
    transcript: Transcript
    content: bytes | None = None  # of the file, if it was read from one, which undoing restores exactly


class History(NamedTuple):
    """It is a value, so that a step that cannot be saved is never taken."""

    steps: tuple[Step, ...]
    place: int = 0

    @property
    def now(self) -> Step:
        return self.steps[self.place]

    @property
    def can_undo(self) -> bool:
        return self.place > 0

    @property
    def can_redo(self) -> bool:
        return self.place + 1 < len(self.steps)

    def then(self, step: Step) -> "History":
        return History((*self.steps[: self.place + 1], step), self.place + 1)

    def undone(self) -> "History":
        return self._replace(place=self.place - self.can_undo)

    def redone(self) -> "History":
        return self._replace(place=self.place + self.can_redo)
