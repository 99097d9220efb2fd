"""Cut a stream of samples into windows: at pauses where there are any, and with overlap where not."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from wordclock.backends.base import Floats
from wordclock.media.mel import FRAME_RATE, HOP, WINDOW_FRAMES
from wordclock.options import Options
from wordclock.transcript import SAMPLE_RATE, Window
from wordclock.vad.levelling import turned_up
from wordclock.vad.loudness import Loudness, frame_at, readable

# In frames of 10 ms.
MARGIN = 30  # of silence kept beside sound
OVERLAP = 500
EARLIEST_CUT = 1200
AMPLE_PAUSE = 70  # a longer pause is no better a place to cut
LONGEST_UNCHECKED = 300  # of faint, steady noise before a window
SHORTEST_CLIP = 10
PAUSE_PER_FILL = 0.06  # how much longer a pause must be to be worth a window that is one frame less full


@dataclass
class Clip:
    """A window with its sound. Times are seconds on the media's clock."""

    start: float
    samples: Floats
    loudness: Loudness
    valid_start: float
    valid_end: float
    overlap: float = 0.0  # with the window before
    shared_from: float = inf  # where the next window starts, if that is inside this one

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def window(self) -> Window:
        edges = self.start, self.end, self.overlap, self.valid_start, self.valid_end
        return Window(
            start=edges[0], end=edges[1], overlap=edges[2], valid_start=edges[3], valid_end=edges[4]
        )

    def turned_up(self, stretches: Sequence[tuple[int, int]]) -> "Clip":
        """Return it with some of its faint stretches as loud as the rest."""
        if not stretches:
            return self
        gains = np.zeros(self.loudness.frames, np.float32)
        for first, stop in stretches:
            gains[first:stop] = self.loudness.faint_gains[first:stop]
        samples = turned_up(readable(self.samples), 10 ** (gains / 20))
        return replace(self, samples=samples, loudness=Loudness(self.loudness.levels + gains))

    def part(self, first: int, stop: int) -> "Clip":
        """Return some of its frames as a window of their own."""
        start, samples = self.start + first / FRAME_RATE, self.samples[first * HOP : stop * HOP]
        valid = max(start, self.valid_start), min(start + len(samples) / SAMPLE_RATE, self.valid_end)
        return Clip(start, samples, self.loudness.part(first, stop), *valid)


class Tape:
    """Random access to the near future of a stream. What lies before the last place asked for is let go."""

    def __init__(self, blocks: Iterable[Floats], first: int = 0) -> None:
        self.blocks, self.held = iter(blocks), np.zeros(0, np.float32)
        self.length = first  # samples read so far, and those before the first block

    def samples(self, start: int, stop: int) -> Floats:
        parts = [self.held[max(len(self.held) - (self.length - start), 0) :]]
        while self.length < stop and (block := next(self.blocks, None)) is not None:
            parts.append(
                block[max(start - self.length, 0) :] if self.length + len(block) > start else block[:0].copy()
            )
            self.length += len(block)
        self.held = joined(parts)
        return self.held[: stop - start]

    def run_out(self) -> None:
        self.length += sum(map(len, self.blocks))


def joined(parts: list[Floats]) -> Floats:
    """Join arrays, without a copy if they lie end to end in one array, as samples in memory do."""
    filled = [part for part in parts if len(part)]
    whole = filled[0].base if filled else None
    if isinstance(whole, np.ndarray) and whole.flags.c_contiguous:
        starts = [part.ctypes.data for part in filled]
        stops = [start + part.nbytes for start, part in zip(starts, filled, strict=True)]
        if starts[1:] == stops[:-1] and all(
            part.base is whole and part.flags.c_contiguous for part in filled
        ):
            return np.ndarray(sum(map(len, filled)), filled[0].dtype, whole, starts[0] - whole.ctypes.data)
    return np.concatenate(parts)


