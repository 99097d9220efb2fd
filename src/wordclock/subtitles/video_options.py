"""The options that ask a video for its frame rate, its start timecode and its shot changes."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from wordclock.errors import InputError, UsageError
from wordclock.media import Audio, open_audio
from wordclock.media.picture import frame_rate, picture_of
from wordclock.media.recording import Recording
from wordclock.media.shots import find_shots
from wordclock.media.timecode import start_timecode
from wordclock.options import WriterOptions
from wordclock.smpte import Timecode
from wordclock.storage import cached_fact
from wordclock.terminal import log

ANY_RATE = Fraction(100)  # reads a Broadcast WAV's start, to tell whether it lies on a whole second


def settled(options: WriterOptions, media: Path | Audio | None) -> WriterOptions:
    """Return the options with the recording's own values wherever they ask for them."""
    recording = open_audio(media) if isinstance(media, Path) else media
    if not isinstance(recording, Recording):
        raise InputError(
            "--shots and auto values need the video; put it beside the file, or name it with --media"
        )
    with recording.container() as container:
        rate = options.frame_rate or frame_rate(container)
        stated = start_timecode(container, rate or ANY_RATE)
    changes: dict[str, Any] = {"fps": str(rate) if rate and rate >= 1 else None}  # a slide show has less
    if options.fps == "auto" and not rate:
        log.warning("%s: it has no picture, so cues are not put on frames", recording.name)
    if options.start_timecode == "auto":
        changes["start_timecode"] = str(stated or Timecode(0))
        if not stated:
            log.warning("%s: it states no timecode, so times count from 00:00:00:00", recording.name)
    try:
        options = replace(options, **changes)
        _ = options.start_ms
    except UsageError as error:
        raise InputError(f"{recording.name}: {error}") from None
    return replace(options, shots=tuple(shots_of(recording))) if options.shots is True else options


def shots_of(recording: Recording) -> list[float]:
    """Return the times of the shot changes. They are cached, since finding them decodes the whole picture."""
    name = f"{recording.sha256()}-{recording.index}"
    shots: list[float] | None = cached_fact("shots", name, partial(_found, recording))
    if shots is None:
        log.warning("%s: it has no picture that can be decoded, and so no shot changes", recording.name)
    return shots or []


def _found(recording: Recording) -> list[float] | None:
    origin = recording.origin()
    with recording.container() as container:
        if not (video := picture_of(container)) or not video.codec_context:
            return None
        log.info("%s: finding the shot changes", recording.name)
        return [time - origin for time in find_shots(container, video)]
