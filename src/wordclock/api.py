"""The Python interface."""

import base64
import gzip
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from wordclock import pipeline
from wordclock.asr.hub import MODELS
from wordclock.asr.whisper import model as engine
from wordclock.compat import decoding
from wordclock.compat.audio import on_host
from wordclock.errors import UsageError
from wordclock.hearing.job import Job
from wordclock.media import open_audio
from wordclock.options import ModelOptions, OptionGroup, Options
from wordclock.terminal import progress_bar
from wordclock.transcript import Segment, Transcript
from wordclock.utils import log_warnings, stamped_line


class Device(str):
    """Such as "cpu" or "cuda:0". PyTorch takes it wherever it takes a device."""

    @property
    def type(self) -> str:
        return self.partition(":")[0]


class Model:
    """`audio` is a path, a binary file or 16 kHz float samples. `options` are the fields of `Options`."""

    def __init__(self, whisper: engine.Whisper) -> None:
        self.whisper, self.dims, self.device = whisper, whisper.dims, Device(whisper.backend.device)
        self.is_multilingual = whisper.tokenizer.multilingual

    def transcribe(
        self,
        audio: Any,
        *,
        verbose: bool | None = None,
        speakers: str | PathLike[str] | None = None,
        **options: Any,
    ) -> Transcript:
        """`verbose` prints segments if True and draws a progress bar if False. `speakers` is an RTTM file."""
        from wordclock.speakers.assignment import read_rttm, turns_of, with_speakers

        settings, encode = _options(options), self.whisper.tokenizer.encode
        if speakers and settings.split_channels:
            raise UsageError("speakers and split_channels both say who speaks; give one of them")
        source = open_audio(on_host(audio), settings.track)
        turns = turns_of(read_rttm(Path(speakers)), source.name) if speakers else None
        parts = list(map(source.channel, range(source.channels))) if settings.split_channels else [source]
        jobs = [Job(self.whisper, part, settings) for part in parts]
        _run(self.whisper, jobs, verbose)
        result = with_speakers([job.transcript() for job in jobs], settings.split_channels, turns, encode)
        log_warnings(source.name, result["warnings"])
        return result

    def stream(self, audio: Any, **options: Any) -> Iterator[Segment]:
        """Segments as they become final."""
        settings = _options(options)
        if settings.split_channels:
            raise UsageError(
                "channels are put in order only at the end, so split_channels needs transcribe()"
            )
        job = Job(self.whisper, open_audio(on_host(audio), settings.track), settings)
        for fresh in _fresh_segments(self.whisper, [job]):
            yield from fresh
        log_warnings(job.audio.name, job.transcript()["warnings"])

    def align(
        self, audio: Any, text: str | PathLike[str], *, encoding: str | None = None, **options: Any
    ) -> Transcript:
        """Time a given text, word by word. A `Path` names a script or a subtitle file in this `encoding`."""
        from wordclock.aligning import align

        settings = _options(options)
        source = open_audio(on_host(audio), settings.track)
        result = align(self.whisper, source, text, settings, encoding)
        log_warnings(source.name, result["warnings"])
        return result

    def set_alignment_heads(self, dump: Any) -> None:
        """The classic aligner's heads: (layer, head) pairs, or openai-whisper's packed mask."""
        layers, per_layer = self.dims.n_text_layer, self.dims.n_text_head
        try:
            if isinstance(dump, bytes | str):
                mask = np.frombuffer(gzip.decompress(base64.b85decode(dump)), bool)
                dump = np.argwhere(mask.reshape(layers, per_layer)).tolist()
            heads = [(int(layer), int(head)) for layer, head in dump]
        except (ValueError, TypeError, OSError, EOFError, zlib.error):
            heads = []
        if not self.whisper.has_heads(heads):
            raise UsageError(f"these are not heads of a model with {layers} layers of {per_layer} heads")
        self.whisper.alignment_heads = heads

    detect_language = decoding.detect_language
    decode = decoding.decode


Whisper = Model
transcribe = Model.transcribe


def available_models() -> list[str]:
    return list(MODELS)


def load_model(
    name: str | PathLike[str] = ModelOptions.model,
    device: Any = None,
    download_root: str | PathLike[str] | None = None,
    in_memory: bool = False,
    **options: Any,
) -> Model:
    """By size name, Hugging Face id, folder or `.pt` file. `options` are fields of `ModelOptions`."""
    _check_names(ModelOptions, options)
    given = {"model": fspath(name), "device": str(device or ModelOptions.device)}
    given |= {"model_dir": fspath(download_root)} if download_root else {}
    return Model(engine.load_whisper(ModelOptions.pick(given | options)))


def _check_names(group: type[OptionGroup], options: dict[str, Any]) -> None:
    if unknown := options.keys() - {entry.name for entry in fields(group)}:
        raise UsageError(f"unknown option: {', '.join(sorted(unknown))}")


def _options(keywords: dict[str, Any]) -> Options:
    """With the meaning that these keywords have in openai-whisper's `transcribe`."""
    options = dict(keywords)
    for name in "language", "hotwords":
        if isinstance(options.get(name), list | tuple):
            options[name] = ", ".join(map(str, options[name]))
    if (prompt := options.pop("prompt", None)) and not options.get("initial_prompt"):
        options["initial_prompt"] = prompt
    if options.pop("prefix", None):
        raise UsageError("a prefix begins one window, so it is for decode(); try initial_prompt or hotwords")
    if "temperature" in options:
        options.setdefault("temperature_increment_on_fallback", None)
    _check_names(Options, options)
    return Options(**options)


def _fresh_segments(whisper: engine.Whisper, jobs: Sequence[Job]) -> Iterator[list[Segment]]:
    """Each time that a job has advanced, the segments that it has made final."""
    sent = dict.fromkeys(jobs, 0)
    for job in pipeline.run(whisper, jobs):
        fresh, sent[job] = job.segments[sent[job] :], len(job.segments)
        yield fresh


def _run(whisper: engine.Whisper, jobs: Sequence[Job], verbose: bool | None) -> None:
    if verbose is False:
        with progress_bar() as show:
            for _ in pipeline.run(whisper, jobs):
                show("", fmean(job.heard_seconds for job in jobs), jobs[0].audio.expected_duration)
        return
    for fresh in _fresh_segments(whisper, jobs):
        for segment in fresh if verbose else ():
            print(stamped_line(segment))
