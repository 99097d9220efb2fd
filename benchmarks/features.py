"""How `width.py` runs each feature through the command, Python and the server, and which peer is nearest.

Each method returns the cost, or None if the interface does not offer the feature.
"""

import base64
import json
import os
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from cases import RATE, read_samples
from parakeet import PeerInputs
from recordings import Recording
from server import WORDCLOCK, Server, serving
from systems import HERE, Cost, Run, fresh_start, measure, program, stopwatch

import wordclock


@dataclass(frozen=True, eq=False)
class Trial:
    model: str
    recording: Recording
    warm_up: Recording
    work: Path
    flags: list[str]  # for the command

    @property
    def saved(self) -> Path:
        """Where the plain command's transcript is kept."""
        return self.work / "width" / f"{self.recording.path.stem}.json"


def own_cost() -> Cost:
    return Cost(time.perf_counter(), time.process_time())


def clocked(work: Callable[[], Any], spent: Callable[[], Cost] = own_cost) -> Cost:
    before = spent()
    work()
    return spent().less(before)


def warmed(trial: Trial, work: Callable[[Any], Any], spent: Callable[[], Cost] = own_cost) -> Cost:
    work(trial.warm_up)
    return clocked(lambda: work(trial.recording), spent)


def command_cost(*arguments: Any) -> Cost:
    """Time a command that takes `-o`, with nothing left from an earlier run."""
    with fresh_start() as (out, cache):
        return stopwatch([*WORDCLOCK, *arguments, "-o", out], WORDCLOCK_CACHE=str(cache))[0]


@cache
def whisper_peer(trial: Trial, system: str, *flags: str) -> Cost:
    run = Run(system, trial.model, [trial.warm_up], flags, script_given=system == "stable-ts")
    measure(run, trial.work)
    return measure(replace(run, recordings=[trial.recording]), trial.work).cost


@dataclass(frozen=True)
class Transcribing:
    options: dict[str, Any] = field(default_factory=dict)
    script_given = False

    def flags(self, *left_out: str) -> list[str]:
        return [f"--{name}={value}" for name, value in self.options.items() if name not in left_out]

    def model(self, trial: Trial) -> str:
        return trial.model

    def command(self, trial: Trial) -> Cost:
        run = Run(
            "wordclock", self.model(trial), [trial.warm_up], [*self.flags(), *trial.flags], self.script_given
        )
        measure(run, trial.work)
        measured = measure(replace(run, recordings=[trial.recording]), trial.work)
        if self == Transcribing():
            trial.saved.write_text(json.dumps(measured.results[0]))
        return measured.cost

    def python(self, trial: Trial) -> Cost:
        return warmed(trial, partial(self.call, wordclock.load_model(self.model(trial))))

    def call(self, model: wordclock.Model, one: Recording) -> Any:
        return model.transcribe(one.path, language=one.language, **self.options)

    def serving(self, trial: Trial) -> AbstractContextManager[Server]:
        limits = ["--language", "en", "--max_upload_mb", "400"]
        return serving(["--model", self.model(trial), *limits, *self.flags("task", "diarize")])

    def server(self, trial: Trial) -> Cost | None:
        with self.serving(trial) as server:
            return warmed(trial, partial(self.ask, server.client.with_options(timeout=None)), server.spent)

    def ask(self, client: Any, one: Recording) -> Any:
        endpoint = client.audio.translations if "task" in self.options else client.audio.transcriptions
        words = {"timestamp_granularities[]": "word", "diarize": "diarize" in self.options}
        return endpoint.create(
            file=one.path, model="whisper-1", response_format="verbose_json", extra_body=words
        )

    def peer(self, trial: Trial) -> Cost:
        return whisper_peer(trial, "faster-whisper", *self.flags("aligner", "diarize", "verbatim", "phones"))


class Speakers(Transcribing):
    def peer(self, trial: Trial) -> Cost:
        senko = [program("python", "senko", trial.work), HERE / "senko_turns.py"]
        stopwatch([*senko, trial.warm_up.path])
        return super().peer(trial).plus(stopwatch([*senko, trial.recording.path])[0])


