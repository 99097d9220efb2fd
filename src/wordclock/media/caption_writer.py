"""Write a video with captions in its picture, or with a subtitle track added."""

import shutil
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
from av.container import InputContainer

from wordclock.media.encoders import VideoEncoder, bit_rate_like, video_encoder
from wordclock.media.ffmpeg_program import run_ffmpeg
from wordclock.media.picture import STANDARD_RATES, USUAL_RATE, Picture
from wordclock.media.recording import Recording
from wordclock.options import EncoderOptions

PLAYS_IN_MP4 = ("aac", "mp3", "ac3", "eac3", "alac")  # on phones and in the apps
FITS_IN_MP4 = (
    *("h264", "hevc", "av1", "vp9", "mpeg4", "mpeg2video", "mjpeg", "png", "mp2", "opus", "flac"),
    *(*PLAYS_IN_MP4, "mov_text"),
)
SLOWEST_RATE = 10  # frames a second at which a short word still gets a frame
LONGEST_BARE_END = 0.2  # seconds of sound after the last frame; in a longer time there can be a word
MUXERS = {"mp4": "mp4", "mov": "mov", "mkv": "matroska"}

OnWritten = Callable[[float], Any]  # seconds written


def soft_extension(recording: Recording, own: str) -> str:
    """Return mp4, unless a stream could not be copied into it."""
    with recording.container() as container:
        streams = *container.streams.video, *container.streams.audio, *container.streams.subtitles
        codecs = {stream.codec_context.codec.canonical_name for stream in streams if stream.codec_context}
    return "mp4" if codecs <= set(FITS_IN_MP4) else "mov" if own.lower() == "mov" else "mkv"


def write_burnt(
    recording: Recording,
    picture: Picture,
    script: str,
    font_file: Path | None,
    path: Path,
    options: EncoderOptions,
    progress: OnWritten,
    watch: Callable[[str], Any],
) -> None:
    """Draw ASS subtitles on the upright picture. Sound is copied where MP4 plays it."""
    # Files get plain names in a folder of their own, so that no name of the user's is read as a filter.
    with TemporaryDirectory(prefix="wordclock-") as name, recording.container() as source:
        folder = Path(name)
        (folder / "fonts").mkdir()
        if font_file:
            shutil.copyfile(font_file, folder / "fonts" / "given")
        (folder / "captions.ass").write_bytes(script.encode(errors="replace"))
        encoder, seconds = video_encoder(picture, "mp4", options), _sound_length(recording, source)
        arguments = [*_input(recording, source), "-map", f"0:{picture.index}"]
        arguments += "-vf", ",".join(_filters(picture, encoder, seconds)), *_video_arguments(encoder)
        arguments += *_sound_arguments(recording, source), *_output(path, "mp4")
        run_ffmpeg(arguments, folder, progress, watch)


def write_soft(
    recording: Recording, subtitles: str, language: str, path: Path, extension: str, progress: OnWritten
) -> None:
    """Copy every stream, and add SubRip subtitles as the track that a player shows."""
    with TemporaryDirectory(prefix="wordclock-") as name, recording.container() as source:
        (Path(name) / "captions.srt").write_bytes(subtitles.encode(errors="replace"))
        streams = source.streams
        moving = [*streams.video, *(stream for stream in streams.audio if stream.codec_context)]
        arguments = ["-fflags", "+genpts", *_input(recording, source), "-f", "srt", "-i", "captions.srt"]
        for wanted in *(f"0:{stream.index}" for stream in moving), "1:0", "0:s?":
            arguments += "-map", wanted
        arguments += "-c", "copy", "-metadata:s:s:0", f"language={language}"
        if extension == "mkv":
            arguments += "-map", "0:t?"
        else:
            arguments += "-c:s:0", "mov_text"
        for number, stream in enumerate(streams.subtitles, 1):
            if extension == "mkv" and stream.codec_context and stream.codec_context.name == "mov_text":
                arguments += f"-c:s:{number}", "srt"
            arguments += f"-disposition:s:{number}", "-default"
        if extension != "mkv" and source.streams.video[0].codec_context.name == "hevc":
            arguments += "-tag:v:0", "hvc1"
        arguments += "-disposition:s:0", "default", *_output(path, extension)
        run_ffmpeg(arguments, Path(name), progress, lambda message: None)


def _sound_length(recording: Recording, source: InputContainer) -> float:
    track = source.streams[recording.index]
    return float((track.duration or 0) * (track.time_base or 0))


def _input(recording: Recording, source: InputContainer) -> list[str]:
    """Read the file on the transcript's clock, in the format that was found without following playlists."""
    offset = (source.start_time or 0) / av.time_base - recording.origin()
    kind, file = source.format.name.partition(",")[0], Path(recording.name).absolute()
    return ["-protocol_whitelist", "file", "-itsoffset", f"{offset:.6f}", "-f", kind, "-i", f"file:{file}"]


def _output(path: Path, extension: str) -> list[str]:
    quick_start = ["-movflags", "+faststart"] * (extension != "mkv")
    return [*quick_start, "-f", MUXERS[extension], "-y", f"file:{path.absolute()}"]


def _filters(picture: Picture, encoder: VideoEncoder, seconds: float) -> Iterator[str]:
    if picture.is_interlaced:
        yield "bwdif=mode=send_frame"
    if picture.pixel_aspect != 1:  # or the letters would be stretched, and some apps ignore it
        yield "scale=trunc(iw*sar/2)*2:ih,setsar=1"
    if picture.width % 2 or picture.height % 2:
        yield "crop=trunc(iw/2)*2:trunc(ih/2)*2:0:0"
    if picture.is_rgb:
        yield "scale=out_color_matrix=bt709:out_range=tv,setparams=colorspace=bt709"
    yield f"format={encoder.pixel_format}"
    # Captions change only with a frame, and a screen recording or a still has none for seconds on end.
    yield f"fps={_steady_rate(picture)}:start_time=0"
    if picture.seconds and (missing := seconds - picture.start - picture.seconds) > LONGEST_BARE_END:
        yield f"tpad=stop_mode=clone:stop_duration={missing:.3f}"
    yield "ass=captions.ass:fontsdir=fonts:shaping=complex"


def _steady_rate(picture: Picture) -> Fraction:
    if picture.rate in STANDARD_RATES or (picture.is_steady and picture.rate >= SLOWEST_RATE):
        return picture.rate
    return USUAL_RATE * (2 if picture.rate > 1.2 * USUAL_RATE else 1)


def _video_arguments(encoder: VideoEncoder) -> Iterator[str]:
    yield from ("-c:v", encoder.codec)
    for name, value in (encoder.options | ({"tag": encoder.tag} if encoder.tag else {})).items():
        yield from (f"-{name}:v", value)


def _sound_arguments(recording: Recording, source: InputContainer) -> Iterator[str]:
    """Yield the flags for each audio track. The transcribed one is first, since the apps play only that."""
    tracks = [stream for stream in source.streams.audio if stream.codec_context]
    for number, stream in enumerate(sorted(tracks, key=lambda stream: stream.index != recording.index)):
        yield from (
            "-map",
            f"0:{stream.index}",
            f"-disposition:a:{number}",
            "-default" if number else "default",
        )
        is_copied = stream.codec_context.codec.canonical_name in PLAYS_IN_MP4
        yield from (f"-c:a:{number}", "copy" if is_copied else "aac")
        if not is_copied:
            yield from (f"-b:a:{number}", str(bit_rate_like(stream, "aac")))
