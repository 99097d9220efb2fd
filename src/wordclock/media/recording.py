"""A media file, read through PyAV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import chain
from math import inf

import av
from av import AudioFrame
from av.audio.stream import AudioStream
from av.container import InputContainer

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media.audio import Audio
from wordclock.media.byte_range import ByteRange, ogg_links
from wordclock.media.clock import Clock
from wordclock.media.losses import mp3_correction
from wordclock.media.packets import Decoder
from wordclock.media.pyav_internals import LENIENT_TAGS
from wordclock.media.resampling import mono_blocks
from wordclock.media.source import Source
from wordclock.media.tracks import chosen_track

OPTIONS = {
    # FFmpeg gets the bytes from us. With no protocol allowed, a playlist cannot make it open anything else.
    "protocol_whitelist": "none",
    # Far enough to find a track that starts late. Most files are settled by their header.
    "analyzeduration": "30000000",
    "probesize": "30000000",
}
# Seconds. Broadcast streams change their clock at every splice, so a long jump there is no pause.
LONGEST_GAP, LONGEST_BROADCAST_GAP = 3600.0, 60.0


class Recording(Audio):
    def __init__(self, source: Source, track: str | None) -> None:
        self._source, self.name, self.warnings = source, source.name, []
        self.is_portable = source.is_portable
        with self._opened() as container:
            if not container.streams.audio:
                raise source.failure(self._plain_cause() or "it has no audio track")
            stream = chosen_track(self.name, container.streams.audio, track)
            self._index, self.channels = stream.index, max(stream.codec_context.channels, 1)
            self.expected_duration = max(container.duration or 0, 0) / av.time_base or None
            self._kind = container.format.name

    def sha256(self) -> str:
        return self._source.sha256()

    def blocks(self) -> Iterator[Floats]:
        self.warnings.clear()
        clock = Clock(
            self.warnings, LONGEST_BROADCAST_GAP if self._kind in ("mpegts", "mpeg") else LONGEST_GAP
        )
        with self._source.open() as file:
            links = ogg_links(file) if self._kind == "ogg" else [(0, None)]
        items = chain.from_iterable(self._placed(clock, *link) for link in links)
        yield from mono_blocks(items, self.only_channel)

    def _placed(self, clock: Clock, start: int, stop: int | None) -> Iterator[AudioFrame | float]:
        """Yield the frames in these bytes, going on from where the clock stands."""
        try:
            with self._opened(start, stop) as container:
                tracks = {stream.index: stream for stream in container.streams.audio}
                if not tracks:
                    raise self._source.failure("it has no audio track")
                track = tracks.get(self._index, container.streams.audio[0])
                decoder = Decoder(self._source, container, track, clock.now, cache(self._correction))
                yield from clock.placed(decoder)
                self._check_end(clock, decoder.damaged, _promised_end(container, track) - decoder.origin)
        except InputError:
            if not start:
                raise
            clock.report("damage", clock.now, clock.now)

    def _correction(self) -> float:
        """Return the factor on an MP3's lost packets. It takes a pass of its own, at the first damage."""
        if self._kind != "mp3":
            return 1.0
        with self._opened() as container, self._source.open() as file:
            decoder = Decoder(self._source, container, container.streams.audio[0])
            return mp3_correction(decoder.counted(), file)

    def _check_end(self, clock: Clock, damaged: bool, promised: float) -> None:
        if not clock.now and (damaged or promised > 1):
            raise self._source.failure(self._plain_cause() or "none of its audio can be decoded")
        if promised > clock.now + 1 and all(notice["kind"] != "clock" for notice in self.warnings):
            clock.report("damage" if damaged else "truncated", clock.now, promised)
        elif damaged:
            clock.report("damage", clock.now, clock.now)

    @contextmanager
    def _opened(self, start: int = 0, stop: int | None = None) -> Iterator[InputContainer]:
        with self._source.open() as file:
            try:
                with av.open(
                    ByteRange(file, start, stop), "r", container_options=OPTIONS, **LENIENT_TAGS
                ) as container:
                    yield container
            except av.FFmpegError as error:
                cause = self._plain_cause() or f"it is damaged, or not audio or video ({error.strerror})"
                raise self._source.failure(cause) from error
            except OSError as error:
                raise self._source.failure(error) from error

    def _plain_cause(self) -> str | None:
        """Return why a file is no recording, where its first bytes say it better than FFmpeg does."""
        with self._source.open() as file:
            head = file.read(512)
        if not head:
            return "it is empty"
        if all(byte >= 32 or byte in b"\t\n\r" for byte in head):
            return "it is text, not audio or video (a playlist is never followed)"
        return None


def _promised_end(container: InputContainer, track: AudioStream) -> float:
    """Return the timestamp at which the header says that the track ends, or 0 if FFmpeg only guesses."""
    kind, whole = container.format.name.split(",")[0], (container.duration or 0) / av.time_base
    if kind == "matroska":
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", track.metadata.get("DURATION", "")):
            return min(int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3]), whole)
        return whole if len(container.streams) == 1 else 0.0
    # An MP3's length may be a guess from its size, unless it is more than that size can hold.
    overlong = whole * (track.codec_context.bit_rate or 0) / 8 > 1.01 * (container.size or inf)
    if kind in ("mov", "flac") or (kind == "mp3" and overlong):
        return float(((track.start_time or 0) + (track.duration or 0)) * (track.time_base or 0))
    return 0.0
