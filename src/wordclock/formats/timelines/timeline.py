"""The kept parts of one recording, in frames, as an editing program wants them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from wordclock.errors import InputError, UsageError
from wordclock.media.edit_list import EditList
from wordclock.media.picture import Picture
from wordclock.media.recording import Recording
from wordclock.media.timecode import start_timecode
from wordclock.smpte import Timecode
from wordclock.text.spacing import one_line

TIMELINE_FORMATS = {"edl": "edl", "fcpxml": "fcpxml", "xml": "xmeml", "otio": "otio"}  # and their modules
SOUND_RATE = Fraction(30)  # frames a second for sound alone: the finest rate that every program takes


class Event(NamedTuple):
    """A clip. Its frames count from the start of the recording, and from the start of the timeline."""

    source: int
    record: int
    length: int


@dataclass(frozen=True)
class Timeline:
    media: Path
    rate: Fraction
    kept: list[range]
    length: int  # of the recording
    first_frame: int  # the recording's start timecode, in frames since midnight
    is_drop_frame: bool
    size: tuple[int, int] | None  # None without a picture
    channels: list[int]  # of each audio track
    sample_rate: int

    @property
    def name(self) -> str:
        return _clean(f"{self.media.stem}.cut")

    @property
    def file_name(self) -> str:
        return _clean(self.media.name)

    @property
    def url(self) -> str:
        return self.media.absolute().as_uri()

    @property
    def duration(self) -> int:
        return sum(map(len, self.kept))

    def events(self) -> Iterator[Event]:
        record = 0
        for frames in filter(None, self.kept):
            yield Event(frames.start, record, len(frames))
            record += len(frames)

    def timecode(self, frame: int) -> Timecode:
        return Timecode.of_frame(frame, self.rate, self.is_drop_frame)


def _clean(name: str) -> str:
    """Return a file's name without line breaks, or bytes that are no text."""
    return one_line(name.encode(errors="replace").decode())


def timeline_rate(picture: Picture | None, asked_for: Fraction | None) -> Fraction:
    """Return the picture's rate. A variable one that is no standard is rounded, as editing programs do."""
    if not picture:
        return asked_for or SOUND_RATE
    is_usual = picture.rate.denominator in (1, 1001)
    return picture.rate if is_usual else asked_for or Fraction(max(round(picture.rate), 1))


def timeline_of(
    recording: Recording, picture: Picture | None, edits: EditList, asked_for: Fraction | None
) -> Timeline:
    rate = timeline_rate(picture, asked_for)
    with recording.container() as container:
        timecode = start_timecode(container, rate) or Timecode(0)
        channels = [track.codec_context.channels for track in container.streams.audio if track.codec_context]
    try:
        first_frame = timecode.frame(rate)
    except ValueError as error:
        raise InputError(f"{recording.name}: {error}") from None
    kept = edits.in_frames(float(rate), picture.start if picture else 0.0)
    length = round((picture.seconds if picture else recording.expected_duration or 0) * rate) or kept[-1].stop
    if not picture:  # its header may only guess
        length = max(length, kept[-1].stop) if not edits.keeps_end else kept[-1].stop
    if edits.keeps_end:
        kept[-1] = range(kept[-1].start, length)
    return Timeline(
        media=Path(recording.name),
        rate=rate,
        kept=[range(max(frames.start, 0), min(frames.stop, length)) for frames in kept],
        length=length,
        first_frame=first_frame,
        is_drop_frame=timecode.is_drop_frame,
        size=picture.shown_size if picture else None,
        channels=channels,
        sample_rate=recording.rate,
    )


def timeline_writer(format: str) -> Callable[[Timeline], str]:
    try:
        return import_module(f"{__package__}.{TIMELINE_FORMATS[format]}").render
    except ModuleNotFoundError:
        raise UsageError("-f otio needs OpenTimelineIO: pip install 'wordclock[otio]'") from None
