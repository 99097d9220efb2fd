"""A copy of a recording's sound in which browsers jump exactly: its own AAC in MP4, or else Opus."""

import os
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import count
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media.audio_writer import AudioTrack, Encoding, encoded
from wordclock.media.browser_support import has_clock_faults
from wordclock.media.clock import TOLERANCE
from wordclock.media.full_quality import full_quality_blocks
from wordclock.media.packets import demuxed, read_only, track_at
from wordclock.media.piecewise import encoded_in_pieces
from wordclock.media.recording import Recording, open_recording
from wordclock.outputs import COPY_ENDINGS, output_errors
from wordclock.storage import replacing, sampled_hash
from wordclock.transcript import Transcript, audio_hash, transcribed_track

COPY_TAG = "comment"  # which both containers have
END_SLACK = 0.1  # seconds of an encoder's padding
OPUS_RATE = 48_000
CHANNEL_BIT_RATE = 48_000
QUICKEST_OPUS = {"compression_level": "0", "application": "lowdelay", "frame_duration": "60"}
PIECE = 250  # packets that one thread encodes
SAME_SOUND = 1e-3  # of full scale, by which two channels differ at most: -60 dB
ENCODERS = 2  # more would wait for the one decoder, as measured on 16 cores


class _Uneven(Exception):
    """The packets do not simply follow each other on the transcript's clock."""


def playable_copy(path: Path, transcript: Transcript, stem: Path) -> Path:
    """Write the transcribed track on the transcript's clock, unless that is done, and return its path."""
    track = transcribed_track(transcript)
    recording, tag = open_recording(path, track), f"wordclock {sampled_hash(path)} {track}"
    remuxed, encoded = (_place(stem, ending) for ending in COPY_ENDINGS)
    for copy in remuxed, encoded:
        if _tag_of(copy) == tag:
            return copy
    with suppress(_Uneven):
        return _write(remuxed, "mp4", tag, partial(_remux, recording, transcript))
    return _write(encoded, "webm", tag, partial(_encode, recording))


def _place(stem: Path, ending: str) -> Path:
    """Return a name that is free or an earlier copy's. A file without the tag is the user's."""
    names = (Path(f"{stem}{'.new' * number}{ending}") for number in count())
    return next(path for path in names if not os.path.lexists(path) or _tag_of(path).startswith("wordclock "))


def _tag_of(path: Path) -> str:
    with suppress(InputError), open_recording(path).container() as container:
        return next((value for name, value in container.metadata.items() if name.lower() == COPY_TAG), "")
    return ""


def _write(path: Path, muxer: str, tag: str, fill: Callable[[OutputContainer], None]) -> Path:
    options = {"movflags": "+faststart"} if muxer == "mp4" else {}
    with output_errors(path, av.FFmpegError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            replacing(path) as scratch,
            av.open(f"file:{scratch}", "w", muxer, container_options=options) as output,
        ):
            output.metadata[COPY_TAG] = tag
            fill(output)
    return path


def _remux(recording: Recording, transcript: Transcript, output: OutputContainer) -> None:
    """Copy AAC's packets. MP3's borrow bytes from earlier ones, so a jump would lose up to 0.15 s."""
    with recording.container() as source:
        track = track_at(source, recording.index)
        codec = track.codec_context
        is_plain = codec.name == "aac" and codec.channels <= 2 and codec.frame_size
        if not is_plain or has_clock_faults(transcript):
            raise _Uneven
        copy = output.add_stream_from_template(track, opaque=True)
        rate, size, tick = codec.sample_rate, codec.frame_size, float(track.time_base or 0)
        origin, sample, place = recording.origin(), Fraction(1, rate), None
        copy.time_base = sample
        read_only(source, track)
        for packet in demuxed(source, track):
            if not packet.size:
                continue
            time = (packet.pts or 0) * tick - origin
            place = min(round(time * rate), 0) if place is None else place + size
            if abs(time - place / rate) > TOLERANCE:
                raise _Uneven
            packet.stream, packet.time_base, packet.duration = copy, sample, size
            packet.pts = packet.dts = place
            output.mux_one(packet)
    excess = ((place or 0) + size) / rate - transcript["duration"]
    # Another tool's transcript may end with its last word, long before the recording does.
    if excess < -END_SLACK or (excess > END_SLACK and audio_hash(transcript)):
        raise _Uneven


def _encode(recording: Recording, output: OutputContainer) -> None:
    layout = "mono" if recording.channels == 1 else "stereo"
    stream = AudioTrack(output, _opus(layout)).stream
    output.start_encoding()
    blocks = full_quality_blocks(recording, OPUS_RATE, layout)
    for packets in encoded_in_pieces(blocks, stream, _packets, PIECE, ENCODERS):
        output.mux(packets)


def _opus(layout: str) -> Encoding:
    bit_rate = av.AudioLayout(layout).nb_channels * CHANNEL_BIT_RATE
    return Encoding("libopus", OPUS_RATE, layout, "flt", bit_rate, QUICKEST_OPUS)


def _packets(samples: Floats) -> list[av.Packet]:
    """Many a stereo file is one microphone twice. Opus can have any packet in mono, at half of the cost."""
    is_mono = np.abs(samples[0] - samples[-1]).max() < SAME_SOUND
    return encoded(_opus("mono"), samples[:1]) if is_mono else encoded(_opus("stereo"), samples)
