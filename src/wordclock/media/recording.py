"""A media file, read through PyAV."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from wordclock.backends.base import Floats
from wordclock.media.audio import Audio
from wordclock.media.clock import Clock
from wordclock.media.decoding import Decoder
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
        self._options = OPTIONS
        with self._opened() as container:
            if not container.streams.audio:
                raise source.failure(self._plain_cause() or "it has no audio track")
            stream = chosen_track(self.name, container.streams.audio, track)
            self._index, self.channels = stream.index, max(stream.codec_context.channels, 1)
            self.expected_duration = max(container.duration or 0, 0) / av.time_base or None
            if container.format.name == "aac":
                # FFmpeg's parser would hide the bytes that damage took, the only measure of its length.
                self._options = OPTIONS | {"fflags": "+noparse+nofillin"}

    def sha256(self) -> str:
        return self._source.sha256()

    def blocks(self) -> Iterator[Floats]:
        self.warnings.clear()
        with self._opened() as container:
            track = next(stream for stream in container.streams.audio if stream.index == self._index)
            broadcast = container.format.name in ("mpegts", "mpeg")
            clock = Clock(self.warnings, LONGEST_BROADCAST_GAP if broadcast else LONGEST_GAP)
            decoder = Decoder(container, track)
            yield from mono_blocks(clock.placed(decoder), self.only_channel)
            promised = _promised_end(container, track) - decoder.origin
            if not clock.now and (decoder.damaged or promised > 1):
                raise self._source.failure(self._plain_cause() or "none of its audio can be decoded")
            if promised > clock.now + 1 and all(notice["kind"] != "clock" for notice in self.warnings):
                clock.report("damage" if decoder.damaged else "truncated", clock.now, promised)
            elif decoder.damaged:
                clock.report("damage", clock.now, clock.now)

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        with self._source.open() as file:
            try:
                with av.open(
                    _Lenient(file), "r", container_options=self._options, **_TAG_HANDLING
                ) as container:
                    yield container
            except av.FFmpegError as error:
                cause = self._plain_cause() or f"it is damaged, or not audio or video ({error.strerror})"
                raise self._source.failure(cause) from error
            except OSError as error:
                raise self._source.failure(error) from error

    def _plain_cause(self) -> str | None:
        """Why a file is no recording, where its first bytes say it better than FFmpeg does."""
        with self._source.open() as file:
            head = file.read(512)
        if not head:
            return "it is empty"
        if all(byte >= 32 or byte in b"\t\n\r" for byte in head):
            return "it is text, not audio or video (a playlist is never followed)"
        return None


class _Lenient:
    """A file that answers an impossible seek as FFmpeg expects, with -1. Damaged files ask for those."""

    def __init__(self, file: io.RawIOBase) -> None:
        self._file, self.name, self.read, self.tell = file, getattr(file, "name", ""), file.read, file.tell

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


# PyAV 18 refuses a file whose tags are not UTF-8 unless it is told otherwise; 19 has no such keyword.
_TAG_HANDLING: dict = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def _promised_end(container: InputContainer, track: AudioStream) -> float:
    """The timestamp at which the header says that the track ends; 0 where FFmpeg only guesses."""
    kind = container.format.name.split(",")[0]
    if kind == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    if kind == "matroska" and (
        tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", track.metadata.get("DURATION", ""))
    ):
        return min(
            int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3]), (container.duration or 0) / av.time_base
        )
    # An MP3 has a start time only if it has the header that counts its frames.
    if kind in ("mov", "flac") or (kind == "mp3" and track.start_time):
        return float(((track.start_time or 0) + (track.duration or 0)) * (track.time_base or 0))
    return 0.0
