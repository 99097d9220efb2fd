"""When each cue comes and goes: with its first sound, long enough to read, and with clean gaps."""

from wordclock.options import WriterOptions
from wordclock.subtitles.cue import Cue, FrameGrid
from wordclock.subtitles.pieces import SHORTEST_PIECE, Opening

EARLIEST_LEAD = 500  # ms that a cue may come before its speech, if it is too short otherwise
LATEST_LAG = 250  # ms that the next cue may be held back for the same reason


class Schedule:
    """One style's limits, in ticks of its clock."""

    def __init__(self, cues: list[Cue], options: WriterOptions, until: int, step: int) -> None:
        style = cues[0].style
        self.cues, self.options = cues, options
        self.clock = clock = FrameGrid.at(style.fps, step)
        self.gap = style.gap_frames if style.fps else clock.at_least(style.gap)
        self.shortest = clock.at_least(style.shortest)
        self.longest = clock.at_most(style.longest)
        self.linger = clock.at_most(style.linger)
        self.clear_gap = clock.at_least(style.clear_gap)
        self.ends = [clock.nearest(cue.end) for cue in cues]
        # A last entry stands for the end of the media, as if another cue came there.
        self.starts = [clock.nearest(cue.start) for cue in cues] + [clock.at_most(until) + self.gap]

    def _as_spoken(self, index: int) -> bool:
        """Return whether a cue keeps its own times: a segment or word count made it, with no style."""
        dictated = bool(self.options.max_words_per_line) or not self.cues[index].has_word_times
        return dictated and self.options.style == "default"

    def _least(self, index: int) -> int:
        """Return the ticks that a cue needs for each of its words to have a length."""
        return self.clock.at_least(SHORTEST_PIECE * sum(map(len, self.cues[index].lines)))

    def _make_room(self, index: int) -> None:
        starts, needed = self.starts, self.shortest + self.gap
        missing = needed - (starts[index + 1] - starts[index])
        if missing <= 0 or self.options.max_words_per_line or self._as_spoken(index):
            return
        lag = self.clock.at_most(LATEST_LAG)
        free = max(starts[index - 1] + needed, self.ends[index - 1] + self.gap - lag) if index else 0
        early = max(0, min(missing, starts[index] - free, self.clock.at_most(EARLIEST_LEAD)))
        starts[index] -= early
        if index + 2 < len(starts):
            spare = starts[index + 2] - starts[index + 1] - needed
            starts[index + 1] += max(0, min(missing - early, spare, lag))

    def _end(self, index: int) -> int:
        start, following, spoken = self.starts[index], self.starts[index + 1], self.ends[index]
        joined, clear = following - self.gap, following - self.clear_gap
        if self._as_spoken(index):
            return min(max(spoken, start + self._least(index)), joined)
        is_whole = self.cues[index].lines[0][0].opens == Opening.WHOLE_CUE  # it cannot be split to fit
        latest = min(joined, max(start + self.longest, spoken * is_whole))
        needed = min(max(spoken, start + self.shortest), latest)
        wanted = min(max(needed, spoken + self.linger), latest)
        if wanted <= clear or wanted == joined or index == len(self.cues) - 1:
            return wanted
        # The gap would be a flicker: open it if the cue can spare the time, else close it.
        if clear >= max(needed, start + self.clock.at_least(self.cues[index].reading_time)):
            return clear
        return joined if joined == latest else max(clear, min(needed, start + self.shortest))

    def apply(self) -> None:
        for index in range(len(self.cues)):
            self._make_room(index)
            self.starts[index + 1] = max(
                self.starts[index + 1], self.starts[index] + self._least(index) + self.gap
            )
        for index, cue in enumerate(self.cues):
            cue.start, cue.end = self.clock.ms(self.starts[index]), self.clock.ms(self._end(index))
