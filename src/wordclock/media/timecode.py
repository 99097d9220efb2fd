"""The start timecode that a file states."""

from contextlib import suppress
from fractions import Fraction

from av.container import InputContainer

from wordclock.smpte import Timecode


def start_timecode(container: InputContainer, rate: Fraction) -> Timecode | None:
    """Return the timecode of a file's first frame, or None if it states none.

    Broadcast WAV counts samples since midnight instead, which `rate` turns into frames.
    """
    streams = *container.streams.video, *container.streams.data
    for metadata in *(stream.metadata for stream in streams), container.metadata:
        tags = {name.lower(): value for name, value in metadata.items()}
        with suppress(ValueError):
            return Timecode.parse(tags.get("timecode", ""))
        if tags.get("time_reference", "").isdecimal() and container.streams.audio:
            sound = container.streams.audio[0].codec_context
            seconds = Fraction(int(tags["time_reference"]), (sound and sound.sample_rate) or 1)
            return Timecode.of_frame(round(seconds * rate), rate)
    return None