class Parakeet(Transcribing):
    def model(self, trial: Trial) -> str:
        return "parakeet"

    def peer(self, trial: Trial) -> Cost:
        PeerInputs([trial.warm_up], trial.work).measure("onnxruntime")
        return PeerInputs([trial.recording], trial.work).measure("onnxruntime").cost


class Live(Transcribing):
    """The stream comes as fast as it is taken, as after a stall. `live.py` sends one at its real pace."""

    def command(self, trial: Trial) -> Cost:
        flags = ["--json", "--model", trial.model, "--language", "en", *trial.flags]
        for one in trial.warm_up, trial.recording:
            with one.path.open("rb") as stream:
                cost = stopwatch([*WORDCLOCK, "live", "-", *flags], stdin=stream)[0]
        return cost

    def call(self, model: wordclock.Model, one: Recording) -> Any:
        return list(model.live(self.chunks(one), language=one.language))

    def ask(self, client: Any, one: Recording) -> Any:
        settings = {"format": {"type": "audio/pcm", "rate": RATE}, "turn_detection": None}
        direct = {"proxy": None, "max_size": None, "max_queue": None, "ping_interval": None}
        with client.realtime.connect(
            extra_query={"intent": "transcription"}, websocket_connection_options=direct
        ) as connection:
            connection.session.update(session={"type": "transcription", "audio": {"input": settings}})
            for chunk in self.chunks(one):
                audio = base64.b64encode((chunk.clip(-1, 1) * 32767).astype("<i2")).decode()
                connection.input_audio_buffer.append(audio=audio)
            connection.input_audio_buffer.commit()
            return next(event for event in connection if event.type.endswith(".completed"))

    def chunks(self, one: Recording) -> list[np.ndarray]:
        samples = read_samples(one.path)
        return np.split(samples, range(RATE, len(samples), RATE))


class Aligning(Transcribing):
    script_given = True

    def call(self, model: wordclock.Model, one: Recording) -> Any:
        return model.align(one.path, one.text, language=one.language)

    def server(self, trial: Trial) -> None:
        return None

    def peer(self, trial: Trial) -> Cost:
        return whisper_peer(trial, "stable-ts")


class Corrections(Aligning):
    """The true text corrects the plain transcript. A peer has to align that text anew."""

    def command(self, trial: Trial) -> Cost:
        if not trial.saved.exists():
            Transcribing().command(trial)
        (text := trial.saved.with_suffix(".true")).write_text(trial.recording.text, encoding="utf-8")
        return command_cost("format", trial.saved, "--text", text, "-f", "json")

    def python(self, trial: Trial) -> Cost:
        if not trial.saved.exists():
            Transcribing().command(trial)
        correct = partial(wordclock.correct, trial.saved, text=trial.recording.text)
        correct()
        return clocked(correct)


class Clips(Aligning):
    """A data set from a recording and its text. The peer only aligns them."""

    def with_text(self, one: Recording, folder: str) -> Path:
        path = Path(shutil.copy(one.path, folder))
        path.with_suffix(".txt").write_text(one.text, encoding="utf-8")
        return path

    def command(self, trial: Trial) -> Cost:
        flags = ["--model", trial.model, "--language", "en", *trial.flags]
        for one in trial.warm_up, trial.recording:
            with TemporaryDirectory() as folder:
                cost = command_cost("clips", self.with_text(one, folder), *flags)
        return cost

    def call(self, model: wordclock.Model, one: Recording) -> Any:
        with (
            TemporaryDirectory() as folder,
            fresh_start() as (out, cache),
            patch.dict(os.environ, WORDCLOCK_CACHE=str(cache)),
        ):
            return wordclock.clips(self.with_text(one, folder), out, model=model, language=one.language)


FEATURES = {
    "transcribe": Transcribing(),
    "beam5": Transcribing({"beam_size": 5}),
    "conditioned": Transcribing({"condition_on_previous_text": True}),
    "translate": Transcribing({"task": "translate"}),
    "classic": Transcribing({"aligner": "classic"}),
    "align": Aligning(),
    "speakers": Speakers({"diarize": True}),
    "verbatim": Transcribing({"verbatim": True}),
    "phones": Transcribing({"phones": True}),
    "parakeet": Parakeet(),
    "live": Live(),
    "corrections": Corrections(),
    "clips": Clips(),
}
