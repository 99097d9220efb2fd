"""Which container and encoders an edited recording gets, so that it stays the kind of file that it was."""

from typing import NamedTuple

from av.audio.stream import AudioStream

from wordclock.media.audio_writer import Encoding
from wordclock.media.picture import Picture
from wordclock.options import EncoderOptions

# FFmpeg's muxers, by extension.
VIDEO_CONTAINERS = {
    **dict.fromkeys(["mp4", "m4v"], "mp4"),
    **dict.fromkeys(["ts", "m2t", "m2ts", "mts"], "mpegts"),
    **{"mov": "mov", "mkv": "matroska", "webm": "webm", "flv": "flv", "avi": "avi"},
}
AUDIO_CONTAINERS = {
    **VIDEO_CONTAINERS,
    **{
        name: name for name in ("wav", "w64", "flac", "mp3", "mp2", "ogg", "opus", "caf", "au", "aiff", "ac3")
    },
    **{"m4a": "mp4", "m4b": "mp4", "aac": "adts", "aif": "aiff", "oga": "ogg", "mka": "matroska"},
    **{"weba": "webm"},
}
# For each muxer: the encoder to fall back on, and the codecs that it keeps as they are.
AUDIO_CODECS = {
    "mp4": ("aac", ("ac3", "eac3", "alac", "flac", "opus")),
    "mov": ("aac", ("alac", "pcm_")),
    "matroska": ("aac", ("ac3", "eac3", "alac", "flac", "opus", "pcm_s16le", "pcm_s24le", "pcm_f32le")),
    "mpegts": ("aac", ("ac3", "eac3", "mp2")),
    "wav": ("pcm_s16le", ("pcm_",)),
    "w64": ("pcm_s16le", ("pcm_",)),
    "avi": ("pcm_s16le", ()),  # it cannot state an encoder's delay
    "aiff": ("pcm_s16be", ("pcm_s24be", "pcm_s32be")),
    "au": ("pcm_s16be", ("pcm_",)),
    "caf": ("pcm_s16le", ("alac", "pcm_")),
    "ogg": ("libopus", ("flac",)),
    **{"webm": ("libopus", ()), "opus": ("libopus", ()), "flv": ("aac", ()), "adts": ("aac", ())},
    **{"mp3": ("libmp3lame", ()), "mp2": ("mp2", ()), "ac3": ("ac3", ()), "flac": ("flac", ())},
}
# Bits a second for each channel: the least at which encoding once more is not heard in speech, and the most.
BIT_RATES = {
    "aac": (64_000, 160_000),
    "libmp3lame": (64_000, 160_000),
    "libopus": (48_000, 128_000),
    "ac3": (96_000, 96_000),
    "eac3": (96_000, 96_000),
    "mp2": (96_000, 96_000),
}
MP3_STEP = 32_000  # every multiple of it up to 256,000 is a rate that MP3 has
SEPARATE_FRAMES = {"reservoir": "0"}  # so that an MP3 can be encoded in pieces; it costs about 0.5 dB
H264_FORMATS = ("yuv420p", "yuvj420p")
PRORES_PROFILES = {"Proxy": "0", "LT": "1", "Standard": "2", "HQ": "3", "4444": "4", "XQ": "5"}


class VideoEncoder(NamedTuple):
    codec: str
    pixel_format: str
    options: dict[str, str]
    tag: str | None = None


def container_for(extension: str, picture: Picture | None) -> tuple[str, str]:
    """Return an extension and its muxer: the recording's own, unless that kind is not written."""
    known = VIDEO_CONTAINERS if picture else AUDIO_CONTAINERS
    if extension.lower() not in known:
        extension = "flac" if not picture else "mov" if extension.lower() in ("mxf", "dv") else "mp4"
    return extension, known[extension.lower()]


def audio_encoding(track: AudioStream, muxer: str, rate: int, layout: str) -> Encoding:
    """Return the track's own codec, depth and bit rate, as far as the container takes them."""
    own, (fallback, kept) = track.codec_context, AUDIO_CODECS[muxer]
    name = own.codec.canonical_name
    codec = {"opus": "libopus"}.get(name, name) if name.startswith(kept) else fallback
    if codec in ("flac", "alac"):
        is_deep = own.format and own.format.bits > 16 and own.codec.lossless
        return Encoding(codec, rate, layout, ("s32" if is_deep else "s16") + "p" * (codec == "alac"))
    if codec not in BIT_RATES:
        return Encoding(codec, rate, layout)
    bit_rate = bit_rate_like(track, codec)
    if codec == "libmp3lame":
        return Encoding(codec, rate, layout, None, -(-bit_rate // MP3_STEP) * MP3_STEP, SEPARATE_FRAMES)
    return Encoding(codec, rate, layout, "flt" if codec == "libopus" else None, bit_rate)


def bit_rate_like(track: AudioStream, codec: str) -> int:
    least, most = (rate * track.codec_context.channels for rate in BIT_RATES[codec])
    return min(max(track.codec_context.bit_rate or 0, least), most)


def video_encoder(picture: Picture, muxer: str, options: EncoderOptions) -> VideoEncoder:
    """Return H.264, which plays everywhere, unless the container or the picture's depth needs another."""
    is_deep = picture.depth > 8
    if picture.codec == "prores" and muxer == "mov":
        profile = PRORES_PROFILES.get(picture.profile or "", "3")
        layout = picture.pixel_format[:-4] + "10le"
        return VideoEncoder("prores", layout, {"profile": profile})
    if muxer == "webm":
        # On VP9's scale, which runs to 63, the same quality is about 10 higher.
        tuning = {"crf": str(round(options.crf) + 10), "b": "0", "cpu-used": "4", "row-mt": "1"}
        return VideoEncoder("libvpx-vp9", "yuv420p10le" if is_deep else "yuv420p", tuning)
    tuning = {"crf": f"{options.crf:g}", "preset": options.preset}
    if is_deep and (picture.hdr or picture.codec == "hevc") and muxer not in ("avi", "flv"):
        tag = "hvc1" if muxer in ("mp4", "mov") else None  # Apple's players refuse the other one
        return VideoEncoder("libx265", "yuv420p10le", tuning | {"x265-params": "log-level=error"}, tag)
    layout = picture.pixel_format if picture.pixel_format in H264_FORMATS else H264_FORMATS[0]
    return VideoEncoder("libx264", layout, tuning | ({"bf": "0"} if muxer == "avi" else {}))