def pause_near(loudness: Loudness, frame: int, reach: int) -> int:
    """Return the best place to cut within `reach` of a frame: a long pause, or else the deepest lull."""
    middles = loudness.pauses.mean(axis=1)
    away = np.maximum(abs(middles - frame) - np.diff(loudness.pauses)[:, 0] / 2, 0)
    inside = (loudness.pauses[:, 0] > 0) & (loudness.pauses[:, 1] < loudness.frames) & (away <= reach)
    if inside.any():
        merit = np.minimum(np.diff(loudness.pauses)[:, 0], AMPLE_PAUSE) - AMPLE_PAUSE / 2 * away / reach
        return int(middles[inside][merit[inside].argmax()])
    first = max(frame - reach // 2, 0)
    levels = loudness.levels[:, first : frame + reach // 2].sum(axis=0)
    return first + int(np.convolve(levels - levels.max(), np.hanning(15), "same").argmin())


def plan(blocks: Iterable[Floats], options: Options) -> Iterator[Clip]:
    """Yield a recording's windows in order, and read it to its end."""
    tape = Tape(blocks)
    for start, end in options.clips:
        last = inf if end == inf else round(end * SAMPLE_RATE)
        yield from cut(tape, frame_at(start), last, options.fixed_windows)
    tape.run_out()


def cut(
    tape: Tape, frame: int, last_sample: float, fixed: tuple[float, float, float] | None
) -> Iterator[Clip]:
    length, left, right = map(frame_at, fixed) if fixed else (WINDOW_FRAMES, OVERLAP // 2, OVERLAP // 2)
    overlapping = False
    while True:
        ahead = tape.samples(frame * HOP, int(min((frame + length + 1) * HOP, last_sample)))
        # A clip of 30 s often decodes to a few samples more, which are not worth a second window.
        is_last, samples = len(ahead) // HOP <= length, ahead[: length * HOP]
        loudness = Loudness.of(samples)
        if loudness.frames < SHORTEST_CLIP and not overlapping:
            return
        lead = 0 if fixed or overlapping else silent_lead(loudness)
        if lead and (lead < LONGEST_UNCHECKED or loudness.silent[:lead].mean() > 0.9):
            if is_last and loudness.still.all():
                return
            frame += lead
            continue
        # A long stretch of steady noise is a window of its own, which the VAD will most likely rule out.
        is_last = is_last and not lead
        stop = lead or (length if is_last else None if fixed else best_pause(loudness))
        start = frame / FRAME_RATE
        clip = Clip(start, samples[: (stop or length) * HOP], loudness.part(0, stop or length), start, inf)
        clip.valid_end = clip.end
        if overlapping:
            clip.overlap, clip.valid_start = (left + right) / FRAME_RATE, (frame + left) / FRAME_RATE
        overlapping = stop is None
        frame += stop or length - left - right
        if overlapping:
            clip.shared_from, clip.valid_end = frame / FRAME_RATE, (frame + left) / FRAME_RATE
        yield clip
        if is_last:
            return


def silent_lead(loudness: Loudness) -> int:
    """Return the frames to skip before the first sound."""
    lead = loudness.frames if loudness.still.all() else int(loudness.still.argmin())
    return lead - MARGIN if lead > 2 * MARGIN else 0


def best_pause(loudness: Loudness) -> int | None:
    """Return the frame to cut at. A long pause more likely ends a sentence; a late one fills the window."""
    pauses = loudness.pauses
    if len(pauses) and pauses[-1, 1] == loudness.frames and loudness.still[-1]:
        # What follows is most likely skipped, so nothing is lost by ending early.
        return min(int(np.flatnonzero(~loudness.still).max(initial=0)) + MARGIN, loudness.frames)
    starts, stops = pauses[pauses[:, 1] > EARLIEST_CUT].T
    if not len(starts):
        return None
    cuts = np.maximum((starts + stops) // 2, stops - MARGIN)
    return int(cuts[(np.minimum(stops - starts, AMPLE_PAUSE) + PAUSE_PER_FILL * cuts).argmax()])
