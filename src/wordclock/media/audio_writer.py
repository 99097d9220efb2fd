"""Samples to an audio file, or to a track of a larger one."""

import io
from collections.abc import Mapping
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer

from wordclock.backends.base import Floats
from wordclock.errors import UsageError
from wordclock.media.mp3_ends import Mp3Ends
from wordclock.media.pyav_internals import free_encoder
from wordclock.outputs import output_errors
from wordclock.storage import replacing

# By extension: the container, the encoder and its sample format.
AUDIO_FILES = {
    "wav": ("wav", "pcm_s16le", "s16"),
    "flac": ("flac", "flac", "s16"),
    "mp3": ("mp3", "libmp3lame", "fltp"),
    "opus": ("opus", "libopus", "flt"),
    "m4a": ("ipod", "aac", "fltp"),
}


def _usual_layout(channels: int) -> str:
    try:
        return av.AudioLayout(f"{channels}c").name
    except ValueError:
        return f"{channels} channels"


class Encoding(NamedTuple):
    codec: str
    rate: int  # of the samples; the codec takes the nearest that it has
    layout: str
    sample_format: str | None = None
    bit_rate: int | None = None
    options: Mapping[str, str] = {}


class AudioTrack:
    """Encodes blocks of (channels, samples), one after another from time 0."""

    def __init__(self, container: OutputContainer, encoding: Encoding) -> None:
        codec, rate, layout, sample_format, bit_rate, options = encoding
        if layout.endswith(" channels"):  # which says only how many, and that most encoders refuse
            layout = _usual_layout(int(layout.split()[0]))
        rates = av.Codec(codec, "w").audio_rates or [rate]
        nearest = min((each for each in rates if each >= rate), default=max(rates))
        stream = container.add_stream(codec, nearest, dict(options), layout=layout)
        assert isinstance(stream, AudioStream)
        if sample_format:
            stream.codec_context.format = sample_format
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        self.stream, self._container, self._rate, self._layout = stream, container, rate, layout
        self._written, self._mp3 = 0, Mp3Ends() if codec == "libmp3lame" else None

    @property
    def seconds(self) -> float:
        return self._written / self._rate

    def write(self, block: Floats) -> None:
        self._container.mux(self.encode(block))

    def encode(self, block: Floats) -> list[av.Packet]:
        """Return a block's packets. It leaves the container alone, so any thread can call it."""
        if not block.shape[1]:
            return []
        # Interleaved, because PyAV cannot handle eight planes or more.
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.T).reshape(1, -1), "flt", self._layout)
        frame.rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._written
        self._written += block.shape[1]
        packets = self.stream.encode(frame)
        return self._mp3.marked(packets) if self._mp3 else packets

    def flush(self) -> list[av.Packet]:
        """Return the last packets."""
        encoder = self.stream.codec_context
        if self._mp3:
            silence = np.zeros((encoder.channels, 4 * encoder.frame_size), np.float32)
            end = max(round(self.seconds * encoder.sample_rate), encoder.frame_size)  # or no reader takes it
            packets = self._mp3.last(partial(self.encode, silence), end)
        else:
            packets = self.stream.encode(None)
        free_encoder(encoder)
        return packets

    def finish(self) -> None:
        self._container.mux(self.flush())


def encoded(encoding: Encoding, samples: Floats) -> list[av.Packet]:
    """Return all packets of (channels, samples), for a container to take."""
    with av.open(io.BytesIO(), "w", "null") as nowhere:
        track = AudioTrack(nowhere, encoding)
        return track.encode(samples) + track.flush()


def write_audio(path: Path, samples: Floats, rate: int) -> None:
    """Write (samples,) or (channels, samples) atomically, in the format that the extension names."""
    if (kind := AUDIO_FILES.get(path.suffix[1:].lower())) is None:
        raise UsageError(f"cannot write {path}: audio is written as {', '.join(AUDIO_FILES)}")
    (muxer, codec, sample_format), block = kind, np.atleast_2d(np.asarray(samples, np.float32))
    with (
        output_errors(path, av.FFmpegError),
        replacing(path) as scratch,
        scratch.open("wb") as file,
        av.open(file, "w", muxer) as container,
    ):
        track = AudioTrack(container, Encoding(codec, rate, f"{len(block)} channels", sample_format))
        container.start_encoding()
        track.write(block)
        track.finish()
