"""Whether browsers play a recording in step with its transcript, and a copy of its sound that they do."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from wordclock.errors import OutputError
from wordclock.media.audio_writer import AudioTrack
from wordclock.media.clock import MESSAGES
from wordclock.media.full_quality import full_quality_blocks
from wordclock.media.packets import Decoder
from wordclock.media.picture import picture_of
from wordclock.media.pyav_internals import LENIENT_TAGS
from wordclock.media.recording import OPTIONS, Recording
from wordclock.media.source import Source
from wordclock.outputs import COPY_ENDING
from wordclock.storage import replacing
from wordclock.transcript import Transcript, transcribed_track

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

COPY_TAG = "COPY_OF"
COPY_RATE = 48_000
CHANNEL_BIT_RATE = 48_000
QUICKEST_OPUS = {"compression_level": "0", "application": "lowdelay"}
SAMPLED_BYTES = 1 << 20


class BrowserSupport(NamedTuple):
    is_exact: bool  # whether a browser plays the transcribed track, at the transcript's times
    picture: str  # the name of its codec, or nothing


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file, av.open(file, "r", container_options=OPTIONS, **LENIENT_TAGS) as container:
        yield container


def browser_support(recording: Path, transcript: Transcript) -> BrowserSupport | None:
    """Return what browsers make of a recording, or None if it is no file with sound."""
    if not recording.is_file():
        return None
    with suppress(OSError, av.FFmpegError), _opened(recording) as container:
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
    faults = {notice["kind"] for notice in transcript["warnings"]} & (MESSAGES.keys() - {"truncated"})
    if others or faults or track.codec_context.codec.canonical_name not in EXACT_SOUND.get(kind, ()):
        return False
    decoder = Decoder(None, container, track)
    _, first, _ = next(iter(decoder), (None, None, None))
    starts_at_zero = max(abs(decoder.origin), abs(first or 0)) <= CLOCK_SLACK
    return starts_at_zero and (container.duration or 0) / av.time_base > transcript["duration"] - LENGTH_SLACK


def playable_copy(recording: Path, transcript: Transcript, stem: Path) -> Path:
    """Write the transcribed track on the transcript's clock, unless that is done, and return its path."""
    track = transcribed_track(transcript)
    origin = f"{_fingerprint(recording)} {track}"
    names = (Path(f"{stem}{'.new' * number}{COPY_ENDING}") for number in count())
    path = next(path for path in names if not os.path.lexists(path) or _copy_of(path))
    if _copy_of(path) != origin:
        try:
            _write_copy(Recording(Source(recording), track), path, origin)
        except (OSError, av.FFmpegError) as error:
            raise OutputError(f"cannot write {path}: {error.strerror}") from error
    return path


def _fingerprint(recording: Path) -> str:
    """Tell files apart by their size, time and beginning, since a film takes long to read."""
    with recording.open("rb") as file:
        status = os.fstat(file.fileno())
        facts = f"{status.st_size} {status.st_mtime_ns}".encode()
        return hashlib.sha256(facts + file.read(SAMPLED_BYTES)).hexdigest()


def _copy_of(path: Path) -> str | None:
    """Return what a copy was made of. A file without the tag is the user's, and is not written over."""
    with suppress(OSError, av.FFmpegError), _opened(path) as container:
        return container.metadata.get(COPY_TAG)
    return None


def _write_copy(recording: Recording, path: Path, origin: str) -> None:
    layout, channels = ("mono", 1) if recording.channels == 1 else ("stereo", 2)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch, scratch.open("wb") as file, av.open(file, "w", "webm") as container:
        container.metadata[COPY_TAG] = origin
        track = AudioTrack(container, "libopus", COPY_RATE, layout, "flt", channels * CHANNEL_BIT_RATE)
        track.stream.codec_context.options = dict(QUICKEST_OPUS)
        container.start_encoding()
        for block in full_quality_blocks(recording, COPY_RATE, layout):
            track.write(block)
        track.finish()
