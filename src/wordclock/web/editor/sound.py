"""The recording's sound, decoded once onto the transcript's clock, for the aligner, waveform and player."""

import struct
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wordclock.backends.base import Floats
from wordclock.errors import InputError
from wordclock.media import open_audio
from wordclock.media.browser_support import LENGTH_SLACK
from wordclock.terminal import clock
from wordclock.transcript import (
    SAMPLE_RATE,
    Transcript,
    audio_hash,
    transcribed_track,
)

PATIENCE = 3.0  # seconds that an edit waits for its part of a long recording to be decoded
PEAK_RATE = 500  # in a second of the waveform
CHUNK = 1 << 16  # bytes
WAV_HEADER = struct.Struct("<4sI8sIHHIIHH4sI")
LARGEST_WAV = 2**32 - 64  # bytes of samples, or 37 hours


class DecodedSound:
    """Can be read while it is being decoded. It is kept in a temporary file, at 115 MB an hour."""

    def __init__(self, recording: Path, transcript: Transcript) -> None:
        self._audio = open_audio(recording, transcribed_track(transcript))
        self._name, self._transcript = recording.name, transcript
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._grown = threading.Condition()
        self._decoded, self._is_done, self._is_closed = 0, False, False
        self._size = min(2 * round(transcript["duration"] * SAMPLE_RATE), LARGEST_WAV)
        self.wav_size = WAV_HEADER.size + self._size
        self.doubt = ""  # why this may not be the transcript's recording
        self._fits = True
        self._thread = threading.Thread(target=self._decode, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        with self._grown:
            self._grown.wait_for(lambda: self._is_done)

    def _decode(self) -> None:
        try:
            for block in self._audio.blocks():
                if self._is_closed:
                    return
                with self._grown:
                    self._file.seek(self._decoded)
                    self._decoded += self._file.write((block.clip(-1, 1) * 32767).astype("<i2").tobytes())
                    self._grown.notify_all()
        except (InputError, OSError) as error:
            self.doubt, self._fits = f"The recording cannot be read to its end: {error}", False
            return
        finally:
            with self._grown:
                self._is_done = True
                self._grown.notify_all()
        self._check()

    def _check(self) -> None:
        seconds, expected = self._decoded / 2 / SAMPLE_RATE, self._transcript["duration"]
        sha256 = audio_hash(self._transcript)
        # Another tool's transcript may end with its last word, long before the recording does.
        if seconds < expected - LENGTH_SLACK or (sha256 and seconds > expected + LENGTH_SLACK):
            self._fits = False
            self.doubt = (
                f"{self._name} lasts {clock(seconds)}, but what was transcribed lasts {clock(expected)}, "
                "so it is not used to time words. Name the right one with --media."
            )
        elif sha256 and sha256 != self._audio.sha256():
            self.doubt = (
                f"{self._name} has the right length, but it is not the very file that was transcribed."
            )

    def _read(self, first: int, stop: int, patience: float | None = None) -> bytes | None:
        """Return bytes of the samples, with silence past the end, or None if they are not there in time."""
        with self._grown:
            if not self._grown.wait_for(lambda: self._is_done or self._decoded >= stop, patience):
                return None
            self._file.seek(first)
            return self._file.read(stop - first).ljust(stop - first, b"\0")

    def _between(self, start: float, end: float, patience: float | None) -> Floats | None:
        content = self._read(2 * round(start * SAMPLE_RATE), 2 * round(end * SAMPLE_RATE), patience)
        return None if content is None else (np.frombuffer(content, "<i2") / 32767).astype(np.float32)

    def samples(self, start: float, end: float) -> Floats | None:
        samples = self._between(start, end, PATIENCE)
        return samples if self._fits else None

    def peaks(self, start: int, end: int) -> bytes:
        """Return the waveform of whole seconds: the height of each moment, as a float32."""
        samples = self._between(start, end, None)
        assert samples is not None
        return np.abs(samples).reshape(-1, SAMPLE_RATE // PEAK_RATE).max(axis=1).astype("<f4").tobytes()

    def wav(self, first: int, stop: int) -> Iterator[bytes]:
        """Yield a range of the bytes of a WAV file, in which every browser finds every moment."""
        form = 16, 1, 1, SAMPLE_RATE, 2 * SAMPLE_RATE, 2, 16
        yield WAV_HEADER.pack(b"RIFF", self.wav_size - 8, b"WAVEfmt ", *form, b"data", self._size)[first:stop]
        first, stop = max(first - WAV_HEADER.size, 0), stop - WAV_HEADER.size
        for place in range(first, stop, CHUNK):
            yield self._read(place, min(place + CHUNK, stop)) or b""
