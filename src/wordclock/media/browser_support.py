"""Whether browsers play a recording in step with its transcript."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from wordclock.media.clock import MESSAGES
from wordclock.media.packets import Decoder
from wordclock.media.picture import picture_of
from wordclock.media.pyav_internals import LENIENT_TAGS
from wordclock.media.recording import OPTIONS
from wordclock.transcript import Transcript

# By container, the codecs in which Chromium and Firefox both jump to within 10 ms, judged by what is heard.
# They miss by seconds in a variable-rate MP3, and by 30 to 90 ms in other MP3s, Vorbis and raw AAC.
# After a jump in a FLAC file, Firefox may play nothing.
EXACT_SOUND = {
    "wav": ("pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_u8"),
    "ogg": ("opus",),
    "mov": ("aac",),
    "webm": ("opus",),
}
SHOWN_PICTURE = ("h264", "vp8", "vp9", "av1")
CLOCK_SLACK = 0.025  # seconds between a browser's time 0 and the transcript's
LENGTH_SLACK = 1.0  # seconds by which a header may fall short of the sound


class BrowserSupport(NamedTuple):
    is_exact: bool  # whether a browser plays the transcribed track, at the transcript's times
    picture: str  # the name of its codec, or nothing


def browser_support(recording: Path, transcript: Transcript) -> BrowserSupport | None:
    """Return what browsers make of a recording, or None if it is no file with sound."""
    if not recording.is_file():
        return None
    # Not as a Recording, which mends a stale header that a browser would believe.
    with (
        suppress(OSError, av.FFmpegError),
        recording.open("rb") as file,
        av.open(file, "r", container_options=OPTIONS, **LENIENT_TAGS) as container,
    ):
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            return None
        video = picture.codec_context if (picture := picture_of(container)) else None
        codec = video.codec.canonical_name if video else ""
        is_shown = not video or (codec in SHOWN_PICTURE and video.pix_fmt in ("yuv420p", "yuvj420p"))
        return BrowserSupport(is_shown and _has_exact_sound(container, recording, transcript), codec)
    return None


def _has_exact_sound(container: InputContainer, path: Path, transcript: Transcript) -> bool:
    track, *others = container.streams.audio
    kind = container.format.name.split(",")[0]
    kind = "webm" if kind == "matroska" and path.suffix.lower() == ".webm" else kind
    if (
        others
        or has_clock_faults(transcript)
        or track.codec_context.codec.canonical_name not in EXACT_SOUND.get(kind, ())
    ):
        return False
    decoder = Decoder(None, container, track)
    _, first, _ = next(iter(decoder), (None, None, None))
    starts_at_zero = max(abs(decoder.origin), abs(first or 0)) <= CLOCK_SLACK
    return starts_at_zero and (container.duration or 0) / av.time_base > transcript["duration"] - LENGTH_SLACK


def has_clock_faults(transcript: Transcript) -> bool:
    """Return whether its times allow for gaps, damage or jumps, which a browser would play through."""
    return any(notice["kind"] in MESSAGES.keys() - {"truncated"} for notice in transcript["warnings"])
