"""The sound that waits for a live job which is far behind. It is cut into windows as a file is."""

from collections import deque
from collections.abc import Iterator
from math import inf

from wordclock.backends.base import Floats
from wordclock.media.feed import Feed
from wordclock.media.mel import HOP, WINDOW_SAMPLES
from wordclock.pipeline.window import OpenWindow, WindowRecord
from wordclock.transcript import SAMPLE_RATE, Encode, Word, spoken_words
from wordclock.windows.merge import Timeline
from wordclock.windows.plan import Clip, Tape, cut

SHORTEST_BACKLOG = (
    WINDOW_SAMPLES + SAMPLE_RATE
)  # samples: a window, and enough to tell that it is not the last


class Backlog:
    """Many of its windows can be under way at once. The last one of a feed that goes on is left in it."""

    def __init__(self, feed: Feed, first_frame: int, tokenize: Encode) -> None:
        self.feed, self._timeline = feed, Timeline(tokenize)
        self.open: deque[OpenWindow] = deque()  # in order, from window number `finished` on
        self.finished = 0
        self.rest: int | None = None  # once all is cut, the frame from which the feed has the sound again
        self._tape = Tape(self._blocks(), first_frame * HOP)
        self._clips, self._is_dry = cut(self._tape, first_frame, inf, None), False

    @property
    def undecided(self) -> list[Word]:
        """The words that the next window may have too."""
        return list(spoken_words(self._timeline.open))

    def next_clip(self) -> Clip | None:
        """Open another window. While some are under way, wait for a whole one rather than end."""
        is_short = not self.feed.ended and self.feed.waiting < SHORTEST_BACKLOG
        if self.rest is not None or (self.open and is_short):
            return None
        clip = next(self._clips, None)
        if clip is None or self._is_dry:
            held = self._tape.held
            left = len(held) if self._is_dry else self._tape.length % HOP
            self.feed.put_back(held[len(held) - left :])
            self.rest = (self._tape.length - left) // HOP
            return None
        self.open.append(OpenWindow(clip))
        return clip

    def take_finished(self) -> Iterator[tuple[Clip, WindowRecord, list[Word]]]:
        """Yield the windows that are done, in order, each with the words that it has decided."""
        while self.open and not self.open[0].tasks_out:
            window, self.finished = self.open.popleft(), self.finished + 1
            segments = self._timeline.add(window.clip, (record := window.record())["segments"])
            yield window.clip, record, list(spoken_words(segments))

    def _blocks(self) -> Iterator[Floats]:
        while True:
            ended = self.feed.ended  # read first: the source may add sound and end at any moment
            if not self.feed.waiting:
                self._is_dry = not ended
                return
            yield self.feed.take(SAMPLE_RATE)
