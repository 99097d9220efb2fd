"""Where each of a job's recordings is read: on a thread, or for a GPU in a process of its own."""

import os
from math import inf
from pathlib import Path

from wordclock.backends import readers_for
from wordclock.hearing.ahead import Ahead
from wordclock.media import Audio
from wordclock.media.reader_processes import Clips, Read, Readers, read_here
from wordclock.options import Options
from wordclock.windows.plan import Clip

# Seconds of sound in a job, with each file counted as at least a tenth. Less is read before a process is up.
WORTH_PROCESSES = 600
HEAD_START = 128  # windows


class Reading:
    def __init__(self, device: str) -> None:
        self._at_once, self._seconds = readers_for(device), 0.0
        self._readers = Readers(self._at_once)
        self._first: Ahead[Clip] | None = None
        self._first_is_wanted = False

    def chosen(self, source: object, audio: Audio, options: Options) -> Read:
        """The first recording sets out at once, since a model takes seconds to load on a GPU."""
        if not self._first_is_wanted:  # it has failed, or an earlier run had finished it
            self._drop_first()
        is_first, has_path = not self._seconds, isinstance(source, Path) and os.path.isfile(source.resolve())
        self._seconds += max(audio.expected_duration or inf, WORTH_PROCESSES / 10)
        if self._at_once == 1 or not has_path or self._seconds <= WORTH_PROCESSES:
            return read_here
        if not is_first or options.split_channels:
            return self._readers.read
        self._first = Ahead(self._readers.read(audio, options), HEAD_START)
        return self._rest_of_first

    def _rest_of_first(self, audio: Audio, options: Options) -> Clips:
        assert self._first
        self._first_is_wanted = True
        return self._first.rest()

    def _drop_first(self) -> None:
        if self._first:
            self._first.close()
        self._first = None

    def close(self) -> None:
        self._drop_first()
        self._readers.close()
