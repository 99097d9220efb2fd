"""The state of `align`'s second pass, which walks through many groups of gaps side by side."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from wordclock.backends.base import Floats
from wordclock.media.mel import WINDOW_SAMPLES
from wordclock.pipeline.base import Checkpoints
from wordclock.pipeline.transcribe_job import Input
from wordclock.timing.script.gaps import Excerpt, Found, GapGroup, Gaps, Walk
from wordclock.timing.script.realigning import ExcerptTask
from wordclock.transcript import SAMPLE_RATE
from wordclock.windows.plan import Tape

LONGEST_HELD = 60.0  # seconds; a longer group is read as it goes, so no later one can begin beside it


@dataclass(eq=False)
class Walker:
    group: GapGroup
    walk: Walk
    tape: Tape  # from the group's start on
    found: Found | None = None  # in its last excerpt
    kept: int = 0  # the tape's first sample that may still be needed

    def samples(self, start: float, end: float) -> Floats:
        origin = round(self.group.start * SAMPLE_RATE)
        first, stop = (max(round(time * SAMPLE_RATE) - origin, 0) for time in (start, end))
        self.kept = max(self.kept, first - 2 * WINDOW_SAMPLES)  # a later excerpt may look back
        return self.tape.samples(self.kept, max(stop, self.kept))[first - self.kept :]


class SecondPass:
    def __init__(self, gaps: Gaps, source: Input, saved: Checkpoints | None) -> None:
        self._gaps, self._options, self._saved = gaps, source.options, saved
        self._waiting = deque(gaps.groups())
        spans = [(group.start, group.end) for group in self._waiting]
        self.pieces = source.loader.load(source.audio, partial(pieces_of, spans=spans))
        self._ready: deque[Walker] = deque()
        self._out: dict[ExcerptTask, Walker] = {}

    @property
    def is_finished(self) -> bool:
        return not (self._waiting or self._ready or self._out)

    @property
    def groups_left(self) -> int:
        return len(self._waiting) + len(self._ready) + len(self._out)

    def next_task(self) -> ExcerptTask | None:
        while walker := self._ready.popleft() if self._ready else self._next_walker():
            if excerpt := self._next_excerpt(walker):
                task = ExcerptTask(
                    excerpt, walker.samples(*excerpt.bounds), self._gaps.placement.script, self._options
                )
                self._out[task] = walker
                return task
        return None

    def accept(self, task: ExcerptTask, found: Found | None) -> None:
        walker = self._out.pop(task)
        walker.found = found
        self._ready.append(walker)
        if self._saved:
            self._saved.put(_key(task.excerpt), [found])

    def _next_walker(self) -> Walker | None:
        if not self._waiting or any(_is_long(walker.group) for walker in self._out.values()):
            return None
        group = self._waiting.popleft()
        pieces = self._pieces_of(group)
        return Walker(group, self._gaps.walk(group), Tape(pieces if _is_long(group) else list(pieces)))

    def _next_excerpt(self, walker: Walker) -> Excerpt | None:
        """Advance a walk past the excerpts that an earlier run has searched."""
        try:
            excerpt = walker.walk.send(walker.found)
            while self._saved and (earlier := self._saved.get(_key(excerpt))):
                excerpt = walker.walk.send(earlier[0])
        except StopIteration:
            return None
        return excerpt

    def _pieces_of(self, group: GapGroup) -> Iterator[Floats]:
        while (piece := self.pieces.peek()) and piece[0] <= group.start:
            self.pieces.take()
            if piece[0] == group.start:  # and not what a long group before it left unread
                yield piece[1]


def pieces_of(
    blocks: Iterable[Floats], spans: Sequence[tuple[float, float]]
) -> Iterator[tuple[float, Floats]]:
    """Yield the samples of each span in pieces, each with its span's start."""
    tape = Tape(blocks)
    for start, end in spans:
        stop = round(end * SAMPLE_RATE)
        for first in range(round(start * SAMPLE_RATE), stop, WINDOW_SAMPLES):
            yield start, tape.samples(first, min(first + WINDOW_SAMPLES, stop))


def _is_long(group: GapGroup) -> bool:
    return group.end - group.start > LONGEST_HELD


def _key(excerpt: Excerpt) -> str:
    return f"gap {excerpt.start:.3f} {excerpt.end:.3f} {excerpt.waiting.start} {excerpt.waiting.stop}"
