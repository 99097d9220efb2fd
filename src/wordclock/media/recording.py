"""A media file, read through PyAV."""

import re
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from itertools import chain, islice
from math import inf
from pathlib import Path

import av
from av import AudioFrame
from av.audio.stream import AudioStream
from av.container import InputContainer

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media.audio import Audio
from wordclock.media.byte_range import ByteRange, FileBytes, FilePart
from wordclock.media.clock import Clock
from wordclock.media.crosstalk import without_crosstalk
from wordclock.media.losses import mp3_correction
from wordclock.media.mp3_ranges import Mp3RangeReader
from wordclock.media.packets import Decoder, track_at
from wordclock.media.parts import find_parts
from wordclock.media.pyav_internals import LENIENT_TAGS
from wordclock.media.ranges import RANGE_SECONDS, Head, RangeReader, head_of, suits_ranges
from wordclock.media.resampling import resampled_blocks
from wordclock.media.source import Source
from wordclock.media.tracks import chosen_track
from wordclock.transcript import Notice

OPTIONS = {
    # FFmpeg gets the bytes from us. With no protocol allowed, a playlist cannot make it open anything else.
    "protocol_whitelist": "none",
    # Far enough to find a track that starts late. Most files are settled by their header.
    "analyzeduration": "30000000",
    "probesize": "30000000",
}
# Seconds. Broadcast streams change their clock at every splice, so a long jump there is no pause.
LONGEST_GAP, LONGEST_BROADCAST_GAP = 3600.0, 60.0
LONGEST_LEAD = 60.0  # seconds before a track begins, for it to be read in ranges
FEWEST_RANGES = 2
MOST_PARTS = 100_000  # each takes about a millisecond to open
MEASURED_PARTS = 64  # the expected duration counts no more than these
UNNOTICED_SHORTFALL = 1.0  # seconds by which a header may overstate the length of a whole file


