"""The frames that are left after a recording's cuts, each with its time on the new timeline."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from math import ceil, inf, isfinite

from av import VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from wordclock.media.clock import CONFIRMING_FRAMES, LONGEST_OVERLAP
from wordclock.media.edit_list import EditList, Stretch
from wordclock.media.picture import Picture, decoded_frames
from wordclock.media.recording import Recording

WORTH_SEEKING = 2.0  # seconds of frames that a seek has to save from being decoded

Timed = tuple[VideoFrame, float]


class _Playhead:
    """Goes forward through the frames, on the clock of the transcript."""

    def __init__(self, recording: Recording, container: InputContainer, picture: Picture) -> None:
        video = container.streams[picture.index]
        assert isinstance(video, VideoStream)
        video.codec_context.thread_type, video.codec_context.thread_count = "AUTO", picture.threads
        self._container, self._video = container, video
        self._tick, self._period = float(picture.tick), float(1 / picture.rate)
        self._origin, self._longest_gap = recording.origin(), recording.longest_gap
        self._first = picture.start + self._origin
        self.frame: VideoFrame | None = None
        self._start()

    def _start(self) -> None:
        self._frames, self.time = _without_strays(self._stamped()), -inf
        self.advance()

    def _stamped(self) -> Iterator[Timed]:
        """Yield frames with their timestamps. AVI only numbers its packets, which frames lag behind."""
        has_times, time = self._container.format.name != "avi", self._first - self._period
        for frame in decoded_frames(self._container, self._video):
            ticks = frame.pts if has_times else frame.dts
            delay = 0 if has_times else self._video.codec_context.reorder_depth
            time = time + self._period if ticks is None else (ticks - delay) * self._tick
            yield frame, time

    def advance(self) -> None:
        self.frame, stamp = next(self._frames, (None, inf))
        step = stamp - self._origin - self.time
        if isfinite(step) and not -LONGEST_OVERLAP <= step <= self._longest_gap:
            self._origin += step - self._period  # the sound does not follow such a jump either
        self.time = stamp - self._origin

    def skip_towards(self, time: float) -> None:
        """Seek to the last key frame before a time, if the file has an index and that saves work."""
        if time - self.time < WORTH_SEEKING or not self._container.format.name.startswith(
            ("mov", "matroska")
        ):
            return
        # The index has decoding times, and a key frame may be shown later than that.
        target, entries = int((time - 1 + self._origin) / self._tick), self._video.index_entries
        found = entries.search_timestamp(target)
        key_time = entries[found].timestamp * self._tick - self._origin if found >= 0 else -inf
        if key_time > self.time + WORTH_SEEKING / 2:
            self._container.seek(target, stream=self._video)
            self._start()


def _without_strays(frames: Iterator[Timed]) -> Iterator[Timed]:
    """Leave out a frame whose time jumps while the next ones carry on from before it, as after damage."""
    waiting, last = deque(islice(frames, 1)), None
    while waiting:
        frame, time = waiting.popleft()
        jumps = last is not None and abs(time - last) > LONGEST_OVERLAP
        waiting.extend(islice(frames, max((CONFIRMING_FRAMES if jumps else 1) - len(waiting), 0)))
        if last is None or not jumps or not any(0 < later - last < abs(time - last) for _, later in waiting):
            last = time
            yield frame, time


def kept_frames(recording: Recording, picture: Picture, edits: EditList) -> Iterator[Timed]:
    """Yield the frames in order. One that is on screen when a stretch begins is shown at its start."""
    half = float(0.5 / picture.rate)
    with recording.container() as container:
        head, shown = _Playhead(recording, container, picture), None
        for start, end, shift in _stretches(picture, edits):
            head.skip_towards(start)
            while head.time < start - half:
                shown = head.frame
                head.advance()
            if shown and start + half <= min(head.time, end):
                yield shown, start - shift
            while head.frame and head.time < end - half:
                yield (shown := head.frame), head.time - shift
                head.advance()
        if shown and not picture.is_steady:  # or a still picture would end before its sound
            yield shown, edits.duration - 2 * half


def _stretches(picture: Picture, edits: EditList) -> list[Stretch]:
    """Return the picture's own stretches. At a steady rate they are whole frames, so that it stays steady."""
    stretches = list(edits.stretches)
    if picture.is_steady:
        rate, origin = float(picture.rate), picture.start
        earliest = ceil(-origin * rate - 0.5)
        stretches = []
        for frames, stretch in zip(edits.in_frames(rate, origin), edits.stretches, strict=True):
            shift = round(stretch.shift * rate)
            first = max(frames.start, earliest + shift)
            stretches.append(Stretch(origin + first / rate, origin + frames.stop / rate, shift / rate))
    if edits.keeps_end:
        stretches[-1] = stretches[-1]._replace(end=inf)
    return stretches
