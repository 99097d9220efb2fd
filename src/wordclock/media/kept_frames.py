"""The frames that are left after a recording's cuts, each with its time on the new timeline."""

from collections.abc import Iterator
from math import ceil, inf

from av import VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from wordclock.media.clock import LONGEST_OVERLAP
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
        video.thread_type, video.thread_count = "AUTO", picture.threads
        self._container, self._video, self._frames = container, video, decoded_frames(container, video)
        self._tick, self._period = float(picture.tick), float(1 / picture.rate)
        self._origin, self._longest_gap = recording.origin(), recording.longest_gap
        self._has_times = container.format.name != "avi"
        self._first = picture.start
        self.frame: VideoFrame | None = None
        self.time = -inf
        self.advance()

    def advance(self) -> None:
        self.frame, before = next(self._frames, None), self.time
        expected = self._first if before == -inf else before + self._period
        if self.frame is None:
            self.time = inf
        elif (ticks := self._ticks(self.frame)) is None:
            self.time = expected
        else:
            self.time = ticks * self._tick - self._origin
            # The sound does not follow such a jump either.
            if before > -inf and not -LONGEST_OVERLAP <= self.time - before <= self._longest_gap:
                self._origin += self.time - expected
                self.time = expected

    def _ticks(self, frame: VideoFrame) -> int | None:
        """AVI only numbers its packets, and a frame comes out of the decoder some packets after its own."""
        if self._has_times or frame.dts is None:
            return frame.pts if self._has_times else None
        return frame.dts - self._video.codec_context.reorder_depth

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
            self._frames, self.time = decoded_frames(self._container, self._video), -inf
            self.advance()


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
