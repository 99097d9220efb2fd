"""Every feature through every interface, on short and long recordings, beside the nearest peer."""

import argparse
import contextlib
import io
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cases import RATE, read_samples, write_wav
from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from server import WORDCLOCK, serving
from systems import Run, measure

import wordclock
from wordclock.formats import FORMATS

LENGTHS = {"5s": 5, "10min": 600, "2h": 7200}
INTERFACES = ["command", "python", "server", "peer"]
OPENAI_FORMATS = ("txt", "vtt", "srt", "tsv", "json")


@dataclass(frozen=True)
class Feature:
    options: dict[str, Any] = field(default_factory=dict)
    script_given: bool = False
    model: str | None = None  # in place of the one that is asked for
    has_peer: bool = True  # among those of `systems.py`; the others' peers have benchmarks of their own

    def flags(self, *left_out: str) -> list[str]:
        return [f"--{name}={value}" for name, value in self.options.items() if name not in left_out]


FEATURES = {
    "transcribe": Feature(),
    "beam5": Feature({"beam_size": 5}),
    "conditioned": Feature({"condition_on_previous_text": True}),
    "translate": Feature({"task": "translate"}),
    "classic": Feature({"aligner": "classic"}),
    "align": Feature(script_given=True),
    "speakers": Feature({"diarize": True}, has_peer=False),
    "verbatim": Feature({"verbatim": True}, has_peer=False),
    "phones": Feature({"phones": True}, has_peer=False),
    "parakeet": Feature(model="parakeet", has_peer=False),
}


@cache
def joined(seconds: int, data: Path, work: Path) -> Recording:
    """Join sentences of many speakers, beginning with the one that is nearest to five seconds."""
    sentences = load_set(data / "many-speakers")
    chosen, rest = [min(sentences, key=lambda one: abs(one.duration - 5))], cycle(sentences)
    while sum(one.duration for one in chosen) < seconds - 1:
        chosen.append(next(rest))
    samples, path = (
        np.concatenate([read_samples(one.path) for one in chosen]),
        work / "width" / f"{seconds}.wav",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wav(path, samples)
    text = "\n".join(one.text for one in chosen)
    return replace(chosen[0], path=path, text=text, duration=len(samples) / RATE)


def clocked(work: Callable[[], Any]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_python(model: str, feature: Feature, recording: Recording, warm_up: Recording) -> float:
    loaded = wordclock.load_model(model)

    def run(one: Recording) -> None:
        call = partial(loaded.align, text=one.text) if feature.script_given else loaded.transcribe
        call(one.path, language=one.language, **feature.options)

    run(warm_up)
    return clocked(lambda: run(recording))


def served(model: str, feature: Feature, recording: Recording, warm_up: Recording) -> float | None:
    if feature.script_given:
        return None
    flags = [
        "--model",
        model,
        "--language",
        "en",
        "--max_upload_mb",
        "400",
        *feature.flags("task", "diarize"),
    ]
    with serving(flags) as server:
        audio = server.client.with_options(timeout=None).audio
        create = (audio.translations if "task" in feature.options else audio.transcriptions).create
        words = {"timestamp_granularities[]": "word", "diarize": "diarize" in feature.options}
        ask = partial(create, model="whisper-1", response_format="verbose_json", extra_body=words)
        ask(file=warm_up.path)
        return clocked(lambda: ask(file=recording.path))


def seconds(interface: str, model: str, feature: Feature, length: str, given: argparse.Namespace) -> Any:
    recording, warm_up = (joined(LENGTHS[name], given.data, given.work) for name in (length, "5s"))
    model = feature.model or model
    if interface == "peer" and not feature.has_peer:
        return None
    if interface in ("python", "server"):
        return (in_python if interface == "python" else served)(model, feature, recording, warm_up)
    run = Run("wordclock", model, [recording], [*feature.flags(), *given.flags], feature.script_given)
    if interface == "peer":
        peer = "stable-ts" if feature.script_given else "faster-whisper"
        run = replace(run, system=peer, flags=feature.flags("aligner"))
    measure(replace(run, recordings=[warm_up]), given.work)
    measured = measure(run, given.work)
    if interface == "command" and feature == Feature():
        recording.path.with_suffix(".json").write_text(json.dumps(measured.results[0]))
    return measured.seconds


def print_features(given: argparse.Namespace) -> None:
    print("Seconds. Command and peer are whole processes; Python and the server have the model loaded")
    print_header("Model", "Length", "Feature", *given.interfaces)
    for model, length, name in product(given.models, given.lengths, given.features):
        times = (seconds(interface, model, FEATURES[name], length, given) for interface in given.interfaces)
        print_row(model, length, name, *("" if each is None else f"{each:.2f}" for each in times))


def print_writers(length: str, saved: Path, out: str) -> None:
    from whisper.utils import get_writer as peer_writer

    def best(work: Callable[[], Any]) -> str:
        with contextlib.redirect_stderr(io.StringIO()):
            return f"{1000 * min(clocked(work) for _ in range(3)):.0f}"

    def command(*arguments: Any) -> str:
        return best(partial(subprocess.run, [*WORDCLOCK, *arguments], capture_output=True))

    result, limits = json.loads(saved.read_bytes()), {"max_line_width": 42, "max_line_count": 2}
    for name in FORMATS:
        ours = best(partial(wordclock.get_writer(name, out), result, "ours.wav"))
        peer = (
            best(partial(peer_writer(name, out), result, "peer.wav", limits))
            if name in OPENAI_FORMATS
            else ""
        )
        print_row(length, name, command("format", saved, "-f", name, "-o", out), ours, peer)
    for path in saved, Path(out, "ours.srt"):
        print_row(length, f"check {path.suffix[1:]}", command("check", path), "", "")


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--lengths", nargs="+", choices=LENGTHS, default=list(LENGTHS))
    parser.add_argument("--features", nargs="*", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument(
        "--writers", action="store_true", help="also format and check the command's transcripts"
    )
    given = parse(parser)
    print_features(given)
    if given.writers:
        print("\nMilliseconds, best of three")
        print_header("Length", "Format", "command", "python", "openai-whisper's writer")
        for length in given.lengths:
            with TemporaryDirectory() as out:
                print_writers(length, given.work / "width" / f"{LENGTHS[length]}.json", out)


if __name__ == "__main__":
    main()