class Recording(Audio):
    def __init__(self, source: Source, track: str | None, quietly: bool = False) -> None:
        self._source, self.name, self.warnings = source, source.name, []
        self.is_portable = source.is_portable
        self._origin: float | None = None
        with self._file() as file:
            self._parts = list(islice(find_parts(file), MOST_PARTS + 1))
        if len(self._parts) > MOST_PARTS:
            raise source.failure(f"it is more than {MOST_PARTS:,} files joined together")
        # A header that is followed at once by another has no samples of its own.
        self._parts = [part for part in self._parts if part.stop > part.start] or self._parts[:1]
        with self._opened(self._parts[0]) as container:
            if not container.streams.audio:
                raise source.failure(self._plain_cause() or "it has no audio track")
            stream = chosen_track(self.name, container.streams.audio, track, quietly)
            self.index, self.channels = stream.index, max(stream.codec_context.channels, 1)
            self.rate, self.layout = stream.codec_context.sample_rate, stream.codec_context.layout.name
            self._kind, duration = container.format.name, _expected_duration(container, self._parts[0])
        for part in self._parts[1:MEASURED_PARTS]:
            with suppress(InputError), self._opened(part) as container:
                duration += _expected_duration(container, part)
        self.expected_duration = duration or None

    def sha256(self) -> str:
        return self._source.sha256()

    def track(self, wanted: str | int) -> "Recording":
        """Return another audio track of the same file."""
        return Recording(self._source, str(wanted), quietly=True)

    @property
    def longest_gap(self) -> float:
        """The seconds beyond which a jump in the timestamps is a new clock, and no pause."""
        return LONGEST_BROADCAST_GAP if self._kind in ("mpegts", "mpeg") else LONGEST_GAP

    def container(self) -> AbstractContextManager[InputContainer]:
        """Open the file, to read its other streams. Of files that were joined, this is the first."""
        return self._opened(self._parts[0])

    def origin(self) -> float:
        """Return the timestamp of the transcript's time 0, in seconds."""
        if self._origin is None:
            with self.container() as container, self._file() as file:
                track = track_at(container, self.index)
                decoder = Decoder(ByteRange(file, self._parts[0]), container, track)
                next(iter(decoder), None)
                self._origin = decoder.origin
        return self._origin

    def frames(self) -> Iterator[AudioFrame | float]:
        """Yield the decoded frames, and between them seconds of silence to add or, if negative, to skip."""
        self.warnings.clear()
        clock = Clock(self.warnings, self.longest_gap)
        return chain.from_iterable(self._placed(clock, part) for part in self._parts)

    def blocks(self) -> Iterator[Floats]:
        if self.only_channel is not None and self.channels > 1:
            yield from without_crosstalk(resampled_blocks(self.frames(), self.channels), self.only_channel)
            return
        self.warnings.clear()
        given = yield from self._blocks_of_ranges()
        if given is None:
            return
        for [block] in resampled_blocks(self.frames(), 1):
            if given < len(block):
                yield block[max(given, 0) :]
            given -= len(block)

    def _blocks_of_ranges(self) -> Generator[Floats, None, int | None]:
        """Yield as much of a long recording as ranges can give. Return the samples, unless that was all.

        One process reads by ranges too, so that the samples never depend on the number of processes.
        """
        [part, *others] = self._parts
        if others or part.is_cut or (self.expected_duration or 0) < FEWEST_RANGES * RANGE_SECONDS:
            return 0
        with self.container() as container, self._file() as file:
            track = track_at(container, self.index)
            if not suits_ranges(container, track):
                return 0
            decoder, warnings = Decoder(ByteRange(file, part), container, track), list[Notice]()
            head = head_of(Clock(warnings, LONGEST_LEAD).placed(decoder), decoder)
            least_end = _promised_end(container, track) - decoder.origin - UNNOTICED_SHORTFALL
        if warnings or not head:
            return 0
        from wordclock.media.range_joining import joined_ranges

        processes = min(self.processes, int((self.expected_duration or 0) / RANGE_SECONDS))
        return (yield from joined_ranges(partial(self._range_reader, head), head, least_end, processes))

    @contextmanager
    def _range_reader(self, head: Head) -> Iterator[RangeReader]:
        with self.container() as container, self._file() as file:
            if self._kind == "mp3":
                yield Mp3RangeReader(container, self.index, head, ByteRange(file, self._parts[0]))
            else:
                yield RangeReader(container, self.index, head)

    def _placed(self, clock: Clock, part: FilePart) -> Iterator[AudioFrame | float]:
        """Yield the frames of a part, going on from where the clock stands."""
        try:
            with self._opened(part) as container, self._file() as file:
                tracks = {stream.index: stream for stream in container.streams.audio if stream.codec_context}
                if not tracks:
                    raise self._source.failure("it has no audio track")
                track, began = tracks.get(self.index) or tracks[min(tracks)], clock.start_part()
                correction = cache(partial(self._correction, part))
                decoder = Decoder(ByteRange(file, part), container, track, began, correction)
                yield from clock.placed(decoder)
                if part.header and part.is_cut:
                    promised = began + (clock.now - began) * part.stated_size / max(part.stop - part.start, 1)
                else:
                    promised = _promised_end(container, track) - decoder.origin
                # A stray byte after the last whole sample does not decode.
                damaged = decoder.damaged and not (part.header and "pcm_" in track.codec_context.name)
                self._check_end(clock, part, damaged, decoder.ends_in_a_frame, promised)
        except InputError:
            if part is self._parts[0]:
                raise
            clock.report("truncated" if part.is_cut else "damage", clock.now, clock.now)

    def _correction(self, part: FilePart) -> float:
        """Return the factor on an MP3's lost packets. It takes a pass of its own, at the first damage."""
        with self._opened(part) as container, self._file() as file:
            if container.format.name != "mp3":
                return 1.0
            decoder = Decoder(ByteRange(file, part), container, container.streams.audio[0])
            return mp3_correction(decoder.counted(), ByteRange(file, part))

    def _check_end(
        self, clock: Clock, part: FilePart, damaged: bool, in_a_frame: bool, promised: float
    ) -> None:
        """Warn of what is missing at the end of a part."""
        if not clock.now and (damaged or part.is_cut or promised > UNNOTICED_SHORTFALL):
            raise self._source.failure(self._plain_cause() or "none of its audio can be decoded")
        has_jumped = any(notice["kind"] == "clock" for notice in self.warnings)
        is_short = promised > clock.now + UNNOTICED_SHORTFALL and not has_jumped
        # The next part goes on from here, so only the last one leaves a stretch of time empty.
        end = max(promised, clock.now) if part is self._parts[-1] and not has_jumped else clock.now
        if damaged and part.is_cut is False:
            clock.report("damage", clock.now, end if is_short else clock.now)
        elif (
            part.is_cut or is_short or (part.is_cut is None and (damaged or in_a_frame or clock.just_damaged))
        ):
            clock.report_cut(end)

    @contextmanager
    def _file(self) -> Iterator[FileBytes]:
        with self._source.open() as file:
            try:
                yield FileBytes(file)
            except OSError as error:
                raise self._source.failure(error) from error

    @contextmanager
    def _opened(self, part: FilePart) -> Iterator[InputContainer]:
        with self._file() as file:
            try:
                with av.open(
                    ByteRange(file, part), "r", container_options=OPTIONS, **LENIENT_TAGS
                ) as container:
                    yield container
            except av.FFmpegError as error:
                cause = self._plain_cause() or f"it is damaged, or not audio or video ({error.strerror})"
                raise self._source.failure(cause) from error

    def _plain_cause(self) -> str | None:
        """Return why a file cannot be read, where its bytes say it better than FFmpeg does."""
        with self._file() as file:
            head = file.read(0, 512)
        if not head:
            return "it is empty"
        if all(byte >= 32 or byte in b"\t\n\r" for byte in head):
            return "it is text, not audio or video (a playlist is never followed)"
        return "it is cut short, and what is left of it cannot be decoded" if self._parts[0].is_cut else None


