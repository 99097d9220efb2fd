"""Keep live sound in a file that can be played at every moment."""

import os
from pathlib import Path

import av

from wordclock.backends.base import Floats
from wordclock.errors import OutputError, UsageError
from wordclock.media.audio_writer import AUDIO_FILES, AudioTrack, Encoding
from wordclock.outputs import output_errors
from wordclock.transcript import SAMPLE_RATE

SUFFIXES = ".wav", ".flac", ".opus"
OPTIONS = {"flush_packets": "1"}
WAV_OPTIONS = OPTIONS | {"rf64": "auto"}  # a plain WAV ends at 37 hours


class Recorder:
    def __init__(self, path: Path) -> None:
        if (suffix := path.suffix.lower()) not in SUFFIXES:
            raise UsageError(f"--record writes {', '.join(SUFFIXES)} files, not {path.name}")
        if os.path.lexists(path):
            raise OutputError(f"{path} exists already, and a recording is never written over")
        with output_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self.path, self._file = path, path.open("xb", buffering=0)
        muxer, codec, sample_format = AUDIO_FILES[suffix[1:]]
        options = WAV_OPTIONS if muxer == "wav" else OPTIONS
        self._container = av.open(self._file, "w", muxer, container_options=options)
        self._track = AudioTrack(self._container, Encoding(codec, SAMPLE_RATE, "mono", sample_format))

    def write(self, samples: Floats) -> None:
        with output_errors(self.path):
            self._track.write(samples[None])

    def close(self) -> None:
        """Finish the file, or remove it if no sound came."""
        with output_errors(self.path), self._file, self._container:
            if self._track.seconds:
                self._track.finish()
        if not self._track.seconds:
            self.path.unlink(missing_ok=True)
