"""The Python interface."""

import logging
from collections.abc import Iterator
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from wordclock import pipeline
from wordclock.errors import UsageError
from wordclock.media import open_audio
from wordclock.options import ModelOptions, Options
from wordclock.transcript import Segment, Transcript
from wordclock.whisper.model import Whisper, load_whisper

log = logging.getLogger("wordclock")


class Model:
    """`audio` is a path, a binary file or 16 kHz float samples. `options` are the fields of `Options`."""

    def __init__(self, whisper: Whisper) -> None:
        self.whisper = whisper

    def transcribe(
        self, audio: Any, *, speakers: str | PathLike[str] | None = None, **options: Any
    ) -> Transcript:
        """`speakers` is an RTTM file that says who speaks when."""
        from wordclock.jobs.speakers import join_channels, label_speakers, read_rttm, turns_of

        settings, encode = checked(options), self.whisper.tokenizer.encode
        source = open_audio(audio, settings.track)
        turns = turns_of(read_rttm(Path(speakers)), source.name) if speakers else None
        parts = list(map(source.channel, range(source.channels))) if settings.split_channels else [source]
        jobs = [pipeline.Job(self.whisper, part, settings) for part in parts]
        for _ in pipeline.run(self.whisper, jobs):
            pass
        results = [job.transcript() for job in jobs]
        result = join_channels(results, encode) if settings.split_channels else results[0]
        report(source.name, result)
        return label_speakers(result, turns, encode) if turns else result

    def stream(self, audio: Any, **options: Any) -> Iterator[Segment]:
        """Segments as they become final."""
        settings, sent = checked(options), 0
        if settings.split_channels:
            raise UsageError(
                "channels are put in order only at the end, so split_channels needs transcribe()"
            )
        job = pipeline.Job(self.whisper, open_audio(audio, settings.track), settings)
        for _ in pipeline.run(self.whisper, [job]):
            fresh, sent = job.segments[sent:], len(job.segments)
            yield from fresh
        report(job.audio.name, job.transcript())


def checked(options: dict[str, Any]) -> Options:
    if unknown := options.keys() - {entry.name for entry in fields(Options)}:
        raise UsageError(f"unknown option: {', '.join(sorted(unknown))}")
    return Options(**options)


def report(name: str, result: Transcript) -> None:
    for notice in result["warnings"]:
        log.warning("%s: %.1f to %.1f s: %s", name, notice["start"], notice["end"], notice["message"])


def load_model(name: str | PathLike[str] = "turbo", device: str | None = None, **options: Any) -> Model:
    """By size name, Hugging Face id or folder. `options` are the other fields of `ModelOptions`."""
    return Model(load_whisper(ModelOptions(model=fspath(name), device=str(device or "auto"), **options)))