def open_recording(path: Path, track: str | int | None = None) -> Recording:
    """Open a file to edit or inspect it, without the message that says which track is used."""
    return Recording(Source(path), None if track is None else str(track), quietly=True)


def _expected_duration(container: InputContainer, part: FilePart) -> float:
    """Return a part's length in seconds. For PCM, its size tells that better than a count in its header."""
    codec = container.streams.audio[0].codec_context if container.streams.audio else None
    if part.header and codec and codec.name.startswith("pcm_") and codec.bit_rate:
        return min(part.stated_size, part.stop - part.start) * 8 / codec.bit_rate
    return max(container.duration or 0, 0) / av.time_base


def _promised_end(container: InputContainer, track: AudioStream) -> float:
    """Return the timestamp at which the header says that the track ends, or 0 if FFmpeg only guesses."""
    kind, whole = container.format.name.split(",")[0], (container.duration or 0) / av.time_base
    if kind == "flv" and len(container.streams) == 1:
        return whole
    if kind == "matroska":
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", track.metadata.get("DURATION", "")):
            return min(int(tag[1]) * 3600 + int(tag[2]) * 60 + float(tag[3]), whole)
        return whole if len(container.streams) == 1 else 0.0
    # An MP3's length may be a guess from its size, unless it is more than that size can hold.
    overlong = whole * (track.codec_context.bit_rate or 0) / 8 > 1.01 * (container.size or inf)
    if kind in ("mov", "flac", "tta", "wv", "mxf") or (kind == "mp3" and overlong):
        return float(((track.start_time or 0) + (track.duration or 0)) * (track.time_base or 0))
    return 0.0
