"""A pipe or a growing file, decoded as its bytes come."""

import io
import os
import stat
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from warnings import filterwarnings

import av

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media.clock import Clock
from wordclock.media.packets import Decoder
from wordclock.media.pcm import pcm_blocks
from wordclock.media.pyav_internals import LENIENT_TAGS
from wordclock.media.recording import LONGEST_BROADCAST_GAP, OPTIONS
from wordclock.media.resampling import resampled_blocks
from wordclock.media.tracks import chosen_track
from wordclock.transcript import Notice

POLL_SECONDS = 0.02
BLOCK_SECONDS = 0.06  # the downmix needs a little sound to judge the channels by
CONFIRMING_FRAMES = 4  # a frame can last a quarter of a second, and the first has to wait for these
PCM_BYTES = 1 << 16
STREAM_OPTIONS = OPTIONS | {
    "analyzeduration": "500000",  # microseconds, by which the first words are late
    "max_probe_packets": "4",  # or a WAV is searched for seconds, in case it holds DTS
    "ignore_length": "1",  # a WAV header that is being written states too little
}
# Nothing tells a pipe's format before it is opened, and PyAV warns if that has no use for an option.
filterwarnings("ignore", ".* did not use these options: {'ignore_length'", module=__name__)
NOT_A_STREAM = "for raw samples give --pcm RATE; an MP4 must be fragmented, or have its index first"


class ByteStream:
    """Each read returns what has come. A file ends when it has not changed for `idle_seconds`."""

    def __init__(self, path: Path | None, idle_seconds: float) -> None:
        """`path` is None for standard input. A named pipe is opened later, as that waits for its writer."""
        self.name, self._path, self._idle_seconds = str(path or "standard input"), path, idle_seconds
        self._file: io.FileIO | None = None
        self._size: int | None = None
        self._deadline = 0.0
        if path and not path.is_fifo():
            self._opened()

    def _opened(self) -> io.FileIO:
        try:
            self._file = self._file or io.FileIO(self._path or sys.stdin.fileno(), closefd=bool(self._path))
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}") from error
        return self._file

    def read(self, size: int) -> bytes:
        file = self._opened()
        while not (data := file.read(size)) and (data is None or self._may_grow(file)):
            time.sleep(POLL_SECONDS)
        return data or b""

    def _may_grow(self, file: io.FileIO) -> bool:
        status = os.fstat(file.fileno())
        if not self._path or not stat.S_ISREG(status.st_mode):
            return False
        if status.st_size != self._size:
            # A file that was finished long ago ends at once. After that, its clock is not relied on.
            age = max(time.time() - status.st_mtime, 0) if self._size is None else 0
            self._size, self._deadline = status.st_size, time.monotonic() + self._idle_seconds - age
        return time.monotonic() < self._deadline

    def close(self) -> None:
        if self._file:
            self._file.close()


def raw_blocks(stream: ByteStream, rate: int) -> Iterator[Floats]:
    try:
        yield from pcm_blocks(iter(partial(stream.read, PCM_BYTES), b""), rate)
    finally:
        stream.close()


def decoded_blocks(stream: ByteStream, track: str | None, warnings: list[Notice]) -> Iterator[Floats]:
    """Yield 16 kHz mono samples on the media's clock, and add to `warnings` what could not be read."""
    clock = Clock(warnings, LONGEST_BROADCAST_GAP, CONFIRMING_FRAMES)
    try:
        with av.open(stream, "r", container_options=STREAM_OPTIONS, **LENIENT_TAGS) as container:
            if not container.streams.audio:
                raise InputError(f"{stream.name}: it has no audio track")
            decoder = Decoder(None, container, chosen_track(stream.name, container.streams.audio, track))
            yield from (block[0] for block in resampled_blocks(clock.placed(decoder), 1, BLOCK_SECONDS))
    except av.FFmpegError as error:
        raise InputError(f"{stream.name}: it is not a stream of audio or video; {NOT_A_STREAM}") from error
    finally:
        stream.close()
    if not clock.now:
        raise InputError(f"{stream.name}: none of its audio can be decoded; {NOT_A_STREAM}")
