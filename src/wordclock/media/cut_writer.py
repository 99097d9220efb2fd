"""Write a recording without its cuts, in one pass and in level memory."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from heapq import merge
from pathlib import Path
from typing import TypeVar

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from wordclock.backends.base import Floats
from wordclock.cpu_quota import within_quota
from wordclock.media.audio_writer import AudioTrack, Encoding, encoded
from wordclock.media.carried_over import copied_packets, copy_streams, fresh_tags, label_like, move_chapters
from wordclock.media.edit_list import EditList
from wordclock.media.encoders import audio_encoding, video_encoder
from wordclock.media.full_quality import full_quality_blocks
from wordclock.media.kept_frames import kept_frames
from wordclock.media.picture import Picture
from wordclock.media.piecewise import encoded_in_pieces
from wordclock.media.recording import Recording
from wordclock.media.splicing import spliced
from wordclock.media.video_writer import VideoTrack
from wordclock.options import EncoderOptions
from wordclock.outputs import output_errors, writing_output
from wordclock.terminal import Progress, log

T = TypeVar("T")
Steps = Generator[float, None, None]  # yields the time of what it will write next

MUXER_OPTIONS = {
    **{name: {"movflags": "+faststart"} for name in ("mp4", "mov")},
    "wav": {"rf64": "auto"},
    "mp3": {"id3v2_version": "3"},  # which every podcast player reads
}
BRANDS = {".m4a": {"brand": "M4A "}, ".m4b": {"brand": "M4B "}}
BLOCKS_AHEAD = 4
MP3_PIECE = 16 * 49  # packets; their padding repeats every 49, so the bit rate stays exact
MOST_ENCODERS = 8
REPORT_EVERY = 0.5  # seconds of the recording


def write_cut(
    recording: Recording,
    picture: Picture | None,
    edits: EditList,
    path: Path,
    muxer: str,
    options: EncoderOptions,
    progress: Progress,
) -> None:
    """Write what is left of the picture, and of every audio track."""
    with recording.container() as source, ExitStack() as stack:
        output = stack.enter_context(_writing(path, muxer))
        output.metadata.update(fresh_tags(source.metadata))
        tracks = [_picture_steps(recording, source, output, picture, edits, options)] if picture else []
        tracks += _sound_tracks(recording, source, output, edits)
        tracks.append(_copied_steps(recording, source, output, edits))
        move_chapters(source, output, edits, recording.origin())
        output.start_encoding()
        reported = 0.0
        for time in merge(*(stack.enter_context(closing(steps)) for steps in tracks)):
            if time >= reported:
                progress(min(time, edits.duration), edits.duration)
                reported = time + REPORT_EVERY
    progress(edits.duration, edits.duration)


@contextmanager
def _writing(path: Path, muxer: str) -> Iterator[OutputContainer]:
    options = MUXER_OPTIONS.get(muxer, {}) | BRANDS.get(path.suffix.lower(), {})
    with (
        writing_output(path) as scratch,
        output_errors(path, av.FFmpegError),
        av.open(f"file:{scratch}", "w", muxer, container_options=options) as output,
    ):
        yield output


def _picture_steps(
    recording: Recording,
    source: InputContainer,
    output: OutputContainer,
    picture: Picture,
    edits: EditList,
    options: EncoderOptions,
) -> Steps:
    track = VideoTrack(output, picture, video_encoder(picture, output.format.name, options))
    label_like(track.stream, source.streams[picture.index])
    for other in source.streams.video:
        if other.index != picture.index and Disposition.attached_pic not in other.disposition:
            log.warning(
                "%s: only one picture is kept, and not that of stream %d", recording.name, other.index
            )

    def steps() -> Steps:
        for frame, time in kept_frames(recording, picture, edits):
            yield time
            track.write(frame, time)
        track.finish()

    return steps()


def _sound_tracks(
    recording: Recording, source: InputContainer, output: OutputContainer, edits: EditList
) -> Iterator[Steps]:
    for number, stream in enumerate(source.streams.audio, 1):
        if (
            not stream.codec_context or not stream.codec_context.sample_rate
        ):  # such as a phone's spatial audio
            log.warning("%s: audio track %d cannot be decoded, and is left out", recording.name, number)
            continue
        sound = recording.track(number)
        encoding = audio_encoding(stream, output.format.name, sound.rate, sound.layout)
        track = AudioTrack(output, encoding)
        label_like(track.stream, stream)
        blocks = spliced(full_quality_blocks(sound), edits, sound.rate, sound.channels)
        if encoding.codec == "libmp3lame" and track.stream.codec_context.sample_rate == sound.rate:
            yield _mp3_steps(track.stream, encoding, output, blocks)
        else:
            yield _sound_steps(track, output, blocks)


def _mp3_steps(
    stream: AudioStream, encoding: Encoding, output: OutputContainer, blocks: Iterator[Floats]
) -> Steps:
    """MP3's encoder takes most of the job's time, so it runs on every core."""
    threads = min(within_quota(os.cpu_count() or 1), MOST_ENCODERS)
    with closing(encoded_in_pieces(blocks, stream, partial(encoded, encoding), MP3_PIECE, threads)) as pieces:
        for packets in pieces:
            yield (packets[0].pts or 0) / encoding.rate
            output.mux(packets)


def _sound_steps(track: AudioTrack, output: OutputContainer, blocks: Iterator[Floats]) -> Steps:
    """Decode sound on one thread and encode it on another, so that it never holds up the picture."""
    decoded = _ahead(blocks)
    done = _ahead((track.seconds, track.encode(block)) for block in decoded)
    with closing(decoded), closing(done):
        for time, packets in done:
            yield time
            output.mux(packets)
    track.finish()


def _ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Make the next few items on a thread while one is in use."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, items, None) for _ in range(BLOCKS_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


def _copied_steps(
    recording: Recording, source: InputContainer, output: OutputContainer, edits: EditList
) -> Steps:
    packets = copied_packets(source, copy_streams(recording, source, output), edits, recording.origin())

    def steps() -> Steps:
        for time, packet in packets:
            yield time
            output.mux_one(packet)

    return steps()
