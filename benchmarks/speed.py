"""Whole-process time and peak memory of wordclock beside its peers, with word times on."""

import argparse
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from console import new_parser, parse, print_header, print_row
from recordings import Recording, load_set
from scoring import timed_words, total_errors
from systems import Measurement, Run, measure

PEERS = ("faster-whisper", "genai")
# For wordclock's kernels, CTranslate2's, and the libraries that the peers multiply with.
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def chapter(data: Path) -> list[Recording]:
    """Return the shortest chapter of eight minutes or more."""
    long_enough = (recording for recording in load_set(data / "chapters") if recording.duration >= 480)
    return [min(long_enough, key=lambda recording: recording.duration)]


def clips(data: Path, count: int) -> list[Recording]:
    """Return the clips whose length is nearest to five seconds."""
    return sorted(load_set(data / "many-speakers"), key=lambda clip: abs(clip.duration - 5))[:count]


CASES: dict[str, tuple[Callable[[Path], list[Recording]], Sequence[str]]] = {
    "long": (chapter, PEERS),
    "clip": (partial(clips, count=1), PEERS),
    "clips": (partial(clips, count=60), ["faster-whisper"]),
}


def contenders(name: str, model: str, arguments: argparse.Namespace) -> dict[str, Run]:
    """Return the runs of a case by their labels. The others are compared with the first."""
    recordings, peers = CASES[name]
    ours = Run("wordclock", model, recordings(arguments.data), arguments.flags)
    chosen = (peer for peer in peers if peer in arguments.peers)
    return {"wordclock": ours} | {peer: replace(ours, system=peer, flags=()) for peer in chosen}


def best_measurements(runs: list[Run], arguments: argparse.Namespace) -> list[Measurement]:
    """Measure the systems in turn, so that a drift in the machine's speed falls on all alike."""
    warm_up = clips(arguments.data, 1)
    for run in runs:
        measure(replace(run, recordings=warm_up), arguments.work)
    rounds = [[measure(run, arguments.work) for run in runs] for _ in range(arguments.repeats)]
    return [min(tries, key=lambda measured: measured.seconds) for tries in zip(*rounds, strict=True)]


def cells(run: Run, measured: Measurement, first: Measurement) -> list[str]:
    return [
        f"{measured.seconds:.2f}",
        f"{measured.seconds / first.seconds:.2f}x",
        f"{measured.megabytes:.0f}",
        f"{measured.megabytes / first.megabytes:.2f}x",
        f"{total_errors(run.recordings, measured.results).percent:.2f}",
        str(sum(len(timed_words(result)) for result in measured.results)),
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["long"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--repeats", type=int, default=1, help="report the fastest of this many runs (1)")
    parser.add_argument("--avx2", action="store_true", help="hold every system to AVX2")
    arguments = parse(parser)
    os.environ.update(AVX2_ONLY if arguments.avx2 else {})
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
