"""Keep live sound in a file that can be played at every moment."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from wordclock.backends.base import Floats
from wordclock.errors import OutputError, UsageError
from wordclock.transcript import SAMPLE_RATE

CODECS = {".wav": "pcm_s16le", ".flac": "flac", ".opus": "libopus"}
OPTIONS = {"flush_packets": "1", "rf64": "auto"}  # a plain WAV ends at 37 hours


class Recorder:
    def __init__(self, path: Path) -> None:
        if (suffix := path.suffix.lower()) not in CODECS:
            raise UsageError(f"--record writes {', '.join(CODECS)} files, not {path.name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("xb", buffering=0)
        except FileExistsError:
            raise OutputError(f"{path} exists already, and a recording is never written over") from None
        except OSError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}") from error
        self.path, self._length = path, 0
        self._container = av.open(self._file, "w", suffix[1:], container_options=OPTIONS)
        self._track: Any = self._container.add_stream(CODECS[suffix], SAMPLE_RATE, layout="mono")

    def write(self, samples: Floats) -> None:
        whole = np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)
        frame = av.AudioFrame.from_ndarray(whole[None], "s16", "mono")
        frame.rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), self._length
        self._length += len(samples)
        self._encode(frame)

    def close(self) -> None:
        """Finish the file, or remove it if no sound came."""
        with self._file, self._container:
            if self._length:
                self._encode(None)
        if not self._length:
            self.path.unlink(missing_ok=True)

    def _encode(self, frame: av.AudioFrame | None) -> None:
        try:
            self._container.mux(self._track.encode(frame))
        except OSError as error:
            raise OutputError(f"cannot write {self.path}: {error.strerror}") from error
