"""Whole-process time and peak memory of wordclock beside its peers, with word times on."""

import argparse
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import read_samples, write_wav
from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from scoring import timed_words, total_errors
from systems import Measurement, Run, measure

PEERS = ("faster-whisper", "genai")
SCRATCH = TemporaryDirectory()


def chapter(data: Path) -> list[Recording]:
    """The shortest chapter of eight minutes or more."""
    long_enough = (recording for recording in load_set(data / "chapters") if recording.duration >= 480)
    return [min(long_enough, key=lambda recording: recording.duration)]


def clips(data: Path, count: int) -> list[Recording]:
    """Those nearest to five seconds."""
    return sorted(load_set(data / "many-speakers"), key=lambda clip: abs(clip.duration - 5))[:count]


def german(data: Path) -> list[Recording]:
    return [max(load_set(data / "languages" / "de"), key=lambda recording: recording.duration)]


def hour(data: Path) -> list[Recording]:
    """Different sentences, joined."""
    sentences = load_set(data / "many-speakers")
    count = bisect_left(list(accumulate(one.duration for one in sentences)), 3600) + 1
    chosen, path = sentences[:count], Path(SCRATCH.name, "hour.wav")
    write_wav(path, np.concatenate([read_samples(one.path) for one in chosen]))
    text, seconds = "\n".join(one.text for one in chosen), sum(one.duration for one in chosen)
    return [replace(chosen[0], path=path, text=text, duration=seconds)]


@dataclass(frozen=True)
class Case:
    recordings: Callable[[Path], list[Recording]] = chapter
    peers: Sequence[str] = PEERS
    flags: Sequence[str] = ()  # for every system
    own_flags: Sequence[str] = ()


CASES = {
    "long": Case(),
    "clip": Case(partial(clips, count=1)),
    "clips": Case(partial(clips, count=60), ["faster-whisper"]),
    "beam5": Case(peers=["faster-whisper"], flags=["--beam_size", "5"]),
    "conditioned": Case(peers=["faster-whisper"], flags=["--condition_on_previous_text", "True"]),
    "translate": Case(german, flags=["--task", "translate"]),
    "classic": Case(own_flags=["--aligner", "classic"]),
    "align": Case(hour, peers=[]),
}


def contenders(name: str, model: str, arguments: argparse.Namespace) -> dict[str, Run]:
    """The runs of a case by their labels; the others are compared with the first."""
    case = CASES[name]
    ours = Run(
        "wordclock", model, case.recordings(arguments.data), [*case.flags, *case.own_flags, *arguments.flags]
    )
    runs = {"wordclock": ours}
    if name == "align":
        runs["wordclock align"] = replace(ours, script_given=True)
    for peer in case.peers:
        if peer in arguments.peers:
            runs[peer] = replace(ours, system=peer, flags=case.flags)
    return runs


def best_measurements(runs: list[Run], arguments: argparse.Namespace) -> list[Measurement]:
    """Systems take turns, so that a drift in the machine's speed falls on all alike."""
    warm_up = clips(arguments.data, 1)
    for run in runs:
        measure(replace(run, recordings=warm_up), arguments.work)
    rounds = [[measure(run, arguments.work) for run in runs] for _ in range(arguments.repeats)]
    return [min(tries, key=lambda measured: measured.seconds) for tries in zip(*rounds, strict=True)]


def cells(run: Run, measured: Measurement, first: Measurement) -> list[str]:
    scorable = "translate" not in run.flags  # there is no reference translation
    return [
        f"{measured.seconds:.2f}",
        f"{measured.seconds / first.seconds:.2f}x",
        f"{measured.megabytes:.0f}",
        f"{measured.megabytes / first.megabytes:.2f}x",
        f"{total_errors(run.recordings, measured.results).percent:.2f}" if scorable else "-",
        str(sum(len(timed_words(result)) for result in measured.results)),
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["long"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--repeats", type=int, default=1, help="report the fastest of this many runs (1)")
    arguments = parse(parser)
    print("Ratios are to wordclock: above 1, the system takes longer or needs more memory")
    figures = ["Seconds", "Ratio", "Peak MB", "Ratio", "Word errors %", "Timed words"]
    print_header("Case", "Audio s", "Model", "System", *figures)
    for name, model in product(arguments.cases, arguments.models):
        runs = contenders(name, model, arguments)
        measurements = best_measurements(list(runs.values()), arguments)
        for (label, run), measured in zip(runs.items(), measurements, strict=True):
            audio = round(sum(recording.duration for recording in run.recordings))
            print_row(name, audio, model, label, *cells(run, measured, measurements[0]))


if __name__ == "__main__":
    main()
