"""Running wordclock and its peers as whole processes, all in the same way."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

from huggingface_hub import snapshot_download
from recordings import Recording

from wordclock.storage import cache_folder

HERE = Path(__file__).parent
NO_TELEMETRY = {
    "CI": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NNCF_CI": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PYANNOTE_METRICS_ENABLED": "false",
}
# The parts of wordclock's cache that a run may use. With the rest it would resume an earlier run.
WARM_CACHES = ("models",)
PEER_FORMATS = {"faster-whisper": "ctranslate2", "whisperx": "ctranslate2", "genai": "openvino"}

Result = dict[str, Any]


@dataclass(frozen=True)
class Run:
    system: str  # wordclock, or a name from peers.py
    model: str
    recordings: Sequence[Recording]  # all in one language
    flags: Sequence[str] = ()  # spelled as wordclock's, for the peers too
    script_given: bool = False  # align the one recording's own text instead of transcribing


class Cost(NamedTuple):
    """Seconds on the clock, and of the processor."""

    wall: float
    cpu: float

    def plus(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu)

    def less(self, other: "Cost") -> "Cost":
        return Cost(self.wall - other.wall, self.cpu - other.cpu)


@dataclass(frozen=True)
class Measurement:
    cost: Cost
    megabytes: float
    results: list[Result]

    @property
    def seconds(self) -> float:
        return self.cost.wall


def execute(
    command: Sequence[str | Path],
    timeout: float | None = None,
    stdin: IO[bytes] | None = None,
    **variables: str,
) -> str:
    environment = os.environ | NO_TELEMETRY | variables
    done = subprocess.run(
        command, stdin=stdin, env=environment, capture_output=True, text=True, timeout=timeout
    )
    if done.returncode:
        raise SystemExit(f"{done.stderr[-3000:]}\nfailed: {shlex.join(map(str, command))[:500]}")
    return done.stdout


def stopwatch(command: Sequence[str | Path], **settings: Any) -> tuple[Cost, float]:
    """Return a process's cost and its peak megabytes. The settings are those of `execute`."""
    timed = [sys.executable, HERE / "stopwatch.py", *command]
    wall, cpu, peak = map(float, execute(timed, **settings).split())
    return Cost(wall, cpu), peak / 1e6


def program(name: str, system: str, work: Path) -> Path:
    """Find the program in the system's own environment in the work folder, or else in this one."""
    own = work / "venvs" / system / "bin"
    return (own if own.is_dir() else Path(sys.executable).parent) / name


def checkpoint(model: str) -> Path:
    repository = "openai/whisper-" + ("large-v3-turbo" if model == "turbo" else model)
    return Path(snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def peer_model(system: str, model: str, work: Path) -> Path:
    """Return the published checkpoint in the peer's own format, converting it on first use."""
    if system not in PEER_FORMATS:
        return checkpoint(model)
    folder = work / "models" / PEER_FORMATS[system] / model
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            converted = Path(scratch, model)
            execute([*converter(system, work), converted, "--model", checkpoint(model)])
            converted.rename(folder)
    return folder


def converter(system: str, work: Path) -> list[str | Path]:
    """Return the command that makes a peer's int8 model, up to its output folder."""
    if system == "genai":
        options = "export openvino --task automatic-speech-recognition-with-past --weight-format int8"
        return [program("optimum-cli", system, work), *options.split()]
    options = "--copy_files tokenizer.json preprocessor_config.json --quantization int8 --output_dir"
    return [program("ct2-transformers-converter", system, work), *options.split()]


def command_line(run: Run, out: Path, work: Path) -> list[str | Path]:
    files = [recording.path for recording in run.recordings]
    language = run.recordings[0].language
    options = ["-o", str(out), *(["--language", language] if language else []), *run.flags]
    script = [out / "script.txt"] if run.script_given else []
    for path in script:
        path.write_text(run.recordings[0].text, encoding="utf-8")
    if run.system == "wordclock":
        inputs = ["align", *files, *script] if script else files
        return [program("wordclock", run.system, work), *inputs, "-f", "json", "--model", run.model, *options]
    model = peer_model(run.system, run.model, work)
    inputs = [*files, "--script", *script] if script else files
    python = program("python", run.system, work)
    return [python, HERE / "peers.py", run.system, *inputs, "--model", model, *options]


def result_path(out: Path, recording: Recording) -> Path:
    return out / f"{recording.path.stem}.json"


def read_result(out: Path, recording: Recording) -> Result:
    return json.loads(result_path(out, recording).read_text(encoding="utf-8"))


@contextmanager
def fresh_start() -> Iterator[tuple[Path, Path]]:
    """Provide an empty output folder, and a cache that holds only wordclock's prepared models."""
    with TemporaryDirectory() as out, TemporaryDirectory() as cache:
        for name in WARM_CACHES:
            Path(cache, name).symlink_to(cache_folder(name))
        yield Path(out), Path(cache)


def measure(run: Run, work: Path, killed_after: float | None = None) -> Measurement:
    """Time one process from start to exit; with `killed_after`, the second after the first was killed."""
    with fresh_start() as (out, cache):
        command = command_line(run, out, work)
        if killed_after is not None:
            with suppress(subprocess.TimeoutExpired):
                execute(command, timeout=killed_after, WORDCLOCK_CACHE=str(cache))
                raise SystemExit("the run finished before it could be killed; try again on an idle machine")
        cost, megabytes = stopwatch(command, WORDCLOCK_CACHE=str(cache))
        return Measurement(cost, megabytes, [read_result(out, recording) for recording in run.recordings])


def transcripts(run: Run, work: Path) -> list[Result]:
    """Return each recording's result. wordclock runs every time, while a peer's results are kept."""
    if run.system == "wordclock":
        return measure(run, work).results
    variant = [
        run.model,
        *(flag.lstrip("-") for flag in run.flags),
        *(["script"] if run.script_given else []),
    ]
    out = work / "outputs" / run.system / "_".join(variant) / run.recordings[0].path.parent.name
    out.mkdir(parents=True, exist_ok=True)
    if missing := [recording for recording in run.recordings if not result_path(out, recording).exists()]:
        execute(command_line(replace(run, recordings=missing), out, work))
    return [read_result(out, recording) for recording in run.recordings]
